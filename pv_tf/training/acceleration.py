"""The copy of a network that is trained: the same weights and results, on the fastest kernels for the devices."""

from pathlib import Path

import keras
import tensorflow as tf
from keras import layers

from pv_tf.core.settings import part_of
from pv_tf.models.networks import dtype_policy, with_precision
from pv_tf.models.options import NetworkOptions
from pv_tf.models.tensorflow_kernels import is_gelu, rebuilt, single_kernel
from pv_tf.models.window_attention import WindowAttention
from pv_tf.training.distribution import AgreedLossScaling, Devices
from pv_tf.training.losses import loss_for
from pv_tf.training.optimisers import freeze_first_layers, make_optimiser
from pv_tf.training.settings import TrainSettings

WIDE = 32 * 32 * 9  # multiply-accumulates a pixel, from which bfloat16 saves more than its casts cost


def cpu_has_bfloat16() -> bool:
    information = Path("/proc/cpuinfo")
    return information.exists() and "avx512_bf16" in information.read_text()


def has_tensor_cores() -> bool:
    details = [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.list_physical_devices("GPU")]
    return bool(details) and all(detail.get("compute_capability", (0,)) >= (7,) for detail in details)


class FusedAdam(keras.optimizers.Adam):
    """Keras's update in one pass over memory instead of ten."""

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        index, step = self._get_variable_index(variable), tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def is_wide(layer: keras.Layer) -> bool:
    if type(layer) is layers.Conv2D:
        return layer.kernel_size == (3, 3) and layer.kernel.shape.num_elements() >= WIDE
    return is_gelu(layer) or (
        isinstance(layer, (layers.Dense, WindowAttention)) and layer.name.startswith(("swin.", "stages."))
    )


def compiled_copy(network: keras.Model, settings: TrainSettings, devices: Devices) -> keras.Model:
    copy = training_copy(network, part_of(settings, NetworkOptions), settings.precision, devices)
    freeze_first_layers(copy, settings)
    alone = devices.replicas == 1
    adam = FusedAdam if alone and not devices.has_gpu else keras.optimizers.Adam
    with devices.strategy.scope():
        optimiser = make_optimiser(copy, settings, adam)
        if copy.compute_dtype == "float16":
            optimiser = AgreedLossScaling(optimiser)
        # XLA makes these networks several times slower on a CPU, and cannot hold a synchronised BatchNorm.
        copy.compile(optimiser, loss_for(settings, synchronised=not alone), jit_compile=alone and devices.has_gpu)
        optimiser.build(copy.trainable_variables)
    return copy


def training_copy(network: keras.Model, options: NetworkOptions, precision: str, devices: Devices) -> keras.Model:
    # On a CPU, depthwise and elementwise kernels are slower in bfloat16, so only wide layers use it.
    partly_bfloat16 = precision == "auto" and not devices.has_gpu and cpu_has_bfloat16()
    if precision == "auto":
        precision = "mixed_float16" if has_tensor_cores() else "float32"

    def replace(layer: keras.Layer) -> keras.Layer | None:
        if isinstance(layer, layers.BatchNormalization) and devices.replicas > 1:
            return type(layer).from_config(layer.get_config() | {"synchronized": True})
        if partly_bfloat16 and is_wide(layer):
            return type(single_kernel(layer) or layer).from_config(layer.get_config() | {"dtype": "mixed_bfloat16"})
        interpolates = getattr(layer, "interpolation", None) == "bilinear"
        return single_kernel(layer) if interpolates or not devices.has_gpu else None

    template = with_precision(network, options, precision) if precision != "float32" else network
    with dtype_policy(precision), devices.strategy.scope():
        return rebuilt(template, replace)
