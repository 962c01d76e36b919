"""Training on one device under JAX. It needs no TensorFlow, GDAL or inference runtime, and so writes no model."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import jax
import keras
import numpy as np

from pv_tf.inference.bundle import KERAS_FILE, Bundle
from pv_tf.inference.runtimes.protocol import batch_size_for, batches
from pv_tf.inference.segmenter import Segmenter
from pv_tf.models.networks import inference_network, load_network, with_precision
from pv_tf.training.augmentation import Augmenter
from pv_tf.training.checkpoints import RunState
from pv_tf.training.jax_feeder import Batch, Feeder
from pv_tf.training.losses import loss_for
from pv_tf.training.optimisers import freeze_first_layers, make_optimiser
from pv_tf.training.plan import Plan
from pv_tf.training.starting_weights import starting_network

log = logging.getLogger("pv_tf")


def on_host() -> AbstractContextManager[object]:
    """For building networks: on a GPU, each initialiser would be compiled by itself."""
    return jax.default_device(jax.devices("cpu")[0])


def compiled_call(network: keras.Model, training: bool) -> Callable[[np.ndarray], tuple[Any, list[Any]]]:
    """Images to the output and the new values of the non-trainable variables, with the weights of the moment."""
    call = jax.jit(lambda *state_and_images: network.stateless_call(*state_and_images, training=training))
    kinds = (network.trainable_variables, network.non_trainable_variables)
    return lambda images: call(*([variable.value for variable in kind] for kind in kinds), images)


class JaxRuntime:
    description = "JAX, f32"

    def __init__(self, network: keras.Model) -> None:
        self._call = compiled_call(inference_network(network), training=False)
        self._batch_size = batch_size_for(network.input_shape[1])

    def run(self, windows: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for batch in batches(windows, self._batch_size):
            filled = np.resize(batch, (self._batch_size, *batch.shape[1:]))  # one shape to compile
            probabilities, _ = self._call(filled)
            yield from np.asarray(probabilities)[: len(batch), ..., 0]


class JaxEngine:
    is_chief = True

    def __init__(self, plan: Plan, feeder: Feeder) -> None:
        self.plan, self._feeder = plan, feeder
        self.description = f"{jax.devices()[0].device_kind} under JAX"
        self._stream: Iterator[Batch] | None = None

    def agree(self, values: Sequence[float]) -> Sequence[float]:
        return values

    def starting_network(self) -> keras.Model:
        with on_host():
            return starting_network(self.plan)

    def compiled(self, network: keras.Model) -> keras.Model:
        settings = self.plan.settings
        precision = "mixed_bfloat16" if settings.precision == "auto" else settings.precision
        with on_host():
            copy = with_precision(network, self.plan.network, precision)
            freeze_first_layers(copy, settings)
            optimiser = make_optimiser(copy, settings, keras.optimizers.Adam)
            copy.compile(optimiser, loss_for(settings, synchronised=False), jit_compile=True)
            copy.optimizer.build(copy.trainable_variables)
        return copy

    def steps(self, trained: keras.Model, augment: Augmenter, step: int) -> Iterator[float]:
        # The next batch travels to the device while this one trains.
        for batch, _ in itertools.pairwise(map(jax.device_put, self._batches(augment, step))):
            yield float(trained.train_on_batch(*batch))

    def sample(self, augment: Augmenter, step: int, count: int) -> Iterable[Any]:
        return (images for images, _ in itertools.islice(self._batches(augment, step), count))

    def forward(self, network: keras.Model) -> Callable[[Any], None]:
        call, variables = compiled_call(network, training=True), network.non_trainable_variables

        def move_statistics(images: np.ndarray) -> None:
            for variable, value in zip(variables, call(images)[1], strict=True):
                variable.assign(value)

        return move_statistics

    def runtime(self, network: keras.Model) -> JaxRuntime:
        return JaxRuntime(network)

    @staticmethod
    def screen(bundle: Bundle) -> Segmenter:
        with on_host():
            network = load_network(bundle.file(KERAS_FILE))
        network.set_weights(network.get_weights())  # which moves them to the device
        return Segmenter(bundle.card, JaxRuntime(network))

    def log_epoch(self, row: dict[str, float]) -> None:
        """TensorBoard's files need TensorFlow, so history.csv is all there is."""

    def write_model(self, state: RunState) -> None:
        log.info(
            f"The checkpoint is in {self.plan.settings.output}. To make the model from it, run `pv-tf train` "
            "with the same options and no --engine, where there is TensorFlow."
        )

    def _batches(self, augment: Augmenter, step: int) -> Iterator[Batch]:
        """Training and sampling share one stream, since the feeder has one set of slots."""
        self._stream = self._stream or self._feeder.stream(augment, step)
        return self._stream
