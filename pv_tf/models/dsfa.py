"""Dynamic spatial-frequency attention (Lin et al. 2025)."""

from keras import KerasTensor, layers, ops

from pv_tf.models.blocks import batch_norm
from pv_tf.models.dct_pooling import DctPooling


def axis_gate(features: KerasTensor, axis: int, name: str) -> KerasTensor:
    pooled = ops.stack([ops.max(features, axis=axis), ops.mean(features, axis=axis)], axis=-1)
    score = batch_norm(f"{name}_bn")(layers.Conv2D(1, 3, padding="same", use_bias=False, name=f"{name}_conv")(pooled))
    return ops.expand_dims(ops.squeeze(ops.sigmoid(score), axis=-1), axis)


def spatial_attention(features: KerasTensor, name: str) -> KerasTensor:
    return features * ((axis_gate(features, 1, f"{name}_rows") + axis_gate(features, 2, f"{name}_columns")) * 0.5)


def frequency_attention(features: KerasTensor, name: str) -> KerasTensor:
    width = features.shape[-1]
    spectrum = DctPooling(name=f"{name}_dct")(features)
    hidden = layers.Dense(width // 16, activation="relu", dtype="float32", name=f"{name}_dct_squeeze")(spectrum)
    gate = layers.Dense(width, activation="sigmoid", dtype="float32", name=f"{name}_dct_excite")(hidden)
    return features * layers.Reshape((1, 1, width))(gate)


def dsfa(features: KerasTensor, name: str) -> KerasTensor:
    """The layers named *_spatial, *_frequency and *_fused give the maps that `evaluate --attention` draws."""
    spatial = layers.Identity(name=f"{name}_spatial")(spatial_attention(features, name))
    frequency = layers.Identity(name=f"{name}_frequency")(frequency_attention(features, name))
    pooled = [pool(path, axis=-1, keepdims=True) for path in (spatial, frequency) for pool in (ops.max, ops.mean)]
    mu1 = ops.sigmoid(ops.maximum(pooled[0], pooled[2]))  # a mean never exceeds its maximum
    mu2 = ops.sigmoid((pooled[0] + pooled[1] + pooled[2] + pooled[3]) * 0.25)
    return layers.Identity(name=f"{name}_fused")(mu1 * 0.5 * spatial + mu2 * 0.5 * frequency)
