"""Overlapping windows over an image, and blending their results."""

from collections import deque
from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np

from pv_tf.pixels import LEVELS


def window_starts(length: int, window: int, overlap: int) -> list[int]:
    """The fewest evenly spread windows that cover the length and overlap by at least `overlap`."""
    count = max(1, -(-(length - overlap) // (window - overlap)))
    return [index * (length - window) // max(count - 1, 1) for index in range(count)]


@lru_cache(maxsize=64)
def window_weights(length: int, window: int, overlap: int) -> dict[int, np.ndarray]:
    """Each window's weights along one axis, by its start. They fade towards its ends and sum to 1 at every pixel."""
    starts = window_starts(length, window, overlap)
    fade = np.minimum(np.arange(window) + 0.5, np.arange(window, 0, -1) - 0.5) ** 2
    total = np.zeros(length)
    for start in starts:
        total[start : start + window] += fade
    return {start: (fade / total[start : start + window]).astype(np.float32) for start in starts}


class Canvas:
    """Hands out an image's windows, and takes their probabilities back in the same order."""

    def __init__(self, image: np.ndarray, valid: np.ndarray | None, window: int, overlap: int) -> None:
        self.height, self.width = image.shape[:2]
        shortfall = [(0, max(window - side, 0)) for side in image.shape[:2]]
        self.image = np.pad(image, [*shortfall, (0, 0)], "symmetric") if min(image.shape[:2]) < window else image
        self.window = window
        self.down, self.across = (window_weights(side, window, overlap) for side in self.image.shape[:2])
        self.sums = np.zeros(self.image.shape[:2], np.float32)
        self.corners = [
            (top, left)
            for top in self.down
            for left in self.across
            if valid is None or valid[top : top + window, left : left + window].any()
        ]
        self.awaited = deque(self.corners)

    def windows(self) -> Iterator[np.ndarray]:
        return (self.image[top : top + self.window, left : left + self.window] for top, left in self.corners)

    def add(self, probability: np.ndarray) -> None:
        top, left = self.awaited.popleft()
        if (
            cv2.norm(probability, cv2.NORM_INF) * LEVELS >= 0.25
        ):  # most windows hold nothing that would survive rounding
            weighted = probability * self.across[left]
            weighted *= self.down[top][:, None]
            self.sums[top : top + self.window, left : left + self.window] += weighted

    def result(self) -> np.ndarray:
        return self.sums[: self.height, : self.width]
