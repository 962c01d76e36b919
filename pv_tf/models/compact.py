"""A small network for CPUs: MobileNetV3-Large down to stride 16, and a light decoder.

It has no squeeze-excite, so a pixel's result depends on its surroundings and not on the whole window.
That lets it train on small crops and map in large windows.
"""

import keras
from keras import KerasTensor, layers

from pv_tf.models.blocks import MASK_LOGIT, batch_norm, conv_bn_relu, normalise, stack_heads, subpixel_head, upsample
from pv_tf.models.gated_fusion import fuse_levels
from pv_tf.models.inverted_residual import Block, inverted_residual, stem
from pv_tf.models.options import NetworkOptions

EPSILON = 1e-5
STAGES = (
    (Block(3, 1, 16, 16, "relu"),),
    (Block(3, 2, 64, 24, "relu"), Block(3, 1, 72, 24, "relu")),
    (Block(5, 2, 72, 40, "relu"), Block(5, 1, 120, 40, "relu"), Block(5, 1, 120, 40, "relu")),
    (
        Block(3, 2, 240, 80, "hard_silu"),
        Block(3, 1, 200, 80, "hard_silu"),
        Block(3, 1, 184, 80, "hard_silu"),
        Block(3, 1, 184, 80, "hard_silu"),
    ),
    (Block(3, 1, 480, 112, "hard_silu"), Block(3, 1, 672, 112, "hard_silu")),
)
TAPPED_STAGES = (0, 1, 2, 4)
DECODER_WIDTHS = (64, 32, 16)


def mobilenet_v3(pixels: KerasTensor) -> list[KerasTensor]:
    """Features at strides 2, 4, 8 and 16."""
    features = stem(pixels, 16, "hard_silu", EPSILON)
    levels = []
    for stage, blocks in enumerate(STAGES):
        for index, block in enumerate(blocks):
            features = inverted_residual(features, block, f"blocks.{stage}.{index}", EPSILON)
        if stage in TAPPED_STAGES:
            levels.append(features)
    return levels


def project(features: KerasTensor, width: int, name: str) -> KerasTensor:
    return batch_norm(f"{name}_bn")(layers.Conv2D(width, 1, use_bias=False, name=f"{name}_conv")(features))


def compact(pixels: KerasTensor, options: NetworkOptions) -> keras.Model:
    levels = mobilenet_v3(normalise(pixels))
    *skips, features = fuse_levels(levels) if options.gfm else levels
    for index, width in enumerate(DECODER_WIDTHS, 1):
        merged = upsample(project(features, width, f"deep{index}")) + project(skips.pop(), width, f"skip{index}")
        features = conv_bn_relu(layers.ReLU()(merged), 3, width, f"decoder{index}")
    heads = [subpixel_head(features, MASK_LOGIT)]
    if options.edn:
        heads.append(subpixel_head(features, "edge_logit"))
    return keras.Model(pixels, stack_heads(heads), name="compact")
