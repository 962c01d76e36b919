"""Doubling a map's pixels and then convolving it, in one step that does four ninths of the work.

Like the single kernels, it is swapped into temporary copies, and has the weights of the layer that it stands in for.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers

# A coarse pixel reaches four fine ones along an axis, each through these of the three taps.
TAPS = ((0, 0, 1), (0, 1, 1), (1, 1, 0), (1, 0, 0))


class FoldedConv2D(layers.Conv2D):
    """Takes the convolution's usual input, the map before its upsampling, and any skip that was joined to that.

    The first is never computed. It holds the layer's place in the graph, and so the order of the network's weights.
    """

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self.input_spec = None

    def build(self, shapes: Sequence[tuple]) -> None:
        self.joined = shapes[0]
        super().build(shapes[0])
        self.input_spec = None

    def compute_output_shape(self, _: Any) -> tuple:
        return super().compute_output_shape(self.joined)

    def call(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        _, coarse, *skips = inputs
        kernel, *of_skips = tf.split(self.kernel, [each.shape[-1] for each in (coarse, *skips)], axis=2)
        by_tap = tf.reshape(tf.transpose(kernel, (0, 1, 3, 2)), (9, -1))
        folded = tf.reshape(tf.constant(np.kron(TAPS, TAPS), kernel.dtype) @ by_tap, (4, 4, self.filters, -1))
        shape = (tf.shape(coarse)[0], 2 * coarse.shape[1], 2 * coarse.shape[2], self.filters)
        result = tf.nn.conv2d_transpose(coarse, folded, shape, 2)
        return result + tf.nn.conv2d(skips[0], of_skips[0], 1, "SAME") if skips else result


def is_foldable(layer: keras.Operation) -> bool:
    if type(layer) is not layers.Conv2D or layer.use_bias or layer.padding != "same":
        return False
    is_plain = (layer.kernel_size, layer.strides, layer.dilation_rate) == ((3, 3), (1, 1), (1, 1))
    return is_plain and bool(before_upsampling(layer.input))


def before_upsampling(features: KerasTensor) -> list[KerasTensor]:
    """The map that was doubled to give `features`, and the skip that was joined to it, if any. Else nothing."""
    source = features._keras_history.operation
    upsampled, *skips = source.input if isinstance(source, layers.Concatenate) else [features]
    source = upsampled._keras_history.operation
    doubles = isinstance(source, layers.UpSampling2D) and (source.size, source.interpolation) == ((2, 2), "nearest")
    return [source.input, *skips] if doubles and len(skips) < 2 else []


def call_folded(operation: keras.Operation, *inputs: Any, **options: Any) -> Any:
    """Calls any operation of a network that is being copied."""
    if isinstance(operation, FoldedConv2D):
        return operation([inputs[0], *before_upsampling(inputs[0])])
    return operation(*inputs, **options)
