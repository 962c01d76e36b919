"""Pooling by the discrete cosine transform (Lin et al. 2025, Eq. 1-5, after FcaNet)."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers, ops

GRID = 7
FREQUENCIES = (
    *((0, 0), (0, 1), (6, 0), (0, 5), (0, 2), (1, 0), (1, 2), (4, 0)),
    *((5, 0), (1, 6), (3, 0), (0, 4), (0, 6), (0, 3), (3, 5), (2, 2)),
)


def dct_basis(frequency: int, side: int) -> np.ndarray:
    """One orthonormal DCT-II basis vector."""
    return np.cos(np.pi * frequency * (np.arange(side) + 0.5) / side) * np.sqrt((2 if frequency else 1) / side)


@keras.saving.register_keras_serializable("pv_tf")
class DctPooling(layers.Layer):
    """[N, S, S, C] to [N, C]: each sixteenth of the channels gives its coefficient of one frequency."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options | {"dtype": "float32"})

    def call(self, maps: KerasTensor) -> KerasTensor:
        side, width = maps.shape[1], maps.shape[3]
        scaled = np.repeat(np.array(FREQUENCIES) * (side // GRID), width // len(FREQUENCIES), axis=0)
        # The 2-D basis is an outer product, so each axis is summed by itself.
        down, across = (np.stack([dct_basis(f, side) for f in axis], axis=1).astype("float32") for axis in scaled.T)
        return ops.sum(ops.sum(maps * down[:, None], axis=1) * across, axis=1)

    def compute_output_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return shape[0], shape[3]
