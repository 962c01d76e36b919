"""How far a run has come, and the learning rate there."""

import math
from dataclasses import dataclass

from pv_tf.training.settings import TrainSettings

# Held back from --max_minutes for the last validation, the ONNX graph and the threshold.
RESERVED_SHARE, MOST_RESERVED_SECONDS = 0.25, 75


@dataclass(frozen=True)
class Schedule:
    settings: TrainSettings
    steps_per_epoch: int

    def progress(self, step: int, seconds: float, start_up: float) -> float:
        """From 0 to 1, by steps or by the clock, whichever is further along."""
        epochs, budget = self.settings.epochs, 60 * (self.settings.max_minutes or 0)
        by_steps = step / (epochs * self.steps_per_epoch) if epochs else 0
        usable = budget - min(RESERVED_SHARE * budget, MOST_RESERVED_SECONDS) - start_up
        by_clock = 0 if not budget else (seconds - start_up) / usable if usable > 0 else 1
        return min(max(by_steps, by_clock), 1)

    def learning_rate(self, progress: float) -> float:
        settings = self.settings
        cycles = (settings.epochs or 0) / settings.restart_epochs if settings.restart_epochs else 1
        phase = progress * max(cycles, 1) % 1 if progress < 1 else 1
        floor = settings.final_rate_share
        cosine = floor + (1 - floor) * (1 + math.cos(math.pi * phase)) / 2
        rise = min(0.05 + progress / settings.warmup, 1) if settings.warmup else 1
        return settings.learning_rate * cosine * rise
