"""A Keras network to the ONNX graph that every runtime but Keras executes."""

import keras
import onnx
import tensorflow as tf
import tf2onnx

from pv_tf.models.networks import inference_network
from pv_tf.models.packed_head import with_packed_head
from pv_tf.models.tensorflow_kernels import rebuilt, single_kernel

OPSET = 17


def to_onnx(network: keras.Model) -> onnx.ModelProto:
    """float32 `image` [N, S, S, bands] to `probability` [N, S, S, 1]."""
    model = rebuilt(inference_network(with_packed_head(network)), single_kernel)
    signature = [tf.TensorSpec(model.input_shape, tf.float32, name="image")]
    function = tf.function(lambda image: {"probability": model(image)}, signature, autograph=False)
    graph, _ = tf2onnx.convert.from_function(function, signature, opset=OPSET)
    for value in (*graph.graph.input, *graph.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.checker.check_model(graph)
    return graph
