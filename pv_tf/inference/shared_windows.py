"""A window on the border of two blocks or sheets is wanted by both, so its result is kept for a while."""

import hashlib
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pv_tf.inference.lattice import Lattice

MOST_BYTES = 48 << 20
Decide = Callable[[Iterable[np.ndarray]], Iterator[np.ndarray]]


class SharedWindows:
    """A window is known by its pixels, so a result is never used for other imagery of the same ground."""

    def __init__(self, decide: Decide) -> None:
        self._decide = decide
        self._results: dict[bytes, np.ndarray] = {}

    def probabilities(self, lattice: Lattice, image: np.ndarray, wanted: tuple[slice, slice]) -> Iterator[np.ndarray]:
        keys = [
            hashlib.sha256(repr(window.shape).encode() + window.tobytes()).digest() if is_shared else b""
            for window, is_shared in zip(lattice.windows(image), lattice.leave(*wanted), strict=True)
        ]
        known = [self._results.get(key) for key in keys]
        windows = zip(lattice.windows(image), known, strict=True)
        fresh = self._decide(window for window, result in windows if result is None)
        for key, result in zip(keys, known, strict=True):
            yield self._kept(key, next(fresh)) if result is None else result
        yield from fresh  # nothing, but the runtime gets to finish

    def _kept(self, key: bytes, result: np.ndarray) -> np.ndarray:
        if key:
            self._results[key] = result.copy()  # the runtime uses its memory again
            if len(self._results) * result.nbytes > MOST_BYTES:
                del self._results[next(iter(self._results))]
        return result
