"""The training loop, for any engine."""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import keras
import numpy as np
from tqdm import tqdm

from pv_tf.training.checkpoints import RunState
from pv_tf.training.engine import Engine
from pv_tf.training.examiner import Examiner
from pv_tf.training.optimisers import optimiser_state, restore_optimiser
from pv_tf.training.schedule import Schedule

CHECKPOINT_SECONDS = 300
AVERAGING_INTERVAL = 8
BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
Ending = Literal["finished", "interrupted", "diverged"]
log = logging.getLogger("pv_tf")


def fit(
    engine: Engine, network: keras.Model, state: RunState, save: Callable[[RunState], None], started: float
) -> Ending:
    """Train onwards from `state`. `started` is when this command began, on the monotonic clock."""
    if state.progress >= 1:
        return "finished"
    plan, settings = engine.plan, engine.plan.settings
    schedule = Schedule(settings, plan.steps_per_epoch)
    trained = engine.compiled(network)
    if state.weights:
        trained.set_weights(state.weights)
        restore_optimiser(trained.optimizer, state.optimizer)
    examiner = Examiner(engine, network)
    examiner.catch_up(state)
    resuming = f", from step {state.step}" if state.step else ""
    log.info(f"Training {settings.architecture} on {engine.description} with {plan.crop_size} px crops{resuming}.")

    steps = engine.steps(trained, examiner.augment, state.step)
    origin, saved_at, stopping = started - state.seconds, state.seconds, 0.0
    bar = tqdm(total=1, initial=state.progress, desc="Training", bar_format=BAR_FORMAT, disable=None)
    with bar, stop_requests() as stop:
        while state.progress < 1 and not stopping:
            trained.optimizer.learning_rate = rate = schedule.learning_rate(state.progress)
            loss = next(steps)
            facts = (time.monotonic() - origin, stop.is_set(), not math.isfinite(loss))
            state.seconds, stopping, diverged = engine.agree(facts)
            if diverged:
                return "diverged"
            state.step += 1
            state.start_up = state.start_up or state.seconds
            state.progress = schedule.progress(state.step, state.seconds, state.start_up)
            state.recent_losses.append(loss)
            bar.set_postfix_str(f"loss {np.mean(state.recent_losses[-50:]):.3f}", refresh=False)
            bar.update(state.progress - bar.n)

            epoch_over = state.progress >= 1 or state.step % plan.steps_per_epoch == 0
            if settings.averaging and (epoch_over or state.step % AVERAGING_INTERVAL == 0):
                average(state, trained.get_weights(), settings.averaging)
            if not (epoch_over or stopping or state.seconds - saved_at > CHECKPOINT_SECONDS):
                continue

            state.weights, state.optimizer = trained.get_weights(), optimiser_state(trained.optimizer)
            if not all(np.isfinite(weight).all() for weight in state.weights):
                return "diverged"
            if epoch_over:
                candidate, scores = examiner.examine(state)
                bar.clear()
                epoch = math.ceil(state.step / plan.steps_per_epoch)
                end_epoch(state, epoch, rate, candidate, scores, settings.keep_last)
                if state.progress >= 1:
                    examiner.restrain(state, candidate)
            save(state)
            saved_at = state.seconds
    return "finished" if state.progress >= 1 else "interrupted"


def average(state: RunState, weights: list[np.ndarray], memory: float) -> None:
    """A moving average, whose memory is a share of the steps so far."""
    share = min(1, AVERAGING_INTERVAL / (memory * state.step))
    state.averaged = [old + share * (new - old) for old, new in zip(state.averaged or weights, weights, strict=True)]


def end_epoch(
    state: RunState, epoch: int, rate: float, candidate: list[np.ndarray], scores: dict[str, float], keep_anyway: bool
) -> None:
    loss = float(np.mean(state.recent_losses))
    timing = {"epoch": epoch, "step": state.step, "seconds": round(state.seconds, 1), "learning_rate": rate}
    state.history.append(timing | {"loss": loss} | scores)
    state.recent_losses = []
    improved = scores["val_score"] > state.best_score
    if improved or keep_anyway:
        state.best, state.best_score, state.best_epoch = candidate, scores["val_score"], epoch
    log.info(
        f"Epoch {epoch} ({state.progress:.0%}, {state.seconds / 60:.1f} min): loss {loss:.4f}, "
        f"validation IoU {scores['val_iou']:.4f}, {scores['val_false_m2_per_km2']:,.0f} false m² per empty km², "
        f"score {scores['val_score']:.4f}{' (best)' if improved else ''}"
    )


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a request to stop after the current step."""
    requested = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, lambda *_: requested.set()) for number in signals}
    try:
        yield requested
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
