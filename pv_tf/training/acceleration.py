"""The copy of a network that is trained: the same weights and results, on the fastest kernels for the devices."""

from pathlib import Path

import keras
import tensorflow as tf
from keras import layers

from pv_tf.models.networks import build_network, rebuilt
from pv_tf.models.options import NetworkOptions
from pv_tf.models.tensorflow_kernels import single_kernel
from pv_tf.training.distribution import Devices

WIDE = 32 * 32 * 9  # multiply-accumulates a pixel, from which bfloat16 saves more than its casts cost


def cpu_has_bfloat16() -> bool:
    information = Path("/proc/cpuinfo")
    return information.exists() and "avx512_bf16" in information.read_text()


def has_tensor_cores() -> bool:
    details = [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.list_physical_devices("GPU")]
    return bool(details) and all(detail.get("compute_capability", (0,)) >= (7,) for detail in details)


def is_wide_convolution(layer: keras.Layer) -> bool:
    return type(layer) is layers.Conv2D and layer.kernel_size == (3, 3) and layer.kernel.shape.num_elements() >= WIDE


def training_copy(network: keras.Model, options: NetworkOptions, precision: str, devices: Devices) -> keras.Model:
    # On a CPU, depthwise and elementwise kernels are slower in bfloat16, so only wide convolutions use it.
    partly_bfloat16 = precision == "auto" and not devices.has_gpu and cpu_has_bfloat16()
    if precision == "auto":
        precision = "mixed_float16" if has_tensor_cores() else "float32"

    def replace(layer: keras.Layer) -> keras.Layer | None:
        if isinstance(layer, layers.BatchNormalization) and devices.replicas > 1:
            return type(layer).from_config(layer.get_config() | {"synchronized": True})
        if partly_bfloat16 and is_wide_convolution(layer):
            return type(layer).from_config(layer.get_config() | {"dtype": "mixed_bfloat16"})
        return None if devices.has_gpu else single_kernel(layer)

    earlier = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        template = network if precision == "float32" else build_network(options, *network.input_shape[2:])
        template.set_weights(network.get_weights())
        with devices.strategy.scope():
            copy = rebuilt(template, replace)
    finally:
        keras.config.set_dtype_policy(earlier)
    return copy
