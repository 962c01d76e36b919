"""Train on two logical CPU devices and on one, and print how they compare. Devices are fixed at start-up."""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from pv_tf.models.networks import build_network
from pv_tf.models.options import NetworkOptions
from pv_tf.training.acceleration import training_copy
from pv_tf.training.distribution import Devices
from pv_tf.training.fit import compile_network
from pv_tf.training.settings import TrainSettings

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
keras.utils.set_random_seed(0)
random = np.random.default_rng(0)
images = random.uniform(0, 255, (4, 32, 32, 3)).astype(np.float32)
targets = (random.random((4, 32, 32, 3)) < np.reshape([0.1, 0.9, 0, 0.5], (4, 1, 1, 1)) + np.array([0, 0, 0.7])).astype(
    np.float32
)
# The network is the small one either way; the architecture named here picks the loss.
settings = TrainSettings(data=(), output=Path(), architecture=sys.argv[1], optimizer="sgd", learning_rate=0.01)
options = NetworkOptions(architecture="compact")
network = build_network(options, 32, 3)
two, one = Devices("mirrored"), Devices("mirrored")
one.strategy, one.replicas = tf.distribute.get_strategy(), 1

weights = []
for devices in (one, two):
    model = training_copy(network, options, "float32", devices)
    with devices.strategy.scope():
        compile_network(model, settings, devices.replicas > 1, use_xla=False)
    batches = tf.data.Dataset.from_tensors((images, targets))
    first = model.fit(batches, verbose=0, shuffle=False).history["loss"][0]
    weights.append(np.concatenate([weight.ravel() for weight in model.get_weights()]))
last = model.fit(batches.repeat(200), verbose=0, shuffle=False).history["loss"][0]
start = np.concatenate([weight.ravel() for weight in network.get_weights()])
differences = {"difference": np.abs(weights[0] - weights[1]).max(), "moved": np.abs(weights[0] - start).max()}
print(json.dumps({"replicas": two.replicas, "first": first, "last": last} | differences, default=float))
