"""Cutting a sheet into blocks that bound memory and suit how the file is stored."""

from collections.abc import Iterator

from rasterio.windows import Window

from pv_tf.geo.access import USABLE_CACHE_BYTES
from pv_tf.geo.sheets import Sheet


def most_rows(sheet: Sheet, limit: int) -> int:
    """Strips span the sheet: a row of blocks must fit GDAL's cache, or each block would decode them anew."""
    return min(limit, USABLE_CACHE_BYTES // sheet.row_bytes) if sheet.is_striped else limit


def cut(width: int, height: int, block_width: int, block_height: int) -> Iterator[Window]:
    """Windows that cover the area exactly once, row by row."""
    for row in range(0, height, block_height):
        for column in range(0, width, block_width):
            yield Window(column, row, min(block_width, width - column), min(block_height, height - row))


def grow(window: Window, margin: int) -> Window:
    return Window(
        window.col_off - margin, window.row_off - margin, window.width + 2 * margin, window.height + 2 * margin
    )


def moved(window: Window, across: int, down: int) -> Window:
    return Window(window.col_off + across, window.row_off + down, window.width, window.height)


def clip(window: Window, width: int, height: int) -> Window:
    """The part inside a raster of that size; it has no width or height if there is none."""
    left, top = max(window.col_off, 0), max(window.row_off, 0)
    right, bottom = min(window.col_off + window.width, width), min(window.row_off + window.height, height)
    return Window(left, top, max(right - left, 0), max(bottom - top, 0))


def slices_within(inner: Window, outer: Window) -> tuple[slice, slice]:
    top, left = inner.row_off - outer.row_off, inner.col_off - outer.col_off
    return slice(top, top + inner.height), slice(left, left + inner.width)


def bounds_of(window: Window) -> tuple[int, int, int, int]:
    return window.col_off, window.row_off, window.col_off + window.width, window.row_off + window.height
