"""The optimisers, each able to train a pretrained encoder more slowly than the rest, and their state by name."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from pv_tf.models.pretrained import encoder_layers
from pv_tf.training.muon import Muon
from pv_tf.training.settings import TrainSettings


def freeze_first_layers(network: keras.Model, settings: TrainSettings) -> None:
    """No gradient has to pass through them then. Their BatchNorm statistics still follow the data."""
    encoder = encoder_layers(network, settings.specification)
    for layer in encoder[: round(settings.frozen_share * len(encoder))]:
        for weight in layer.weights:
            weight.trainable = False


def make_optimiser(network: keras.Model, settings: TrainSettings, adam: type) -> keras.Optimizer:
    encoder = {id(weight) for layer in encoder_layers(network, settings.specification) for weight in layer.weights}
    shares = [settings.encoder_rate_share if id(weight) in encoder else 1 for weight in network.trainable_variables]
    # Keras's own names count the layers that the process has made so far, so they differ from run to run.
    names = {id(each): f"{layer.name}/{index}" for layer in network.layers for index, each in enumerate(layer.weights)}
    slots: dict[str, keras.Variable] = {}

    kind: Any = {"adam": adam, "sgd": keras.optimizers.SGD, "muon": Muon}[settings.optimizer]

    class Optimiser(kind):
        def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
            share = shares[self._get_variable_index(variable)]
            rate = learning_rate if share == 1 else learning_rate * share
            # Keras's own decay would shrink the encoder at the full rate, even a frozen one.
            if settings.weight_decay and len(variable.shape) > 1:
                self.assign_sub(variable, variable * (settings.weight_decay * rate))
            super().update_step(gradient, variable, rate)

        def add_variable_from_reference(self, weight: keras.Variable, name: str, **options: Any) -> keras.Variable:
            slot = slots[f"{names[id(weight)]}/{name}"] = super().add_variable_from_reference(weight, name, **options)
            return slot

        def named_variables(self) -> dict[str, keras.Variable]:
            return {"iterations": self.iterations, "learning_rate": self.learning_rate} | slots

    momentum = {"momentum": settings.momentum} if settings.optimizer == "sgd" else {}
    return Optimiser(settings.learning_rate, **momentum)


def split_variables(optimiser: keras.Optimizer) -> tuple[dict[str, keras.Variable], dict[str, keras.Variable]]:
    """Those that it has on every device, and those of loss scaling, which only float16 has."""
    if isinstance(optimiser, keras.optimizers.LossScaleOptimizer):
        scaling = {"loss_scale": optimiser.dynamic_scale, "steps_at_loss_scale": optimiser.step_counter}
        return optimiser.inner_optimizer.named_variables(), scaling
    return optimiser.named_variables(), {}


def optimiser_state(optimiser: keras.Optimizer) -> dict[str, np.ndarray]:
    own, scaling = split_variables(optimiser)
    return {name: keras.ops.convert_to_numpy(variable) for name, variable in (own | scaling).items()}


def restore_optimiser(optimiser: keras.Optimizer, saved: Mapping[str, np.ndarray]) -> None:
    """A loss scale that was not saved finds its level again within a few steps."""
    own, scaling = split_variables(optimiser)
    if "iterations" not in saved:  # checkpoints of format 1 numbered the variables, those of loss scaling first
        saved = dict(zip(own, list(saved.values())[-len(own) :], strict=True))
    for name, variable in (own | scaling).items():
        if name in own or name in saved:
            variable.assign(saved[name])
