"""The Swin-T encoder, in its three window variants."""

import math

from keras import KerasTensor, layers, ops

from pv_tf.models.blocks import concatenate
from pv_tf.models.window_attention import WindowAttention

WIDTH, DEPTHS, HEAD_WIDTH = 96, (2, 2, 6, 2), 32
WINDOWS = (7, 14)
LAST_DROP_RATE = 0.1


def layer_norm(features: KerasTensor, name: str) -> KerasTensor:
    return layers.LayerNormalization(epsilon=1e-5, name=name)(features)


def gelu(features: KerasTensor) -> KerasTensor:
    """Exact, but through erf: Keras's own uses erfc, which ONNX lacks."""
    return features * (ops.erf(features / math.sqrt(2)) + 1) * 0.5


def swin_block(features: KerasTensor, heads: dict[int, int], shifted: bool, drop_rate: float, name: str) -> KerasTensor:
    """`heads` gives the number of heads for each window size."""

    def drop_path(branch: KerasTensor) -> KerasTensor:
        return layers.Dropout(drop_rate, noise_shape=(None, 1, 1, 1))(branch)

    width = features.shape[-1]
    attention = WindowAttention(list(heads), list(heads.values()), shifted, name=f"{name}.attention")
    features = features + drop_path(attention(layer_norm(features, f"{name}.layernorm_before")))
    hidden = layers.Dense(4 * width, name=f"{name}.intermediate.dense")(layer_norm(features, f"{name}.layernorm_after"))
    return features + drop_path(layers.Dense(width, name=f"{name}.output.dense")(gelu(hidden)))


def dwa_block(features: KerasTensor, variant: str, shifted: bool, drop_rate: float, name: str) -> KerasTensor:
    heads, (small, large) = features.shape[-1] // HEAD_WIDTH, WINDOWS
    if variant == "split":
        halves = zip(ops.split(features, 2, axis=-1), WINDOWS, strict=True)
        return concatenate(
            [swin_block(half, {window: heads // 2}, shifted, drop_rate, f"{name}.w{window}") for half, window in halves]
        )
    groups = {small: heads - heads // 2, large: heads // 2} if variant == "grouped" else {small: heads}
    return swin_block(features, groups, shifted, drop_rate, name)


def merge_patches(features: KerasTensor, name: str) -> KerasTensor:
    half, width = features.shape[1] // 2, features.shape[-1]
    pairs = layers.Permute((1, 3, 4, 2, 5))(layers.Reshape((half, 2, half, 2, width))(features))
    merged = layer_norm(layers.Reshape((half, half, 4 * width))(pairs), f"{name}.norm")
    return layers.Dense(2 * width, use_bias=False, name=f"{name}.reduction")(merged)


def swin_encoder(pixels: KerasTensor, variant: str) -> list[KerasTensor]:
    """Features at strides 4, 8, 16 and 32. Layers are named after the published checkpoint's tensors."""
    features = layers.Conv2D(WIDTH, 4, strides=4, name="swin.embeddings.patch_embeddings.projection")(pixels)
    features = layer_norm(features, "swin.embeddings.norm")
    levels = []
    for stage, depth in enumerate(DEPTHS):
        if stage:
            features = merge_patches(features, f"swin.encoder.layers.{stage - 1}.downsample")
        for index in range(depth):
            drop_rate = LAST_DROP_RATE * (sum(DEPTHS[:stage]) + index) / (sum(DEPTHS) - 1)
            features = dwa_block(
                features, variant, index % 2 == 1, drop_rate, f"swin.encoder.layers.{stage}.blocks.{index}"
            )
        levels.append(features)
    return levels
