"""What happens between epochs: weights are validated, and searched for mistakes to train on."""

import dataclasses
import logging
from functools import cached_property

import keras
import numpy as np

from pv_tf.inference.screening import ScreenedSegmenter
from pv_tf.inference.segmenter import Segmenter
from pv_tf.records.tile import Tile
from pv_tf.training.augmentation import Augmenter
from pv_tf.training.checkpoints import UNSCORED, RunState
from pv_tf.training.engine import Engine
from pv_tf.training.mining import FalseAlarms
from pv_tf.training.misses import Misses
from pv_tf.training.restraint import Weights, blended, least_share
from pv_tf.training.statistics import measure_statistics
from pv_tf.training.validation import validate, validate_trained

STATISTICS_BATCHES = 40
log = logging.getLogger("pv_tf")


class Examiner:
    """Each worker has its own, on a plain copy of the network, so no tile is split, padded in or counted twice."""

    def __init__(self, engine: Engine, network: keras.Model) -> None:
        plan, size = engine.plan, engine.plan.crop_size
        self._engine, self._plan, self._network, self._forward = engine, plan, network, engine.forward(network)
        card = dataclasses.replace(plan.card, window_size=size, overlap=min(plan.card.overlap, size // 8))
        runtime = engine.runtime(network)
        self._segmenter = (
            ScreenedSegmenter(card, runtime, engine.screen(plan.screen)) if plan.screen else Segmenter(card, runtime)
        )
        self._inherited = plan.parent.card.rule if plan.parent else None
        self._start = network.get_weights() if plan.parent else []
        self._false_alarms = FalseAlarms(size, plan.settings.hard_negatives)
        self._misses = Misses(size, plan.settings.hard_positives)
        self.augment = Augmenter(plan.settings, plan.card, size, self._instead_of)

    def catch_up(self, state: RunState) -> None:
        """Before the first step: find the score to beat, and the mistakes, which no checkpoint holds."""
        inherited = self._inherited
        state.best = state.best or self._start
        if state.best and state.best_score == UNSCORED and not self._plan.settings.keep_last:
            state.best_score = self._start_score if inherited and not state.best_epoch else self._score(state.best)
        if inherited and not state.weights:
            self._search(0)
        if state.weights and (self._plan.settings.hard_negatives or self._plan.settings.hard_positives):
            self._adopt(state)

    def examine(self, state: RunState) -> tuple[Weights, dict[str, float]]:
        """The weights in the form in which they are worth keeping, and their scores."""
        self._adopt(state)
        validation = validate_trained(self._segmenter, self._plan.sources, self._inherited)
        return self._network.get_weights(), validation.history_row()

    def restrain(self, state: RunState, last: Weights) -> None:
        """After the last epoch of fine-tuning: take the best weights, or else the last, back towards the start."""
        settings = self._plan.settings
        if not self._inherited or settings.may_forget or settings.keep_last:
            return
        start, before = self._start, self._start_score
        trained, after = (state.best, state.best_score) if state.best_epoch else (last, before)
        share = least_share(lambda share: self._score(blended(start, trained, share)), before, after)
        if share == 1:
            log.info("The gain needs all of the change in the weights, so the model may do worse on other ground.")
        elif share:
            log.info(f"{share:.0%} of the change in the weights is kept, which gains and forgets less than the whole.")
            state.best = blended(start, trained, share)
            state.best_epoch = state.best_epoch or int(state.history[-1]["epoch"])

    @cached_property
    def _start_score(self) -> float:
        assert self._inherited
        self._network.set_weights(self._start)
        return validate(self._segmenter, self._plan.sources, [self._inherited]).figures["score"]

    def _score(self, weights: Weights) -> float:
        self._network.set_weights(weights)
        return validate_trained(self._segmenter, self._plan.sources, self._inherited).figures["score"]

    def _adopt(self, state: RunState) -> None:
        self._network.set_weights(state.averaged or state.weights)
        if self._plan.settings.averaging:
            count = min(STATISTICS_BATCHES, self._plan.steps_per_epoch)
            measure_statistics(self._network, self._forward, self._engine.sample(self.augment, state.step, count))
        self._search(state.progress)

    def _search(self, progress: float) -> None:
        for mistakes in (self._false_alarms, self._misses):
            mistakes.update(progress, self._segmenter, self._plan.sources)

    def _instead_of(self, tile: Tile, random: np.random.Generator) -> Tile:
        missed = self._misses.instead_of(tile, random)
        return self._false_alarms.instead_of(tile, random) if missed is tile else missed
