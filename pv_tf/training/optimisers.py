"""The optimisers, each able to train a pretrained encoder more slowly than the rest."""

from typing import Any

import keras

from pv_tf.models.pretrained import ENCODER_LAYER
from pv_tf.training.muon import Muon
from pv_tf.training.settings import TrainSettings


def make_optimiser(network: keras.Model, settings: TrainSettings, adam: type) -> keras.Optimizer:
    encoder = {id(weight) for layer in network.layers if ENCODER_LAYER.match(layer.name) for weight in layer.weights}
    shares = [settings.encoder_rate_share if id(weight) in encoder else 1 for weight in network.trainable_variables]

    kind: Any = {"adam": adam, "sgd": keras.optimizers.SGD, "muon": Muon}[settings.optimizer]

    class Optimiser(kind):
        def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
            share = shares[self._get_variable_index(variable)]
            super().update_step(gradient, variable, learning_rate if share == 1 else learning_rate * share)

    momentum = {"momentum": settings.momentum} if settings.optimizer == "sgd" else {}
    optimiser = Optimiser(settings.learning_rate, weight_decay=settings.weight_decay or None, **momentum)
    optimiser.exclude_from_weight_decay([weight for weight in network.trainable_weights if len(weight.shape) < 2])
    return optimiser
