"""The deciding network's windows. They lie on a lattice that is fixed to the ground, and only some are run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from pv_tf.imaging.pixels import LEVELS, mirrored, quantise
from pv_tf.inference.card import Card

LEAST_WEIGHT = 0.25  # what a window has at a corner of its cell


@dataclass(frozen=True)
class Axis:
    """Windows along one axis, in an image's own pixels. Their middle parts, the cells, cover it exactly once."""

    stride: int
    margin: int  # of a window, on each side of its cell
    phase: int = 0  # how far the image's first pixel lies inside the first cell

    @classmethod
    def of(cls, card: Card, zoom: float, origin: int = 0) -> "Axis":
        """`origin` is where the image starts, counted from a point that all imagery on its grid shares."""
        margin = round(card.overlap / 2 / zoom)
        stride = max(round(card.window_size / zoom) - 2 * margin, 2 * margin, 1)
        return cls(stride, margin, origin % stride)

    @property
    def window(self) -> int:
        return self.stride + 2 * self.margin

    def cells(self, length: int) -> np.ndarray:
        """Where each cell starts."""
        return np.arange(-self.phase, length, self.stride)

    def start(self, cell: int) -> int:
        return cell * self.stride - self.phase - self.margin


@lru_cache(maxsize=16)
def fades(stride: int, margin: int) -> np.ndarray:
    """Over one window: the weights of the window before it, of itself and of the one after. They sum to 1."""
    weights = np.zeros((3, stride + 2 * margin), np.float32)
    rise = np.sin(np.pi / 2 * (np.arange(2 * margin) + 0.5) / max(2 * margin, 1)) ** 2
    weights[0, : 2 * margin], weights[2, stride:] = rise[::-1], rise
    weights[1] = 1 - weights[0] - weights[2]
    return weights


@dataclass(frozen=True)
class Lattice:
    down: Axis
    across: Axis
    shape: tuple[int, int]  # of the image
    chosen: np.ndarray  # bool, one for each cell

    @classmethod
    def around(cls, flagged: np.ndarray, down: Axis, across: Axis, shape: tuple[int, int]) -> "Lattice":
        """The cells that hold anything of `flagged`, a mask of the same ground at any resolution."""
        spans = []
        for axis, length, size in zip((down, across), shape, flagged.shape, strict=True):
            starts = axis.cells(length)
            edges = np.clip([starts, starts + axis.stride], 0, length) * (size / length)
            spans.append(zip(np.floor(edges[0]).astype(int), np.ceil(edges[1]).astype(int), strict=True))
        rows = np.array([flagged[top:bottom].any(axis=0) for top, bottom in spans[0]])
        chosen = np.array([rows[:, left:right].any(axis=1) for left, right in spans[1]]).T
        return cls(down, across, shape, chosen)

    def reaching(self, rows: slice, columns: slice) -> "Lattice":
        """Without the windows that have no say in this part of the image."""
        reaches = []
        for axis, length, part in zip((self.down, self.across), self.shape, (rows, columns), strict=True):
            starts = axis.cells(length) - axis.margin
            reaches.append((starts < part.stop) & (starts + axis.window > part.start))
        return Lattice(self.down, self.across, self.shape, self.chosen & np.outer(*reaches))

    def leave(self, rows: slice, columns: slice) -> np.ndarray:
        """For each window, whether it reaches beyond this part of the image."""
        leaves = []
        for axis, length, part in zip((self.down, self.across), self.shape, (rows, columns), strict=True):
            starts = axis.cells(length) - axis.margin
            leaves.append((starts < part.start) | (starts + axis.window > part.stop))
        return np.logical_or.outer(*leaves)[self.chosen]

    @cached_property
    def cells(self) -> list[list[int]]:
        return np.argwhere(self.chosen).tolist()

    def covered(self) -> np.ndarray:
        """The pixels that lie in a chosen cell."""
        rows, columns = (
            (np.arange(length) + axis.phase) // axis.stride
            for axis, length in zip((self.down, self.across), self.shape, strict=True)
        )
        return self.chosen[rows][:, columns]

    def windows(self, image: np.ndarray) -> Iterator[np.ndarray]:
        """Mirrored where they leave the image."""
        for row, column in self.cells:
            place, part = self._place(row, column)
            padding = part[0].start, self.down.window - part[0].stop, part[1].start, self.across.window - part[1].stop
            yield mirrored(image[place], *padding) if any(padding) else image[place]

    def blend(self, probabilities: Iterator[np.ndarray], result: np.ndarray) -> None:
        """Put each window's probabilities into `result`, float or quantised, in place of what it holds there."""
        for row, column in self.cells:
            result[self._place(row, column)[0]] = 0
        around = np.pad(self.chosen, 1).astype(np.float32)
        down, across = (fades(axis.stride, axis.margin) for axis in (self.down, self.across))
        own = np.outer(down[1], across[1])
        for probability, (row, column) in zip(probabilities, self.cells, strict=True):
            # Beside a cell that is not run, a window has the only say, until it fades out near its border.
            total = np.maximum(down.T @ around[row : row + 3, column : column + 3] @ across, LEAST_WEIGHT)
            place, part = self._place(row, column)
            weighted = (probability * own / total)[part]
            if result.dtype == np.uint8:
                result[place] = np.minimum(cv2.add(result[place], quantise(weighted)), LEVELS)
            else:
                result[place] += weighted

    def _place(self, row: int, column: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        """What a window and the image have in common: where it is in the image, and where in the window."""
        in_image, in_window = [], []
        for axis, cell, length in ((self.down, row, self.shape[0]), (self.across, column, self.shape[1])):
            start = axis.start(cell)
            first, end = max(start, 0), min(start + axis.window, length)
            in_image.append(slice(first, end))
            in_window.append(slice(first - start, end - start))
        return tuple(in_image), tuple(in_window)
