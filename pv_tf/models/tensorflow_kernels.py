"""Stand-ins for Keras layers that use TensorFlow's single kernels: faster to train, and cleaner in ONNX.

They are swapped into temporary copies. Saved models hold the stock layers.
"""

import math
from collections.abc import Callable

import keras
import tensorflow as tf
from keras import layers

from pv_tf.models.folded_upsampling import FoldedConv2D, call_folded, is_foldable


class FusedBatchNormalization(layers.BatchNormalization):
    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        moving = () if training else (self.moving_mean.value, self.moving_variance.value)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs, self.gamma.value, self.beta.value, *moving, epsilon=self.epsilon, is_training=bool(training)
        )
        if training:
            count = tf.cast(tf.size(inputs) // inputs.shape[-1], tf.float32)
            variance *= (count - 1) / count  # the kernel's is unbiased, and Keras's is not
            self.moving_mean.assign(self.moving_mean * self.momentum + mean * (1 - self.momentum))
            self.moving_variance.assign(self.moving_variance * self.momentum + variance * (1 - self.momentum))
        return outputs


class Resize(layers.UpSampling2D):
    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        size = (inputs.shape[1] * self.size[0], inputs.shape[2] * self.size[1])
        if self.interpolation == "nearest":
            return tf.compat.v1.image.resize_nearest_neighbor(inputs, size)
        # XLA cannot compile this kernel's gradient for half-precision inputs.
        return tf.cast(tf.image.resize(tf.cast(inputs, tf.float32), size), inputs.dtype)


def gelu(inputs: tf.Tensor) -> tf.Tensor:
    """Through erf: TensorFlow's own uses erfc, which ONNX lacks."""
    return inputs * (tf.math.erf(inputs / math.sqrt(2)) + 1) * 0.5


@tf.function(jit_compile=True, autograph=False)
def gelu_in_one_pass(inputs: tf.Tensor) -> tf.Tensor:
    return tf.cast(gelu(tf.cast(inputs, tf.float32)), inputs.dtype)


@tf.function(jit_compile=True, autograph=False)
def gelu_gradient_in_one_pass(inputs: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
    values = tf.cast(inputs, tf.float32)
    density = tf.exp(-0.5 * values * values) / math.sqrt(2 * math.pi)
    slope = (tf.math.erf(values / math.sqrt(2)) + 1) * 0.5 + values * density
    return tf.cast(slope * tf.cast(upstream, tf.float32), inputs.dtype)


@tf.custom_gradient
def fused_gelu(inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    return gelu_in_one_pass(inputs), lambda upstream: gelu_gradient_in_one_pass(inputs, upstream)


class Gelu(layers.Activation):
    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        return fused_gelu(inputs) if training else gelu(inputs)


@tf.custom_gradient
def wide_depthwise(inputs: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tuple]]:
    """The kernel's gradient is itself a depthwise convolution, which takes a third of the time of TensorFlow's own."""
    strides, (_, height, width, channels), side = [1] * 4, inputs.shape, kernel.shape[0]

    def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # The batch joins the channels, so that each image is convolved with its own gradient.
        images = tf.reshape(tf.transpose(inputs, (1, 2, 0, 3)), (1, height, width, -1))
        filters = tf.reshape(tf.transpose(upstream, (1, 2, 0, 3)), (height, width, -1, 1))
        padded = tf.pad(images, [(0, 0), (side // 2,) * 2, (side // 2,) * 2, (0, 0)])
        by_image = tf.reshape(tf.nn.depthwise_conv2d(padded, filters, strides, "VALID"), (side, side, -1, channels, 1))
        of_inputs = tf.nn.depthwise_conv2d(upstream, tf.reverse(kernel, (0, 1)), strides, "SAME")
        return of_inputs, tf.reduce_sum(by_image, axis=2)

    return tf.nn.depthwise_conv2d(inputs, kernel, strides, "SAME"), gradients


class WideDepthwiseConv2D(layers.DepthwiseConv2D):
    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if not training:
            return super().call(inputs)
        return tf.nn.bias_add(wide_depthwise(inputs, tf.convert_to_tensor(self.kernel)), self.bias)


def is_wide_depthwise(layer: keras.Layer) -> bool:
    """As in ConvNeXt."""
    is_plain = type(layer) is layers.DepthwiseConv2D and layer.strides == (1, 1) and layer.padding == "same"
    return is_plain and layer.kernel_size == (7, 7) and layer.use_bias


def is_gelu(layer: keras.Layer) -> bool:
    return type(layer) is layers.Activation and layer.activation is keras.activations.gelu


STAND_INS: dict[type, type[keras.Layer]] = {
    layers.BatchNormalization: FusedBatchNormalization,
    layers.UpSampling2D: Resize,
}


def single_kernel(layer: keras.Layer) -> keras.Layer | None:
    if is_foldable(layer):
        return FoldedConv2D.from_config(layer.get_config())
    kind = Gelu if is_gelu(layer) else WideDepthwiseConv2D if is_wide_depthwise(layer) else STAND_INS.get(type(layer))
    return kind.from_config(layer.get_config()) if kind else None


def rebuilt(network: keras.Model, replace: Callable[[keras.Layer], keras.Layer | None]) -> keras.Model:
    """A copy with the same weights, in which `replace` may swap any layer for an equivalent."""

    def clone(operation: keras.Operation) -> keras.Operation:
        return replace(operation) or type(operation).from_config(operation.get_config())

    copy = keras.models.clone_model(network, clone_function=clone, call_function=call_folded)
    copy.set_weights(network.get_weights())
    return copy
