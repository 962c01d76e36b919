"""What one flight shows and the other lacks. In the later flight that is new, and in the earlier removed."""

from dataclasses import dataclass

import numpy as np
import shapely

from pv_tf.analysis.changes.cutouts import Cutter, Frames
from pv_tf.analysis.changes.doubts import after_a_look, doubts, is_worth_a_look
from pv_tf.analysis.changes.evidence import evidence_in
from pv_tf.analysis.changes.looks import AROUND_METRES, Looks, looks_in
from pv_tf.analysis.changes.pairing import Paired, pair_up, shifted
from pv_tf.analysis.region import Region
from pv_tf.analysis.standing import StandingMap
from pv_tf.register.arrays import UNREVIEWED
from pv_tf.register.output_crs import carried
from pv_tf.register.plane import groups_of

SHIFT_SLACK = 0.5  # metres: outlines err too
RIM, RIM_PIXELS = 0.5, 1.5  # by which two outlines of one array differ
LEAST_GROWTH_M2, LEAST_GROWTH_SHARE = 5.0, 0.1
LEAST_COVERED_M2 = 1.0


@dataclass(frozen=True)
class Flight:
    """A map, with its ground and its paired arrays in metres on the plane of the later map."""

    standing: StandingMap
    covered: Region
    arrays: Paired


@dataclass(frozen=True)
class Surplus:
    """For each array of one flight."""

    is_judged: np.ndarray  # it lies on ground that both maps cover, or has a counterpart
    is_paired: np.ndarray
    shapes: np.ndarray  # the part of it that the other flight lacks, if any
    area: np.ndarray  # m² of that; else 0
    evidence: np.ndarray  # the other map's probability there
    doubt: np.ndarray  # why that part may be no change; else None
    without_imagery: int  # how many of the parts wanted a look at imagery that is not at hand


class Comparison:
    def __init__(self, earlier: StandingMap, later: StandingMap, max_shift: float) -> None:
        self._maps, self.max_shift = (earlier, later), max_shift
        self._covered = [Region(self._to_plane(each.coverage, each)) for each in self._maps]
        self.common = self._covered[0].common_with(self._covered[1])
        planes = [each.folder.description.plane for each in self._maps]
        gsd = max(np.median([plane.gsd(number) for number in range(len(plane.sheets))]) for plane in planes)
        self.rim = max(RIM, RIM_PIXELS * float(gsd))

    def flights(self) -> tuple[Flight, Flight]:
        shapes = [self._to_plane(each.arrays.shapes, each) for each in self._maps]
        arrays = pair_up(shapes[0], shapes[1], self.max_shift + SHIFT_SLACK)
        earlier, later = map(Flight, self._maps, self._covered, arrays)
        return earlier, later

    def surplus(self, ours: Flight, theirs: Flight, faint: float) -> Surplus:
        columns = ours.standing.arrays.columns
        covered = columns["area_m2"] * theirs.covered.shares_of(ours.arrays.shapes)
        is_paired = np.isin(ours.arrays.group, theirs.arrays.group)
        is_judged = is_paired | (covered >= LEAST_COVERED_M2)
        shapes, area = self._grown_parts(ours, theirs, is_paired)
        alone = is_judged & ~is_paired
        shapes[alone], area[alone] = ours.arrays.shapes[alone], covered[alone]

        rows = np.flatnonzero(area)
        counterparts = theirs.arrays.shapes[np.isin(theirs.arrays.group, ours.arrays.group)]
        near = np.unique(shapely.STRtree(counterparts).query(shapes[rows], "dwithin", self.max_shift + self.rim)[1])
        explained = self._with_rim(counterparts[near])
        other = theirs.standing
        found = evidence_in(other, self._to_map(shapes[rows], other), self._to_map(explained, other), self.max_shift)

        evidence, doubt = np.full(len(area), np.nan), np.full(len(area), None, object)
        evidence[rows] = found.probability
        confidence = np.where(columns.get("status", UNREVIEWED) == UNREVIEWED, columns["confidence"], 1)
        is_removal = ours.standing is self._maps[0]
        doubt[rows] = doubts(found, confidence[rows], is_paired[rows], is_removal, faint)

        is_open = is_worth_a_look(doubt[rows], confidence[rows], area[rows], is_removal)
        rows, is_at_edge = rows[is_open], found.unmapped[is_open] > 0
        looks = self._looks(shapes[rows], ours.standing, other)
        doubt[rows] = after_a_look(doubt[rows], looks, confidence[rows], is_at_edge)
        return Surplus(is_judged, is_paired, shapes, area, evidence, doubt, int((~looks.had_imagery).sum()))

    def _looks(self, shapes: np.ndarray, ours: StandingMap, theirs: StandingMap) -> Looks:
        frames = Frames.around(shapes, AROUND_METRES + self.max_shift)
        own, other = (Cutter(each, self._to_map(frames.outlines, each), frames.sizes) for each in (ours, theirs))
        return looks_in(frames, own, other, self.max_shift)

    def _grown_parts(self, ours: Flight, theirs: Flight, is_paired: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where a group has more area than in the other flight, and more than a fatter outline would give it."""
        own, other = ours.arrays, theirs.arrays
        count = len(own.shapes) + len(other.shapes)
        areas = ours.standing.arrays.columns["area_m2"]
        before = np.bincount(other.group, theirs.standing.arrays.columns["area_m2"], count)
        growth = np.bincount(own.group, areas, count) - before
        least = np.maximum(LEAST_GROWTH_M2, LEAST_GROWTH_SHARE * before)
        rows = np.flatnonzero(is_paired & (growth >= least)[own.group])

        known = np.flatnonzero(np.isin(other.group, own.group[rows]))
        laid_on = self._with_rim(shifted(other.shapes[known], other.shift[known]))
        rests = own.shapes[rows]
        covered, cover = shapely.STRtree(laid_on).query(rests, "intersects")
        for rest, pairs in groups_of(covered):
            rests[rest] = shapely.difference(rests[rest], shapely.union_all(laid_on[cover[pairs]]))
        parts, owners = shapely.get_parts(rests, return_index=True)
        solid = np.flatnonzero(~shapely.is_empty(shapely.buffer(parts, -self.rim)))
        solid = solid[np.argsort(shapely.area(parts[solid]), kind="stable")]
        shapes, weights = np.full(len(areas), None, object), np.zeros(len(areas))
        shapes[rows[owners[solid]]] = parts[solid]  # the largest comes last
        np.add.at(weights, rows[owners[solid]], shapely.area(parts[solid]))

        totals = np.bincount(own.group, weights, count)
        share = np.divide(growth, totals, out=np.zeros(count), where=totals >= least)
        area = np.minimum(weights * share[own.group], areas)
        grown = np.flatnonzero(area)
        area[grown] *= theirs.covered.shares_of(shapes[grown])
        return shapes, np.where(area >= LEAST_COVERED_M2, area, 0)

    def _with_rim(self, shapes: np.ndarray) -> np.ndarray:
        return shapely.buffer(shapes, self.rim, join_style="mitre", mitre_limit=1.5)

    def _to_plane(self, shapes: np.ndarray, owner: StandingMap) -> np.ndarray:
        later = self._maps[1]
        return later.to_metres(carried(shapes, owner.crs, later.crs))

    def _to_map(self, shapes: np.ndarray, owner: StandingMap) -> np.ndarray:
        later = self._maps[1]
        return carried(later.from_metres(shapes), later.crs, owner.crs)
