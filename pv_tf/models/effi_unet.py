"""EfficientNet-B1 UNet with gated fusion and an edge decoder (Jie et al. 2020)."""

from collections.abc import Sequence

import keras
from keras import KerasTensor

from pv_tf.models.blocks import MASK_LOGIT, concatenate, double_conv, logit_head, normalise, stack_heads, upsample
from pv_tf.models.efficientnet import efficientnet_b1
from pv_tf.models.gated_fusion import fuse_levels
from pv_tf.models.options import NetworkOptions

DECODER_WIDTHS = (256, 128, 64, 32, 16)


def decoder(levels: Sequence[KerasTensor], name: str) -> KerasTensor:
    *skips, features = levels
    for index, width in enumerate(DECODER_WIDTHS, 1):
        skip = [skips.pop()] if skips else []
        features = double_conv(concatenate([upsample(features), *skip]), width, f"{name}{index}")
    return features


def effi_unet(pixels: KerasTensor, options: NetworkOptions) -> keras.Model:
    levels = efficientnet_b1(normalise(pixels))
    heads = [logit_head(decoder(fuse_levels(levels) if options.gfm else levels, "decoder"), MASK_LOGIT)]
    if options.edn:
        heads.append(logit_head(decoder(levels, "edn"), "edge_logit"))
    return keras.Model(pixels, stack_heads(heads), name="effi_unet")
