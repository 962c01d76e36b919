"""The levels of a WMTS layer in one tile matrix set."""

import math
import re
from dataclasses import replace

import shapely

from pv_tf.geo.ground import WGS84, map_units
from pv_tf.geo.services.levels import HALF_WORLD, WEB_MERCATOR, Level, crs_named, has_north_first
from pv_tf.geo.services.nodes import Node

SCREEN_PIXEL_METRES = 0.00028  # by which the standard turns a scale into a pixel size
WORLD_CORNERS = {WEB_MERCATOR: (-HALF_WORLD, HALF_WORLD), WGS84: (-180.0, 90.0)}
MOST_SCALE_ERROR = 0.07  # that of a scale for 96 dpi is 0.058


def levels_in(matrix_set: Node, link: Node, place: shapely.Point) -> list[Level]:
    """`link` is the layer's TileMatrixSetLink to that set."""
    matrices = {matrix.text("Identifier"): matrix for matrix in matrix_set.all("TileMatrix")}
    limits = {each.text("TileMatrix"): each for each in link.all("TileMatrixSetLimits/TileMatrixLimits")}
    offered = limits.keys() & matrices.keys() or matrices.keys()  # a layer has only the matrices that its limits name
    levels = []
    for (name, matrix), zoom in zip(matrices.items(), zooms_of(list(matrices)), strict=True):
        if name in offered:
            level = whole_matrix(matrix, matrix_set.text("SupportedCRS"), place)
            reach = reach_of(limits[name]) if name in limits else level.limits
            request = {"TileMatrixSet": matrix_set.text("Identifier"), "TileMatrix": name}
            levels.append(replace(level, limits=reach, zoom=zoom, request=request))
    return levels


def whole_matrix(matrix: Node, system: str, place: shapely.Point) -> Level:
    crs = str(crs_named(system))
    pixel = map_units(float(matrix.text("ScaleDenominator")) * SCREEN_PIXEL_METRES, crs)
    width, height, columns, rows = (
        int(matrix.text(name)) for name in ("TileWidth", "TileHeight", "MatrixWidth", "MatrixHeight")
    )
    left, top = map(float, matrix.text("TopLeftCorner").split()[:: -1 if has_north_first(system) else 1])
    if min(pixel, width, height) <= 0 or not math.isfinite(left + top + pixel):
        raise ValueError("a tile matrix has an impossible grid")
    stated = Level(
        crs=crs,
        corner=(left, top),
        pixel=(pixel, pixel),
        tile=(width, height),
        limits=(0, 0, columns, rows),
        request={},
    )
    # Some servers write the corner in the other order, which shows in a matrix that misses the ground.
    readings = [exact(level, columns) for level in (stated, replace(stated, corner=(top, left)))]
    return next((level for level in readings if level.has(level.tile_at(place))), readings[0])


def exact(level: Level, columns: int) -> Level:
    """A matrix that halves the world again and again has known pixels, whatever its scale says.

    They are counted from the far side of the earth, so a scale that is merely rounded would shift a map by a street.
    """
    corner = WORLD_CORNERS.get(level.crs)
    if not corner or columns.bit_count() != 1 or math.dist(corner, level.corner) > 1e-6 * corner[1]:
        return level
    pixel = -2 * corner[0] / (columns * level.tile[0])
    is_whole_world = abs(level.pixel[0] / pixel - 1) < MOST_SCALE_ERROR
    return replace(level, corner=corner, pixel=(pixel, pixel)) if is_whole_world else level


def reach_of(limits: Node) -> tuple[int, ...]:
    first = [int(limits.text(name)) for name in ("MinTileCol", "MinTileRow")]
    return *first, *(int(limits.text(name)) + 1 for name in ("MaxTileCol", "MaxTileRow"))


def zooms_of(identifiers: list[str]) -> list[int]:
    """The small number that ends each matrix's name, as in EPSG:3857:19; else their places in the list."""
    numbers = [int(match[1]) for name in identifiers if (match := re.search(r"(?<![\d.])(\d\d?)$", name))]
    return numbers if len(set(numbers)) == len(identifiers) else list(range(len(identifiers)))
