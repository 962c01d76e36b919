"""Ground done and time left, as a bar on a terminal and as occasional lines in a log."""

import logging
import time
from collections.abc import Sequence

from tqdm import tqdm

from pv_tf.mapping.tasks import Task

LOG_SECONDS = 30
log = logging.getLogger("pv_tf")


class Progress:
    def __init__(self, tasks: Sequence[Task], waiting: Sequence[Task]) -> None:
        self._in_km2 = all(task.plan.store.sheet.gsd for task in tasks)
        self._total = sum(map(self._size, tasks))
        self._done = self._resumed = max(self._total - sum(map(self._size, waiting)), 0)
        self._started = self._logged = time.monotonic()
        self._bar = tqdm(total=1, bar_format="Mapping {percentage:3.0f}%|{bar}| {desc}", disable=None, leave=False)

    def _size(self, task: Task) -> float:
        gsd = task.plan.store.sheet.mean_gsd if self._in_km2 else None
        return task.pixels * (gsd or 1) ** 2 / 1e6

    def advance(self, task: Task) -> None:
        self._done, now = self._done + self._size(task), time.monotonic()
        left = (now - self._started) * max(self._total - self._done, 0) / (self._done - self._resumed)
        unit = "km²" if self._in_km2 else "Mpx"
        text = f"{self._done:.2f} of {self._total:.2f} {unit}, {tqdm.format_interval(left)} left"
        if not self._bar.disable:
            self._bar.set_description_str(text, refresh=False)
            self._bar.update(min(self._done / self._total, 1) - self._bar.n)
        elif now - self._logged > LOG_SECONDS:
            self._logged = now
            log.info(f"Mapping: {text}")

    def close(self) -> None:
        self._bar.close()
