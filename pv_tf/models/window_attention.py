"""Swin's window attention, with heads grouped by window size (the paper's DWA)."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers, ops

HIDDEN = -100.0  # added to the scores of pairs that must not see each other


def relative_positions(window: int, table_window: int) -> np.ndarray:
    """For each pair of a window's pixels, its row in a bias table made for `table_window`."""
    rows, columns = np.divmod(np.arange(window * window), window)
    down, across = (axis[:, None] - axis[None] + table_window - 1 for axis in (rows, columns))
    return (down * (2 * table_window - 1) + across).astype("int32")


def window_mask(side: int, window: int, shift: int) -> np.ndarray:
    """[windows, 1, pixels, pixels]: hides padding, and pixels that only the cyclic shift brought together."""
    count = -(-side // window)
    position = np.roll(np.arange(count * window), -shift)
    band = np.where(position < side, (position + window - shift) // window, count + 1)
    region = band[:, None] * (count + 2) + band[None]
    region = region.reshape(count, window, count, window).transpose(0, 2, 1, 3).reshape(count * count, 1, -1)
    return np.where(region[..., None] == region[..., None, :], 0, HIDDEN).astype("float32")


def roll(maps: KerasTensor, shift: int) -> KerasTensor:
    """By splitting, whose gradient is far cheaper than that of slicing."""
    for axis in (1, 2) if shift else ():
        maps = ops.concatenate(ops.split(maps, [shift % maps.shape[axis]], axis=axis)[::-1], axis=axis)
    return maps


def crop(maps: KerasTensor, side: int) -> KerasTensor:
    for axis in (1, 2) if side < maps.shape[1] else ():
        maps = ops.split(maps, [side], axis=axis)[0]
    return maps


@keras.saving.register_keras_serializable("pv_tf")
class WindowAttention(layers.Layer):
    """Self-attention on a square map. Group i has `heads[i]` heads, which see windows of `windows[i]` pixels."""

    def __init__(self, windows: Sequence[int], heads: Sequence[int], shifted: bool, **options: Any) -> None:
        super().__init__(**options)
        self.windows, self.heads, self.shifted = list(windows), list(heads), shifted

    def build(self, shape: Sequence[int]) -> None:
        width = shape[-1]
        self.head_width = width // sum(self.heads)
        self.qkv = [layers.Dense(3 * heads * self.head_width, dtype=self.dtype_policy) for heads in self.heads]
        self.project = layers.Dense(width, dtype=self.dtype_policy)
        for dense in (*self.qkv, self.project):
            dense.build(shape)
        self.bias_tables = [
            self.add_weight(((2 * window - 1) ** 2, heads), keras.initializers.TruncatedNormal(stddev=0.02))
            for window, heads in zip(self.windows, self.heads, strict=True)
        ]

    def call(self, maps: KerasTensor) -> KerasTensor:
        return self.project(ops.concatenate([self._attend(maps, group) for group in range(len(self.heads))], axis=-1))

    def _attend(self, maps: KerasTensor, group: int) -> KerasTensor:
        side, heads, depth = maps.shape[1], self.heads[group], self.head_width
        window = min(self.windows[group], side)
        shift = window // 2 if self.shifted and window < side else 0
        count, pixels = -(-side // window), window * window
        padded = count * window

        qkv = roll(ops.pad(self.qkv[group](maps), [(0, 0), (0, padded - side), (0, padded - side), (0, 0)]), shift)
        qkv = ops.transpose(ops.reshape(qkv, (-1, window, count, window, 3 * heads, depth)), (0, 2, 4, 1, 3, 5))
        query, key, value = ops.split(ops.reshape(qkv, (-1, 3 * heads, pixels, depth)), 3, axis=1)

        bias = ops.take(ops.transpose(self.bias_tables[group]), relative_positions(window, self.windows[group]), axis=1)
        scores = ops.matmul(query * depth**-0.5, ops.swapaxes(key, 2, 3)) + bias
        if shift or padded > side:
            mask = ops.cast(window_mask(side, window, shift), scores.dtype)
            scores = ops.reshape(scores, (-1, count * count, heads, pixels, pixels)) + mask
            scores = ops.reshape(scores, (-1, heads, pixels, pixels))
        attended = ops.matmul(ops.softmax(scores), value)

        attended = ops.transpose(ops.reshape(attended, (-1, count, heads, window, window, depth)), (0, 3, 1, 4, 2, 5))
        return crop(roll(ops.reshape(attended, (-1, padded, padded, heads * depth)), -shift), side)

    def compute_output_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"windows": self.windows, "heads": self.heads, "shifted": self.shifted}
