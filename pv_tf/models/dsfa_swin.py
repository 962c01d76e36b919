"""DSFA-SwinNet (Lin et al. 2025). Names follow the paper's figure: X00 to X30, B, and D1 to D4."""

import keras
from keras import KerasTensor, layers

from pv_tf.models.blocks import (
    MASK_LOGIT,
    concatenate,
    conv_bn_relu,
    double_conv,
    logit_head,
    normalise,
    stack_heads,
    upsample,
)
from pv_tf.models.dsfa import dsfa
from pv_tf.models.options import NetworkOptions
from pv_tf.models.swin import swin_encoder

PAR_WIDTH, PAR_DILATIONS, PAR_DROPOUT = 256, (2, 4, 8), 0.1


def up(features: KerasTensor) -> KerasTensor:
    return upsample(features, "bilinear")


def pyramid(features: KerasTensor) -> KerasTensor:
    """PAR, up to its attention. The global branch has no BatchNorm, which one image per replica would break."""
    branches = [conv_bn_relu(features, 1, PAR_WIDTH, "par_point")]
    branches += [conv_bn_relu(features, 3, PAR_WIDTH, f"par_rate{rate}", rate) for rate in PAR_DILATIONS]
    average = layers.GlobalAveragePooling2D(keepdims=True)(features)
    average = layers.Conv2D(PAR_WIDTH, 1, activation="relu", name="par_global")(average)
    branches.append(upsample(average, factor=features.shape[1]))
    return layers.Dropout(PAR_DROPOUT)(conv_bn_relu(concatenate(branches), 1, PAR_WIDTH, "par_merge"))


def dsfa_swin(pixels: KerasTensor, options: NetworkOptions) -> keras.Model:
    def attend(features: KerasTensor, name: str) -> KerasTensor:
        return dsfa(features, f"dsfa_{name}") if options.dsfa else features

    x00, x10, x20, x30 = swin_encoder(normalise(pixels), options.dwa)
    skips1, skips0 = [x10], [x00]
    if options.refined_skips:  # Eq. 6-8
        x01 = double_conv(concatenate([x00, up(x10)]), 64, "x01")
        x11 = double_conv(concatenate([x10, up(x20)]), 128, "x11")
        x02 = double_conv(concatenate([x01, up(x11)]), 64, "x02")
        skips1, skips0 = [x11, x10], [x00, x01, x02]

    deepest = concatenate([x20, up(x30)])
    b = attend(pyramid(deepest) if options.par else conv_bn_relu(deepest, 1, PAR_WIDTH, "bottleneck"), "b")
    d1 = double_conv(attend(concatenate([up(concatenate([x20, b])), *skips1]), "d1"), 128, "d1")  # Eq. 9-10
    d2 = double_conv(attend(concatenate([up(d1), *skips0]), "d2"), 64, "d2")  # Eq. 11
    d3 = double_conv(up(d2), 32, "d3")
    d4 = double_conv(up(d3), 16, "d4")

    heads = [logit_head(d4, MASK_LOGIT)]
    if options.mluh:
        heads += [logit_head(level, f"head{index + 1}", 16 >> index) for index, level in enumerate((b, d1, d2, d3))]
    return keras.Model(pixels, stack_heads(heads), name="dsfa_swin")
