"""The register itself: one measured, numbered row per array."""

from collections.abc import Sequence

import numpy as np
import shapely

from pv_tf.geo.ground import WGS84
from pv_tf.geo.layers import repair
from pv_tf.geo.sheets import Sheet
from pv_tf.register.inputs import RegisterInputs
from pv_tf.register.pieces import Pieces
from pv_tf.register.tables import Table
from pv_tf.register.tidying import tidy

QUANTITIES = ("area_m2", "kwp", "kwp_low", "kwp_high", "kwh_per_year")


def square_metres(shapes: np.ndarray, sheet: Sheet) -> np.ndarray:
    """The ground area of shapes in a sheet's pixels; NaN if the pixel size is unknown."""
    areas = shapely.area(shapes)
    if sheet.grid.crs is None:
        return areas * (sheet.mean_gsd or np.nan) ** 2
    present = areas > 0
    if present.any():
        areas[present] *= sheet.grid.pixel_metres(shapely.get_coordinates(shapely.centroid(shapes[present])))[2]
    return areas


def measure_sheet(pieces: Pieces, sheet: Sheet, name: str, inputs: RegisterInputs) -> Table:
    """Area is the mask's own, whatever tidying does to the outline."""
    areas, bounds = square_metres(pieces.shapes, sheet), shapely.bounds(pieces.shapes)
    order = np.lexsort((bounds[:, 0], bounds[:, 1]))
    order = order[~(areas[order] < inputs.options.min_area)]
    outlines, areas = tidy(pieces.shapes[order]), areas[order]
    points = shapely.get_coordinates(shapely.point_on_surface(outlines))
    lon, lat = (sheet.grid.points_to_map(points, WGS84) if sheet.grid.crs else points * np.nan).T
    capacity = {key: areas * factor for key, factor in inputs.options.kwp_per_ground_m2().items()}
    columns = {
        "area_m2": areas.round(3),
        **{key: values.round(4) for key, values in capacity.items()},
        "kwh_per_year": (capacity["kwp"] * (inputs.energy.kwh_per_kwp if inputs.energy else np.nan)).round(1),
        "confidence": pieces.confidence[order].round(3),
        "lon": lon.round(7),
        "lat": lat.round(7),
        "source": np.full(len(order), name, object),
    }
    return Table(largest_parts(repair(sheet.grid.to_map(outlines, inputs.crs))), columns)


def largest_parts(shapes: np.ndarray) -> np.ndarray:
    """Rounding in a reprojection can split a sliver off an outline."""
    for index in np.flatnonzero(shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOLYGON):
        shapes[index] = max(shapes[index].geoms, key=lambda part: part.area)
    return shapes


def numbered(tables: Sequence[Table]) -> Table:
    shapes = np.concatenate([table.shapes for table in tables])
    columns = {key: np.concatenate([table.columns[key] for table in tables]) for key in tables[0].columns}
    return Table(shapes, {"id": np.arange(1, len(shapes) + 1)} | columns)
