"""Which building each array is on, and one installation per roof."""

import numpy as np
import shapely

from pv_tf.register.inputs import NamedShapes
from pv_tf.register.panels import QUANTITIES
from pv_tf.register.tables import Table

LEAST_SHARE_ON_ROOF = 0.2  # in an orthophoto, a roof leans away from its footprint


def match_buildings(arrays: np.ndarray, buildings: np.ndarray) -> np.ndarray:
    """For each array, the index of the building that it overlaps most, or -1."""
    array, building = shapely.STRtree(buildings).query(arrays, "intersects")
    shares = shapely.area(shapely.intersection(arrays[array], buildings[building])) / shapely.area(arrays[array])
    order = np.argsort(-shares, kind="stable")
    best = order[np.unique(array[order], return_index=True)[1]]
    best = best[np.bincount(array, shares, len(arrays))[array[best]] >= LEAST_SHARE_ON_ROOF]
    matches = np.full(len(arrays), -1)
    matches[array[best]] = building[best]
    return matches


def with_installations(panels: Table, buildings: NamedShapes) -> tuple[Table, Table]:
    """The panels with their building, and the installations. An array off any building is one by itself."""
    matches = match_buildings(panels.shapes, buildings.shapes)
    names = np.append(buildings.names, np.array([None]))[matches]
    keys = np.where(matches >= 0, matches, len(buildings.shapes) + np.arange(len(matches)))
    _, firsts, groups, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    members = np.split(panels.shapes[np.argsort(groups, kind="stable")], np.cumsum(counts))[:-1]
    columns = {
        "id": np.arange(1, len(firsts) + 1),
        "building_id": names[firsts],
        "on_building": matches[firsts] >= 0,
        "count": counts,
        **{key: np.bincount(groups, panels.columns[key]).astype(float).round(4) for key in QUANTITIES},
    }
    shapes = np.array([parts[0] if len(parts) == 1 else shapely.union_all(parts) for parts in members], object)
    linked = Table(panels.shapes, panels.columns | {"building_id": names, "installation_id": groups + 1})
    return linked, Table(shapes, columns)
