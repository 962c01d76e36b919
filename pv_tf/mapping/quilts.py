"""Small sheets that abut go through the network as one image.

By itself, a sheet of 256 px and its halo need four windows, where its share of a large sheet needs about one.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from rasterio.windows import Window, union

from pv_tf.geo.blocks import bounds_of, moved
from pv_tf.geo.reader import SheetReader
from pv_tf.geo.sheets import Sheet

LONGEST_PATCH = 640  # a larger sheet wastes few windows


@dataclass(frozen=True, eq=False)
class Quilt:
    """Sheets on one grid of pixels that fill a rectangle exactly, row by row."""

    sheets: tuple[Sheet, ...]
    places: Mapping[str, Window]  # by path
    neighbours: tuple[Sheet, ...]

    @classmethod
    def of(cls, patches: Sequence[tuple[Window, Sheet]], neighbours: Mapping[str, Sequence[Sheet]]) -> "Quilt":
        first = patches[0][0]
        places = {sheet.path: moved(window, -first.col_off, -first.row_off) for window, sheet in patches}
        around = {other.path: other for path in places for other in neighbours[path] if other.path not in places}
        return cls(tuple(sheet for _, sheet in patches), places, tuple(around.values()))

    @property
    def whole(self) -> Sheet:
        """The rectangle's grid and size. It is no file that could be read."""
        window = union(*self.places.values())
        return dataclasses.replace(self.sheets[0], width=window.width, height=window.height)

    def read(self, reader: SheetReader) -> tuple[np.ndarray, np.ndarray]:
        whole = self.whole
        valid = np.empty((whole.height, whole.width), bool)
        pixels = np.empty((*valid.shape, whole.band_count), np.uint8)
        for sheet in self.sheets:
            place = self.places[sheet.path].toslices()
            pixels[place], valid[place] = reader.read(sheet, Window(0, 0, sheet.width, sheet.height))
        return pixels, valid


def quilts_among(cells: Iterable[Sequence[Sheet]], neighbours: Mapping[str, Sequence[Sheet]]) -> dict[str, Quilt]:
    """By the path of each sheet that is in one. Only sheets of one cell are joined."""
    found = chain.from_iterable(rectangles(placed(cell)) for cell in cells)
    quilts = [Quilt.of(patches, neighbours) for patches in found if len(patches) > 1]
    return {path: quilt for quilt in quilts for path in quilt.places}


def placed(sheets: Sequence[Sheet]) -> list[tuple[Window, Sheet]]:
    """Those that share the first one's pixels, and where they lie on its grid."""
    shifts = (sheet.grid.shift_to(sheets[0].grid) for sheet in sheets)
    return [
        (Window(*shift, sheet.width, sheet.height), sheet) for sheet, shift in zip(sheets, shifts, strict=True) if shift
    ]


def rectangles[Item](patches: Sequence[tuple[Window, Item]]) -> list[list[tuple[Window, Item]]]:
    """Patches side by side make a row, and rows of one width make a rectangle. Each patch is in exactly one."""
    rows = joined([(patch[0], [patch]) for patch in patches], axis=0)
    return [items for _, items in joined(rows, axis=1)]


def joined[Item](parts: Sequence[tuple[Window, list[Item]]], axis: int) -> list[tuple[Window, list[Item]]]:
    """Parts that share a whole side become one: across for axis 0, and down for 1."""
    result: list[tuple[Window, list[Item]]] = []
    ending_at: dict[tuple[int, ...], int] = {}  # by its far side, a run's place in the result
    for window, items in sorted(parts, key=lambda part: bounds_of(part[0])[axis]):
        bounds = bounds_of(window)
        span = bounds[1 - axis], bounds[3 - axis]
        place = ending_at.pop((bounds[axis], *span), None)
        if place is None:
            place = len(result)
            result.append((window, items))
        else:
            result[place] = union(result[place][0], window), result[place][1] + items
        ending_at[bounds[axis + 2], *span] = place
    return result
