"""Run the named check on two logical CPU devices, or on the workers of TF_CONFIG, and print what it found.

It is a program of its own because TensorFlow fixes its devices at start-up.
"""

import json
import os
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from pv_tf.models.networks import BUILDERS, build_network
from pv_tf.training.acceleration import compiled_copy
from pv_tf.training.distribution import Devices
from pv_tf.training.settings import TrainSettings
from tests.miniature import miniature, shorten_encoders

if "TF_CONFIG" not in os.environ:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
TWO = Devices()
assert TWO.replicas == 2
keras.utils.set_random_seed(0)


def settings_of(architecture, **options):
    return TrainSettings(data=(), output=Path(), architecture=architecture, **options)


def noisy_batch(size, pv_shares):
    random, shape = np.random.default_rng(0), (len(pv_shares), size, size, 3)
    targets = random.random(shape) < np.reshape(pv_shares, (-1, 1, 1, 1)) + np.array([0, 0, 0.7])
    return random.uniform(0, 255, shape).astype(np.float32), targets.astype(np.float32)


def shared_out(batch, devices):
    return devices.strategy.experimental_distribute_values_from_function(
        lambda context: tuple(
            tf.constant(np.split(part, devices.replicas)[context.replica_id_in_sync_group]) for part in batch
        )
    )


def flat(network):
    return np.concatenate([weight.ravel() for weight in network.get_weights()])


def on_each_replica(variable):
    return [copy.numpy().tolist() for copy in TWO.strategy.experimental_local_results(variable.value)]


def like_one_device(*architectures):
    """One step of SGD, which is the gradient. The architecture only picks the loss."""
    one = Devices()
    one.strategy, one.replicas = tf.distribute.get_strategy(), 1
    network, batch, found = miniature(keras.Input((32, 32, 3))), noisy_batch(32, [0.1, 0.9, 0, 0.02]), {}
    for architecture in architectures:
        settings = settings_of(architecture, optimizer="sgd", learning_rate=0.1, precision="float32")
        losses, weights = [], []
        for devices in (one, TWO):
            trained = compiled_copy(network, settings, devices)
            losses.append(float(devices.training_step(trained)(shared_out(batch, devices))))
            weights.append(np.concatenate([weight.numpy().ravel() for weight in trained.trainable_weights]))
        start = np.concatenate([weight.numpy().ravel() for weight in network.trainable_weights])
        difference, moved = (float(np.abs(weights[0] - other).max()) for other in (weights[1], start))
        found[architecture] = {"losses": losses, "difference": difference, "moved": moved}
    return found


def overflow():
    """Without BatchNorm, which would carry one replica's overflow to the other."""
    BUILDERS["effi_unet"] = lambda pixels, _: keras.Model(
        pixels, keras.layers.Conv2D(1, 1, kernel_initializer="zeros", name="head")(pixels)
    )
    settings = settings_of("effi_unet", precision="mixed_float16")
    trained = compiled_copy(build_network(settings, 32, 3), settings, TWO)
    train_on, found = TWO.training_step(trained), []
    for overflowing in (0, 1, None):
        images, targets = np.full((2, 32, 32, 3), 0.1, np.float32), np.ones((2, 32, 32, 3), np.float32)
        if overflowing is not None:
            images[overflowing] = 255
        train_on(shared_out((images, targets), TWO))
        found.append(
            {"scales": on_each_replica(trained.optimizer.dynamic_scale), "biases": on_each_replica(trained.weights[1])}
        )
    return found


def float16(architecture):
    """The first steps overflow, until the loss scale has found its level."""
    shorten_encoders()
    settings = settings_of(architecture, precision="mixed_float16", learning_rate=1e-4)
    size = max(settings.specification.least_size, 64)
    network = build_network(settings, size, 3)
    trained, batch = compiled_copy(network, settings, TWO), shared_out(noisy_batch(size, [0.1, 0.6]), TWO)
    train_on, losses = TWO.training_step(trained), []
    while trained.optimizer.iterations.numpy() < 2 and len(losses) < 16:
        losses.append(float(train_on(batch)))
    return {
        "dtype": trained.compute_dtype,
        "updates": int(trained.optimizer.iterations.numpy()),
        "losses": losses,
        "is_finite": bool(np.isfinite(flat(trained)).all()),
        "heads": on_each_replica(trained.get_layer("mask_logit_conv").bias),
    }


CHECKS = {check.__name__: check for check in (like_one_device, overflow, float16)}
print(json.dumps(CHECKS[sys.argv[1]](*sys.argv[2:])))
