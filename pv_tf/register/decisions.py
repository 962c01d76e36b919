"""Applying a user's decisions to a map's arrays. Decisions are about ground, so lengths here are in metres."""

import dataclasses
import logging
from dataclasses import dataclass

import numpy as np
import shapely

from pv_tf.metrics.polygons import dissolved
from pv_tf.register.arrays import CONFIRMED, DRAWN, Arrays, areas_on
from pv_tf.register.masks import Amendment
from pv_tf.register.plane import Plane, groups_of
from pv_tf.register.tracing import NO_SHAPES

CRUMB_M2, CRUMB_WIDTH = 0.01, 0.05  # what rounding and reprojection leave between outlines that were the same
# Another threshold or model moves an outline by up to RIM. What is left of an array must reach beyond that.
RIM, RIM_PIXELS, SOLID_M2 = 1.0, 2.5, 1.0
NICK = 0.2  # an array that loses a smaller share was only grazed
LONGEST_EDGE = 100
log = logging.getLogger("pv_tf")


@dataclass(frozen=True)
class Decisions:
    """Rows in the order in which they apply, with shapes on the map."""

    ids: np.ndarray
    shapes: np.ndarray
    is_pv: np.ndarray
    sheet: np.ndarray  # which image of a stack a row is about; else 0


@dataclass(frozen=True)
class Reviewed:
    arrays: Arrays  # what stands
    amendments: list[Amendment]  # what that changes in the masks
    counts: dict[str, int]


def apply_decisions(arrays: Arrays, decisions: Decisions, plane: Plane, min_area: float) -> Reviewed:
    """Decided ground is taken from the model's arrays, and what was accepted is added exactly as it was outlined."""
    if not len(decisions.ids):
        return Reviewed(arrays, [], {})
    decided = plane.to_metres(decisions.shapes, decisions.sheet)
    outlines = plane.to_metres(plane.to_map(arrays.outline, arrays.sheet), arrays.sheet)
    array, row, shared = overlaps(outlines, decided)
    touched, gone = np.unique(array), array[shapely.area(outlines[array]) - shared < CRUMB_M2]

    parents, parts = [np.empty(0, int)], [NO_SHAPES]
    is_cut = ~np.isin(array, gone)
    for number, pairs in groups_of(array[is_cut]):
        rim = max(RIM, RIM_PIXELS * plane.gsd(arrays.sheet[number]))
        parts.append(remains_of(outlines[number], shapely.union_all(decided[row[is_cut][pairs]]), rim))
        parents.append(np.full(len(parts[-1]), number))
    remains = with_shapes(arrays[np.concatenate(parents)], np.concatenate(parts), plane)
    remains = remains[~(remains.area < min_area)]

    accepted = accepted_arrays(accepted_ground(decided, decisions.is_pv), arrays, outlines, plane)
    added, erased = remains + accepted, arrays[touched]
    cleared = plane.from_metres(shapely.segmentize(decided, LONGEST_EDGE), decisions.sheet)
    amendments = [
        Amendment(0, cleared, decisions.sheet),
        Amendment(0, plane.to_map(erased.traced, erased.sheet), erased.sheet),
        Amendment(1, plane.to_map(added.outline, added.sheet), added.sheet),
    ]
    standing = plane.to_metres(amendments[-1].shapes, added.sheet)
    counts = {
        "decisions": len(decisions.ids),
        CONFIRMED: int(np.count_nonzero(accepted.status == CONFIRMED)),
        DRAWN: int(np.count_nonzero(accepted.status == DRAWN)),
        "rejected": len(touched) - len(np.unique(overlaps(outlines[touched], standing)[0])),
    }
    return Reviewed(arrays[np.setdiff1d(np.arange(len(arrays)), touched)] + added, amendments, counts)


def undecided(arrays: Arrays, decisions: Decisions, plane: Plane) -> Arrays:
    """Those that no decision does more than graze."""
    outlines = plane.to_metres(plane.to_map(arrays.outline, arrays.sheet), arrays.sheet)
    return arrays[share_under(outlines, plane.to_metres(decisions.shapes, decisions.sheet)) < NICK]


def overlaps(these: np.ndarray, those: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs that share more than a crumb, or half of a shape that is no larger, and the area that they share."""
    this, that = shapely.STRtree(those).query(these, "intersects")
    shared = shapely.area(shapely.intersection(these[this], those[that]))
    real = shared > np.minimum(CRUMB_M2, shapely.area(these[this]) / 2)
    return this[real], that[real], shared[real]


def touching(shapes: np.ndarray, few: np.ndarray) -> np.ndarray:
    """Whether each shape touches any of the few. No index of the many is needed, since they change."""
    rows = shapely.STRtree(few).query(shapes, "intersects")[0]
    return np.bincount(rows, minlength=len(shapes)) > 0


def share_under(shapes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of each shape that the others cover, counted as often as they overlap."""
    rows, _, shared = overlaps(shapes, others[touching(others, shapes)])
    return np.bincount(rows, shared, len(shapes)) / shapely.area(shapes)


def remains_of(outline: shapely.Geometry, decided: shapely.Geometry, rim: float) -> np.ndarray:
    """The parts of an array outside the decided ground, without those that only fringe it."""
    rest = shapely.difference(outline, decided)
    solid = shapely.difference(rest, shapely.buffer(decided, rim, join_style="mitre"))
    if rest.area > (1 - NICK) * outline.area and solid.area < SOLID_M2:
        return polygons_in(rest)
    solid_parts = polygons_in(solid)
    reach = shapely.buffer(solid_parts[shapely.area(solid_parts) >= SOLID_M2], 1.5 * rim, join_style="mitre")
    return polygons_in(shapely.intersection(rest, shapely.union_all(reach)))


def polygons_in(shape: shapely.Geometry) -> np.ndarray:
    """Without crumbs."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return parts[~shapely.is_empty(shapely.buffer(parts, -CRUMB_WIDTH / 2))]


def accepted_ground(decided: np.ndarray, is_pv: np.ndarray) -> np.ndarray:
    """Each `pv` row less the `not_pv` rows after it. What touches is one array."""
    accepting, rejecting = np.flatnonzero(is_pv), np.flatnonzero(~is_pv)
    this, that, _ = overlaps(decided[accepting], decided[rejecting])
    later = rejecting[that] > accepting[this]
    this, that = this[later], that[later]
    parts = [shapely.get_parts(np.delete(decided[accepting], this))]
    for number, pairs in groups_of(this):
        rejected = shapely.union_all(decided[rejecting[that[pairs]]])
        parts.append(polygons_in(shapely.difference(decided[accepting[number]], rejected)))
    polygons = np.concatenate(parts)
    polygons = dissolved(polygons[shapely.area(polygons) > 0])
    return polygons[shapely.area(polygons) > 0]


def accepted_arrays(shapes: np.ndarray, arrays: Arrays, outlines: np.ndarray, plane: Plane) -> Arrays:
    """An accepted shape confirms the model if that found half of it. One off the mapped ground is left out."""
    in_stack = plane.numbers_in_stack(shapes)
    shape, sheet = plane.sheets_under(plane.from_metres(shapes, in_stack), in_stack)
    homes, confidence = np.full(len(shapes), -1), np.full(len(shapes), np.nan)
    on_sheet = shapely.intersection(plane.from_metres(shapes, in_stack)[shape], plane.grounds[sheet])
    largest_last = np.argsort(shapely.area(on_sheet), kind="stable")
    largest_last = largest_last[shapely.area(on_sheet)[largest_last] > 0]
    homes[shape[largest_last]] = sheet[largest_last]

    shape, array, shared = overlaps(shapes, outlines)
    is_confirmed = np.bincount(shape, shared, len(shapes)) >= shapely.area(shapes) / 2
    largest_last = np.argsort(shared, kind="stable")
    largest_last = largest_last[is_confirmed[shape[largest_last]]]
    homes[shape[largest_last]] = arrays.sheet[array[largest_last]]
    confidence[shape[largest_last]] = arrays.confidence[array[largest_last]]

    status, here = np.where(is_confirmed, CONFIRMED, DRAWN).astype(object), homes >= 0
    if not here.all():
        log.warning(f"{np.count_nonzero(~here):,} accepted array(s) lie outside the imagery, and are not counted.")
    blank = Arrays(homes, shapes, shapes, shapely.area(shapes), confidence, status)
    return with_shapes(blank[here], shapes[here], plane)


def with_shapes(arrays: Arrays, shapes: np.ndarray, plane: Plane) -> Arrays:
    """The arrays with these outlines, which are in metres, and with their areas."""
    outlines = plane.to_pixels(plane.from_metres(shapes, arrays.sheet), arrays.sheet)
    return dataclasses.replace(arrays, traced=outlines, outline=outlines, area=areas_on(plane, outlines, arrays.sheet))
