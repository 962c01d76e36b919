"""Any piece of a map's ground as pixels, across blocks and sheets: its probabilities, or its imagery."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.enums import Resampling
from rasterio.warp import reproject
from rasterio.windows import Window

from pv_tf.core.errors import require
from pv_tf.geo.blocks import moved, slices_within
from pv_tf.geo.ground import Grid
from pv_tf.imaging.pixels import NODATA
from pv_tf.register.store import BlockStore

MOST_PIXELS = 1 << 28
ANY_CRS = "EPSG:3857"  # GDAL warps only between known systems, and any one serves for both sides


@dataclass(frozen=True)
class View:
    """A grid of pixels to look through, in any CRS."""

    grid: Grid
    width: int
    height: int
    source: str | None = None  # the name of the only sheet to look at

    def __post_init__(self) -> None:
        size = f"{self.width:,} by {self.height:,} pixels"
        require(min(self.width, self.height) > 0, f"a view of {size} is empty; give left, bottom, right, top")
        require(self.width * self.height <= MOST_PIXELS, f"a view of {size} is too large; take it in parts")

    @classmethod
    def of_window(cls, grid: Grid, window: Window, source: str | None = None) -> "View":
        corner = Affine.translation(window.col_off, window.row_off)
        return cls(Grid(grid.transform * corner, grid.crs), window.width, window.height, source)

    def outline(self, crs: str | None) -> shapely.Polygon:
        box = shapely.box(0, 0, self.width, self.height)
        return self.grid.to_map(shapely.segmentize(box, max(self.width, self.height) / 8), crs)


def whole_bounds(shapes: np.ndarray) -> np.ndarray:
    """Left, top, right and bottom of the pixels that hold each. Rounding keeps noise from adding a row."""
    bounds = shapely.bounds(shapes).round(6)
    return np.concatenate([np.floor(bounds[..., :2]), np.ceil(bounds[..., 2:])], axis=-1).astype(int)


def window_around(shape: shapely.Geometry) -> Window:
    left, top, right, bottom = whole_bounds(shape).tolist()
    return Window(left, top, right - left, bottom - top)


def parts_in_view(store: BlockStore, view: View) -> Iterator[tuple[Window, Window]]:
    grid = store.sheet.grid
    if shift := grid.shift_to(view.grid):  # a hair's difference between the grids must not add a row
        return store.parts(Window(-shift[0], -shift[1], view.width, view.height))
    seen = grid.to_pixels(view.outline(grid.crs), grid.crs)
    return store.parts(window_around(seen))


def place_in_view(grid: Grid, part: Window, view: View) -> tuple[slice, slice] | None:
    """The view's rows and columns that are this part of a sheet, if the two share their pixels."""
    shift = grid.shift_to(view.grid)
    return shift and slices_within(moved(part, *shift), Window(0, 0, view.width, view.height))


def onto_view(planes: np.ndarray, grid: Grid, part: Window, view: View, method: Resampling) -> np.ndarray:
    """Planes of a part of a sheet, [count, rows, columns], on the view's grid. NODATA marks what has no value."""
    result = np.full((len(planes), view.height, view.width), NODATA, np.uint8)
    if place := place_in_view(grid, part, view):
        result[:, place[0], place[1]] = planes
        return result
    reproject(
        planes,
        result,
        src_transform=View.of_window(grid, part).grid.transform,
        src_crs=grid.crs or ANY_CRS,
        dst_transform=view.grid.transform,
        dst_crs=view.grid.crs or grid.crs or ANY_CRS,
        src_nodata=NODATA,
        dst_nodata=NODATA,
        resampling=method,
    )
    return result


def levels_in(stores: Sequence[BlockStore], view: View) -> np.ndarray:
    """Quantised probabilities, from the nearest pixel. Where sheets overlap the highest counts, as in the arrays."""
    highest = np.zeros((view.height, view.width), np.uint8)
    for store in stores:
        for block, part in parts_in_view(store, view):
            levels = onto_view(store.read(block, part)[None], store.sheet.grid, part, view, Resampling.nearest)[0]
            np.maximum(highest, levels + np.uint8(1), out=highest)  # NODATA wraps round to the lowest
    return highest - np.uint8(1)


def picture_in(
    sources: Sequence[tuple[BlockStore, Callable[[Window], tuple[np.ndarray, np.ndarray]]]], view: View
) -> np.ndarray:
    """RGBA. Each store comes with a function that gives a window's RGB pixels and their validity.

    White comes out as 254, since 255 marks nodata while the pixels are moved.
    """
    picture = np.zeros((view.height, view.width, 4), np.uint8)
    for store, read in sources:
        for _, part in parts_in_view(store, view):
            pixels, valid = read(part)
            pixels = cv2.threshold(pixels, NODATA - 1, 0, cv2.THRESH_TRUNC)[1]
            if place := place_in_view(store.sheet.grid, part, view):
                cv2.copyTo(cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA), valid.view(np.uint8), picture[place])
                continue
            planes = np.array(cv2.split(pixels)) | (~valid * np.uint8(NODATA))
            planes = onto_view(planes, store.sheet.grid, part, view, Resampling.bilinear)
            seen = (planes[0] != NODATA) * np.uint8(255)
            cv2.copyTo(cv2.merge([*planes, seen]), seen, picture)
    return picture
