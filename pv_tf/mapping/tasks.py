"""A block that is to be predicted: the unit of resuming."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
import shapely
from rasterio.windows import Window

from pv_tf.geo.blocks import bounds_of, slices_within
from pv_tf.mapping.planning import SheetPlan
from pv_tf.register.views import window_around


@dataclass(frozen=True)
class Task:
    plan: SheetPlan
    window: Window

    @cached_property
    def ground(self) -> shapely.Geometry | None:
        """What to map of the block, in the sheet's pixels; None for all of it."""
        frame, ground = shapely.box(*bounds_of(self.window)), self.plan.store.ground
        return None if ground is None or ground.covers(frame) else ground.intersection(frame)

    @property
    def part(self) -> Window:
        """As much of the block as holds that ground."""
        return self.window if self.ground is None else window_around(self.ground)

    @property
    def pixels(self) -> float:
        return self.window.width * self.window.height if self.ground is None else self.ground.area

    def padded(self, plane: np.ndarray, fill: int) -> np.ndarray:
        """From the part to the whole block."""
        if self.part == self.window:
            return plane
        whole = np.full((self.window.height, self.window.width, *plane.shape[2:]), fill, plane.dtype)
        whole[slices_within(self.part, self.window)] = plane
        return whole


def batches(tasks: Iterable[Task]) -> Iterator[list[Task]]:
    """The tasks of one quilt, which follow each other, or else one task."""
    for quilt, run in groupby(tasks, lambda task: task.plan.quilt):
        if quilt:
            yield list(run)
        else:
            yield from ([task] for task in run)
