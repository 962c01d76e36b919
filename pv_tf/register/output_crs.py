"""The CRS in which a map's layers are written, and taking shapes into and out of it."""

from collections.abc import Sequence

import numpy as np
import pyproj

from pv_tf.core.errors import PvTfError, require
from pv_tf.geo.ground import WGS84, Grid, is_on_earth, shared_crs
from pv_tf.geo.layers import Layer
from pv_tf.geo.sheets import Sheet

MARGIN_DEGREES = 10  # agencies use a CRS well beyond the area that it was made for


def map_crs(sheets: Sequence[Sheet], chosen: str | None) -> str | None:
    """The chosen one as WKT, else that of the sheets."""
    own = shared_crs([sheet.grid for sheet in sheets])
    if not chosen:
        return own
    require(own, f"{sheets[0].name} has no CRS, so it cannot be mapped into --output_crs; leave that out")
    try:
        system = pyproj.CRS(chosen).to_2d()
    except pyproj.exceptions.CRSError:
        raise PvTfError(f"--output_crs={chosen} is not a known CRS; give one like EPSG:25832") from None
    crs = system.to_wkt()
    require(is_on_earth(crs), f"--output_crs={chosen} is no CRS for maps of the Earth; give one like EPSG:25832")
    for sheet in sheets:
        fits = is_served(sheet.grid, system)
        require(fits, f"--output_crs={chosen} is made for another part of the Earth than {sheet.name}; choose another")
    return crs


def is_served(grid: Grid, system: pyproj.CRS) -> bool:
    corner, area = np.zeros((1, 2)), system.area_of_use
    if not np.isfinite(grid.points_to_map(corner, system.to_wkt())).all():
        return False
    if area is None:
        return True
    lon, lat = grid.points_to_map(corner, WGS84)[0]
    span = (area.east - area.west) % 360 or 360  # the area may cross the date line
    is_along = (lon - area.west + MARGIN_DEGREES) % 360 <= span + 2 * MARGIN_DEGREES
    return bool(is_along and area.south - MARGIN_DEGREES <= lat <= area.north + MARGIN_DEGREES)


def carried(shapes: np.ndarray, source: str | None, target: str | None, near: np.ndarray | None = None) -> np.ndarray:
    """As `Layer.shapes_in` does it. Shapes without a CRS stay as they are."""
    if not source:
        return shapes
    return Layer("shapes", shapes, source, np.arange(len(shapes)), {}, None).shapes_in(target, near)
