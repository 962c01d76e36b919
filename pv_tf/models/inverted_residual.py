"""The block that EfficientNet and MobileNetV3 are made of. Layers are named after timm's tensors."""

from dataclasses import dataclass

from keras import KerasTensor, layers

from pv_tf.models.blocks import batch_norm


@dataclass(frozen=True)
class Block:
    kernel: int
    stride: int
    hidden: int
    width: int
    activation: str
    squeezed: int = 0
    drop_rate: float = 0.0


def stem(pixels: KerasTensor, width: int, activation: str, epsilon: float) -> KerasTensor:
    features = layers.Conv2D(width, 3, strides=2, padding="same", use_bias=False, name="conv_stem")(pixels)
    return layers.Activation(activation)(batch_norm("bn1", epsilon)(features))


def squeeze_excite(features: KerasTensor, squeezed: int, name: str) -> KerasTensor:
    weights = layers.GlobalAveragePooling2D(keepdims=True)(features)
    weights = layers.Conv2D(squeezed, 1, activation="silu", name=f"{name}.conv_reduce")(weights)
    return features * layers.Conv2D(features.shape[-1], 1, activation="sigmoid", name=f"{name}.conv_expand")(weights)


def inverted_residual(inputs: KerasTensor, block: Block, name: str, epsilon: float) -> KerasTensor:
    norms = (batch_norm(f"{name}.bn{index}", epsilon) for index in (1, 2, 3))
    expands = block.hidden != inputs.shape[-1]
    features = inputs
    if expands:
        features = layers.Conv2D(block.hidden, 1, use_bias=False, name=f"{name}.conv_pw")(features)
        features = layers.Activation(block.activation)(next(norms)(features))
    depthwise = layers.DepthwiseConv2D(block.kernel, block.stride, "same", use_bias=False, name=f"{name}.conv_dw")
    features = layers.Activation(block.activation)(next(norms)(depthwise(features)))
    if block.squeezed:
        features = squeeze_excite(features, block.squeezed, f"{name}.se")
    project = layers.Conv2D(block.width, 1, use_bias=False, name=f"{name}.conv_pwl" if expands else f"{name}.conv_pw")
    features = next(norms)(project(features))
    if block.stride > 1 or block.width != inputs.shape[-1]:
        return features
    if block.drop_rate:
        features = layers.Dropout(block.drop_rate, noise_shape=(None, 1, 1, 1))(features)
    return inputs + features
