"""Train on two logical CPU devices and on one, and print how they compare. Devices are fixed at start-up."""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from pv_tf.models.blocks import logit_head, normalise, stack_heads
from pv_tf.models.gated_fusion import gated_fusion
from pv_tf.models.inverted_residual import Block, inverted_residual, stem
from pv_tf.training.acceleration import compiled_copy
from pv_tf.training.distribution import Devices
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
settings = TrainSettings(
    data=(), output=Path(), architecture=sys.argv[1], optimizer="sgd", learning_rate=0.1, precision="float32"
)
# A miniature with the real networks' kinds of layer. The architecture named above only picks the loss.
pixels = keras.Input((32, 32, 3))
shallow = stem(normalise(pixels), 8, "silu", 1e-3)
deep = inverted_residual(shallow, Block(3, 2, 16, 8, "silu", squeezed=4), "block", 1e-3)
fused = gated_fusion(shallow, deep, "gfm")
network = keras.Model(pixels, stack_heads([logit_head(fused, name, 2) for name in ("mask", "second", "third")]))
two, one = Devices("mirrored"), Devices("mirrored")
one.strategy, one.replicas = tf.distribute.get_strategy(), 1

weights = []
for devices in (one, two):
    model = compiled_copy(network, settings, devices)
    batches = tf.data.Dataset.from_tensors((images, targets))
    first = model.fit(batches, verbose=0, shuffle=False).history["loss"][0]
    weights.append(np.concatenate([weight.ravel() for weight in model.get_weights()]))
last = model.fit(batches.repeat(200), verbose=0, shuffle=False).history["loss"][0]
start = np.concatenate([weight.ravel() for weight in network.get_weights()])
differences = {"difference": np.abs(weights[0] - weights[1]).max(), "moved": np.abs(weights[0] - start).max()}
print(json.dumps({"replicas": two.replicas, "first": first, "last": last} | differences, default=float))
