"""BatchNorm's statistics measured anew. Averaged weights need it: the average of the statistics does not fit them."""

from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np


def measure_statistics(network: keras.Model, forward: Callable[[Any], Any], images: Iterable[Any]) -> None:
    """`forward` runs the network in training mode. Each statistic becomes its plain mean over the batches."""
    norms = [layer for layer in network.layers if isinstance(layer, keras.layers.BatchNormalization)]
    moving = [(variable, layer.momentum) for layer in norms for variable in (layer.moving_mean, layer.moving_variance)]
    readings = [[variable.numpy() for variable, _ in moving]]
    for batch in images:
        forward(batch)
        readings.append([variable.numpy() for variable, _ in moving])
    for (variable, momentum), values in zip(moving, map(np.array, zip(*readings, strict=True)), strict=True):
        variable.assign((values[1:] - momentum * values[:-1]).mean(axis=0) / (1 - momentum))
