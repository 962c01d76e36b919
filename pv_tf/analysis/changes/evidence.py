"""What a map's probabilities say about ground where it has no array."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.windows import Window

from pv_tf.analysis.standing import StandingMap
from pv_tf.core.concurrency import cores, map_ahead
from pv_tf.geo.access import gdal_environment
from pv_tf.geo.blocks import grow, slices_within
from pv_tf.geo.ground import Grid
from pv_tf.imaging.pixels import LEVELS, NODATA
from pv_tf.register.detection import burnt
from pv_tf.register.plane import groups_of_rows
from pv_tf.register.views import View, levels_in, window_around

CELL_PIXELS = 1024  # shapes this near each other are read together
LONGEST_SIDE = 512  # a larger shape is judged on coarser pixels
SAMPLED_BLOCKS = 5


@dataclass(frozen=True)
class Evidence:
    """For each shape, over all the places to which it may have shifted."""

    probability: np.ndarray  # the highest mean, above what the map gives to bare ground
    unmapped: np.ndarray  # the largest share of it that the map lacks


def evidence_in(standing: StandingMap, shapes: np.ndarray, explained: np.ndarray, longest: float) -> Evidence:
    """Shapes are in the map's CRS. `explained` ground counts as bare, and so does what the review has rejected."""
    plane, decisions = standing.folder.description.plane, standing.decisions
    bare = shapely.STRtree(np.append(explained, decisions.shapes[~decisions.is_pv]))
    homes = plane.footprints.nearest(shapely.centroid(shapes))
    bounds = shapely.bounds(plane.to_pixels(shapes, homes))
    steps = np.ceil((bounds[:, 2:] - bounds[:, :2]).max(axis=1) / LONGEST_SIDE)
    cells = np.column_stack([homes, steps, bounds[:, :2] // CELL_PIXELS])
    found = np.zeros((len(shapes), 2))

    def read(rows: np.ndarray) -> tuple[list[np.ndarray], Window, np.ndarray, int]:
        home, step = homes[rows[0]], steps[rows[0]]
        own = plane.sheets[home].grid
        grid, margin = Grid(own.transform * Affine.scale(step), own.crs), round(longest / plane.gsd(home) / step)
        in_pixels = grid.to_pixels(shapes[rows], plane.crs)
        window = grow(window_around(shapely.box(*shapely.total_bounds(in_pixels))), margin)
        with gdal_environment():
            return planes_in(standing, grid, window, bare), window, in_pixels, margin

    by_cell = groups_of_rows(cells)
    for rows, (planes, window, in_pixels, margin) in zip(by_cell, map_ahead(read, by_cell, cores()), strict=True):
        found[rows] = [highest_means(planes, window, shape, margin) for shape in in_pixels]
    with gdal_environment():
        floor = bare_level(standing) if len(shapes) else 0
    return Evidence((found[:, 0] - floor).clip(0) / LEVELS, found[:, 1])


def planes_in(standing: StandingMap, grid: Grid, window: Window, bare: shapely.STRtree) -> list[np.ndarray]:
    """The quantised probabilities, and where the map has none."""
    description, view = standing.folder.description, View.of_window(grid, window)
    ground = view.outline(standing.crs)
    stores = [description.sheets[number].store for number in description.plane.footprints.query(ground)]
    levels = levels_in(stores, view)
    unmapped = levels == NODATA
    levels[unmapped] = 0
    burnt(grid.to_pixels(bare.geometries[bare.query(ground)], standing.crs), window, levels, 0)
    return [levels, unmapped.view(np.uint8)]


def highest_means(planes: list[np.ndarray], window: Window, shape: shapely.Geometry, margin: int) -> list[float]:
    """Each plane's mean under the shape, wherever within `margin` pixels that is highest."""
    own = window_around(shape)
    parts = [plane[slices_within(grow(own, margin), window)] for plane in planes]
    if not any(part.any() for part in parts):
        return [0.0] * len(parts)
    rows, columns = np.ogrid[: own.height, : own.width]
    shapely.prepare(shape)
    inside = shapely.intersects_xy(shape, columns + own.col_off + 0.5, rows + own.row_off + 0.5)
    mask = (inside if inside.any() else ~inside).view(np.uint8)  # a shape may be narrower than a pixel
    area = cv2.countNonZero(mask)
    return [highest_sum(part, mask) / area if part.any() else 0.0 for part in parts]


def highest_sum(plane: np.ndarray, mask: np.ndarray) -> float:
    sums = cv2.matchTemplate(plane, mask, cv2.TM_CCORR)
    return cv2.minMaxLoc(sums, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, sums.shape[::-1]))[1]


def bare_level(standing: StandingMap) -> float:
    """Some networks give no ground a probability of 0. Theirs is the lowest median among a few blocks."""
    sheets = standing.folder.description.sheets
    blocks = [(mapped.store, window) for mapped in sheets for window in mapped.store.windows()]
    sample = blocks[:: math.ceil(len(blocks) / SAMPLED_BLOCKS)]
    level = min(float(np.median(store.read(window)[::4, ::4])) for store, window in sample)
    return level if level < standing.folder.description.outlining.threshold * LEVELS / 4 else 0
