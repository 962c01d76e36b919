"""One training run on TensorFlow, from a plan to a model folder."""

import dataclasses
import logging
from collections.abc import Callable
from contextlib import ExitStack

import keras
import numpy as np
import tensorflow as tf

from pv_tf.bundle import CARD_FILE, FLAGS_FILE, KERAS_FILE, ONNX_FILE
from pv_tf.errors import DivergedError, PvTfError, one_line, require
from pv_tf.files import write_text
from pv_tf.models.networks import build_network, load_network
from pv_tf.models.pretrained import copy_weights, load_encoder
from pv_tf.outputs import OutputFolder
from pv_tf.records.pipeline import training_batches
from pv_tf.runtimes.keras_runtime import KerasRuntime
from pv_tf.segmenter import Segmenter
from pv_tf.settings import as_flagfile
from pv_tf.training.acceleration import compiled_copy
from pv_tf.training.augmentation import Augmenter
from pv_tf.training.checkpoints import CHECKPOINT_FILE, RunState
from pv_tf.training.distribution import Devices
from pv_tf.training.finishing import write_model
from pv_tf.training.fit import Ending, Hooks, fit
from pv_tf.training.history import CURVES_FILE, HISTORY_FILE, LOGS_FOLDER, log_to_tensorboard, write_table
from pv_tf.training.mining import FalseAlarms
from pv_tf.training.plan import Plan
from pv_tf.training.schedule import Schedule
from pv_tf.training.statistics import measure_statistics
from pv_tf.training.validation import epoch_scores

MODEL_FILES = (CARD_FILE, KERAS_FILE, ONNX_FILE, FLAGS_FILE, HISTORY_FILE, CURVES_FILE)
STATISTICS_BATCHES = 40
log = logging.getLogger("pv_tf")


def train(plan: Plan, started: float) -> None:
    settings, devices = plan.settings, Devices(plan.settings.strategy)
    even = settings.batch_size % devices.replicas == 0
    require(even, f"--batch_size={settings.batch_size} does not divide among {devices.replicas} devices; change it")
    # Before the folder is touched: --overwrite must not delete a model and then find no weights to start from.
    network = starting_network(plan)
    with ExitStack() as stack:
        output, refusal = None, None
        if devices.is_chief:
            try:
                output = stack.enter_context(OutputFolder(settings.output, "train", plan.job, settings.overwrite))
                output.claim(*MODEL_FILES, LOGS_FOLDER, CHECKPOINT_FILE)
            except PvTfError as error:
                refusal = error
        refused, complete = devices.agree([bool(refusal), bool(output and output.is_complete(*MODEL_FILES))])
        if refused:
            raise refusal or PvTfError("the chief refused the job; see its message")
        if complete:
            log.info(f"{settings.output} is already complete.")
            return
        state = RunState.load(settings.output)
        latest, earliest = devices.agree([state.step, -state.step])
        require(latest == -earliest, f"the workers see different checkpoints; put {settings.output} on shared storage")
        if output:
            write_text(output.path / FLAGS_FILE, as_flagfile(settings, omit=("output", "overwrite")))
        ending = train_network(network, plan, devices, state, saver(plan) if output else lambda _: None, started)
        if ending == "interrupted":
            raise KeyboardInterrupt
        if output and state.best:
            write_model(plan, state)
        if ending == "diverged":
            if output and not state.best:
                output.abandon()
            kept = f"{settings.output} keeps the best model before that" if state.best else "there is no model yet"
            raise DivergedError(
                f"the loss stopped being finite at step {state.step + 1}; {kept}; lower --learning_rate"
            )
        if output:
            output.save(complete=True)
            log.info(f"The model is in {settings.output}.")


def starting_network(plan: Plan) -> keras.Model:
    keras.utils.set_random_seed(plan.settings.seed)
    network = build_network(plan.network, plan.crop_size, plan.card.bands)
    if plan.parent:
        copy_weights(load_network(plan.parent.file(KERAS_FILE)), network)
    elif plan.settings.encoder_weights != "none":
        load_encoder(network, plan.network, plan.settings.encoder_weights)
    return network


def saver(plan: Plan) -> Callable[[RunState], None]:
    def save(state: RunState) -> None:
        state.save(plan.settings.output)
        write_table(plan.settings.output, state.history)
        if state.history and state.history[-1]["step"] == state.step:
            log_to_tensorboard(plan.settings.output, state.history[-1])

    return save


def train_network(
    network: keras.Model,
    plan: Plan,
    devices: Devices,
    state: RunState,
    save: Callable[[RunState], None],
    started: float,
) -> Ending:
    settings, size = plan.settings, plan.crop_size
    trained = compiled_copy(network, settings, devices)

    # Each worker validates on its own plain copy, so no tile is split, padded in or counted twice.
    card = dataclasses.replace(plan.card, window_size=size, overlap=min(plan.card.overlap, size // 8))
    validator = Segmenter(card, KerasRuntime(network))

    false_alarms = FalseAlarms()
    forward = tf.function(lambda images: network(images, training=True), autograph=False)

    def make_batches(batch_size: int, worker: int) -> tf.data.Dataset:
        seed = int(np.random.default_rng([settings.seed, state.step, worker]).integers(2**31))
        augment = Augmenter(settings, plan.card, size, false_alarms.on)
        return training_batches(plan.sources, settings.data_weights, augment, size, batch_size, seed)

    def adopt(weights: list[np.ndarray]) -> None:
        network.set_weights(weights)
        if settings.averaging:
            count = min(STATISTICS_BATCHES, plan.steps_per_epoch)
            sample = make_batches(settings.batch_size // devices.replicas, 0).take(count)
            measure_statistics(network, forward, (images for images, _ in sample))
        if settings.hard_negatives:
            false_alarms.update(state.progress, validator, plan.sources)

    def validate(weights: list[np.ndarray]) -> tuple[list[np.ndarray], dict[str, float]]:
        adopt(weights)
        return network.get_weights(), epoch_scores(validator, plan.sources)

    if plan.parent and not state.best:
        state.best, state.best_iou = network.get_weights(), epoch_scores(validator, plan.sources)["val_iou"]
    if settings.hard_negatives and state.weights:  # false alarms are not in the checkpoint
        adopt(state.averaged or state.weights)
    kind = "GPU" if devices.has_gpu else "CPU"
    resuming = f", from step {state.step}" if state.step else ""
    log.info(f"Training {settings.architecture} on {devices.replicas} {kind} device(s) with {size} px crops{resuming}.")
    batches = devices.distribute(make_batches, settings.batch_size)
    try:
        return fit(
            trained,
            batches,
            Schedule(settings, plan.steps_per_epoch),
            state,
            Hooks(validate, save, devices.agree),
            started,
        )
    except tf.errors.ResourceExhaustedError:
        raise PvTfError("a step does not fit in memory; lower --batch_size or --crop_size") from None
    except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
        raise PvTfError(f"a worker was lost ({one_line(error)}); run the same command again on all of them") from None
