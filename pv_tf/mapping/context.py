"""Reading a block with the ground around it, from its own sheet and from its neighbours."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np
from rasterio.windows import Window

from pv_tf.core.errors import UnreadableInputError
from pv_tf.geo.blocks import bounds_of, clip, grow, moved, slices_within
from pv_tf.geo.reader import SheetReader
from pv_tf.geo.sheets import Sheet
from pv_tf.imaging.pixels import mirrored


def read_onto(reader: SheetReader, other: Sheet, sheet: Sheet, window: Window) -> tuple[np.ndarray, np.ndarray] | None:
    """The pixels and validity of `other` on a window of `sheet`'s grid; None if it has nothing there."""
    left, top, right, bottom = bounds_of(window)
    corners = np.array([[left, top], [right, top], [left, bottom], [right, bottom]], float)
    corners = other.grid.points_to_pixels(sheet.grid.points_to_map(corners, sheet.grid.crs), sheet.grid.crs)
    low, high = np.floor(corners.min(axis=0) + 0.01), np.ceil(corners.max(axis=0) - 0.01)
    part = clip(Window(*map(int, low), *map(int, high - low)), other.width, other.height)
    if not part.width or not part.height:
        return None
    pixels, valid = reader.read(other, part)
    # Over one block, any change of CRS is affine to well within a pixel.
    across, down = (corners[1] - corners[0]) / window.width, (corners[2] - corners[0]) / window.height
    matrix = np.column_stack([across, down, corners[0] + (across + down) / 2 - 0.5 - (part.col_off, part.row_off)])

    def warp(plane: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(
            plane, matrix, (window.width, window.height), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        )

    return np.dstack([warp(pixels[..., band : band + 4]) for band in range(0, pixels.shape[2], 4)]), warp(
        valid.view(np.uint8)
    ) > 0


def read_with_context(
    reader: SheetReader, sheet: Sheet, neighbours: Sequence[Sheet], block: Window, halo: int
) -> tuple[np.ndarray, np.ndarray, Window]:
    """Pixels, the sheet's own validity, and their window. It has a halo on each side where there is imagery."""
    own = clip(grow(block, halo), sheet.width, sheet.height)
    return with_context(reader, sheet, neighbours, block, halo, *reader.read(sheet, own))


def with_context(
    reader: SheetReader,
    sheet: Sheet,
    neighbours: Sequence[Sheet],
    block: Window,
    halo: int,
    pixels: np.ndarray,
    valid: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, Window]:
    """The same, given what the sheet itself has of the block and its halo."""
    whole = grow(block, halo)
    own = clip(whole, sheet.width, sheet.height)
    if own == whole or not neighbours:
        return pixels, valid, own
    (left, top, right, bottom), inner = bounds_of(whole), bounds_of(own)
    strips = (
        Window(left, top, inner[0] - left, whole.height),
        Window(left, top, whole.width, inner[1] - top),
        Window(inner[2], top, right - inner[2], whole.height),
        Window(left, inner[3], whole.width, bottom - inner[3]),
    )
    margins = (inner[1] - top, bottom - inner[3], inner[0] - left, right - inner[2])
    pixels, valid = mirrored(pixels, *margins), cv2.copyMakeBorder(valid.view(np.uint8), *margins, cv2.BORDER_CONSTANT)
    filled = [0] * len(strips)
    for other in neighbours:
        for side, place, (lent, is_lent) in borrow(reader, other, sheet, strips):
            count = int(np.count_nonzero(is_lent))
            np.copyto(pixels[slices_within(place, whole)], lent, where=count == is_lent.size or is_lent[..., None])
            filled[side] += count
    # A side is kept if more than a corner of it was filled.
    kept = [
        far if count > halo * halo else near for count, near, far in zip(filled, inner, bounds_of(whole), strict=True)
    ]
    window = Window(kept[0], kept[1], kept[2] - kept[0], kept[3] - kept[1])
    return pixels[slices_within(window, whole)], valid.view(bool)[slices_within(window, whole)], window


def borrow(
    reader: SheetReader, other: Sheet, sheet: Sheet, strips: Sequence[Window]
) -> Iterator[tuple[int, Window, tuple[np.ndarray, np.ndarray]]]:
    """What `other` has of each strip of `sheet`'s grid: the strip's number, the place, and pixels with validity."""
    shift = sheet.grid.shift_to(other.grid)
    for number, strip in enumerate(strips):
        if not strip.width or not strip.height:
            continue
        with suppress(UnreadableInputError):  # reported when that sheet itself is mapped
            if shift is None:
                if found := read_onto(reader, other, sheet, strip):
                    yield number, strip, found
            elif (part := clip(moved(strip, *shift), other.width, other.height)).width and part.height:
                yield number, moved(part, -shift[0], -shift[1]), reader.read(other, part)
