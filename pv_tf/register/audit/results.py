"""What the done squares of an audit say about a map: for the whole job, and for each zone."""

import dataclasses
import logging
from typing import Any

import numpy as np
import shapely

from pv_tf.core.files import value_hash
from pv_tf.register.audit.estimate import Draw, Estimate, estimate
from pv_tf.register.audit.grid import clipped
from pv_tf.register.description import MapDescription
from pv_tf.register.inputs import NamedShapes
from pv_tf.register.plane import Plane, groups_of
from pv_tf.register.review import Review
from pv_tf.register.review_file import AUDIT_FRAME
from pv_tf.register.tables import Columns, Table
from pv_tf.register.zones import arrays_in_zones

SAME_GROUND = 0.002  # the share by which the covered area may differ, as it does when sheets are cut anew
FEWEST_IN_ZONE = 10
NO_ROWS = np.empty(0, int)
log = logging.getLogger("pv_tf")


def outlined_by(description: MapDescription) -> str:
    """Changes when the unreviewed arrays may."""
    rule = dataclasses.asdict(description.outlining)
    return value_hash([description.facts["model"]["sha256"], rule, description.options.min_area])


def squares_of_this_ground(squares: Table, plane: Plane, covered_km2: float) -> Table:
    """A draw says nothing about a map of other ground, so its squares are passed over."""
    is_same = np.abs(squares.columns["covered_km2"] - covered_km2) <= SAME_GROUND * covered_km2
    on_map = np.isin(np.arange(len(is_same)), plane.footprints.query(squares.shapes, "intersects")[0])
    draws = squares.columns["draw"]
    others = [draw for draw, rows in groups_of(draws) if not is_same[rows].all() or on_map[rows].mean() < 0.9]
    if others:
        log.warning(f"Draw {', '.join(map(str, others))} of the audit was made on other ground, and does not count.")
    return squares[~np.isin(draws, others)]


class AuditEstimate:
    """In a done square, the arrays that stand are the truth.

    `squares` must have been read before the decisions behind `panels`, or one may be done and lack its corrections.
    """

    def __init__(
        self, review: Review, squares: Table, panels: Table, description: MapDescription, covered_km2: float
    ) -> None:
        self.review, self.panels, self.description = review, panels, description
        self.drawn = squares_of_this_ground(squares, description.plane, covered_km2)
        self.done = usable_squares(self.drawn)
        self.array, self.square, self.areas = clipped(panels.shapes, self.done.shapes, description.crs)
        self.kwp_per_m2 = description.options.kwp_per_ground_m2()["kwp"]

    def summary(self) -> dict[str, Any] | None:
        columns = self.done.columns
        if not len(self.done.shapes):
            return None
        totals = {draw: columns["total_m2"][rows[0]] for draw, rows in groups_of(columns["draw"])}
        result = self._estimate(totals, columns["mapped_m2"], self._sums(self.square, self.areas))
        unsettled = self._unsettled()
        if unsettled:
            log.warning(f"The model or its options changed since the draw; look at {unsettled} done square(s) again.")
        return {
            "area_m2": round(result.area, 1),
            "area_m2_interval": [round(result.low, 1), round(result.high, 1)],
            "kwp": round(result.area * self.kwp_per_m2, 2),
            "kwp_interval": [round(limit * self.kwp_per_m2, 2) for limit in (result.low, result.high)],
            "cells": result.cells,
            "cells_drawn": len(self.drawn.shapes),
            "cells_to_halve": result.cells_to_halve,
            "cells_to_check": unsettled,
        }

    def zone_columns(self, zones: NamedShapes) -> Columns:
        """As in the other columns, an array counts in the zone that holds its middle."""
        counts = np.bincount(arrays_in_zones(self.done.shapes, zones.shapes)[0], minlength=len(zones.shapes))
        limits = np.full((len(zones.shapes), 3), np.nan)
        enough = np.flatnonzero(counts >= FEWEST_IN_ZONE)
        frame = self._frame()
        if frame and len(enough):
            frozen = rows_by_zone(frame.shapes, zones.shapes[enough])
            true = rows_by_zone(self.panels.shapes[self.array], zones.shapes[enough])
            for number, zone in enumerate(enough):
                result = self._zone_estimate(frame[frozen.get(number, NO_ROWS)], true.get(number, NO_ROWS))
                limits[zone] = result.area, result.low, result.high
        columns = {"audited_cells": counts}
        for quantity, factor in (("area_m2", 1), ("kwp", self.kwp_per_m2)):
            for ending, values in zip(("", "_low", "_high"), limits.T, strict=True):
                columns[f"audited_{quantity}{ending}"] = (values * factor).round(2)
        return columns

    def _zone_estimate(self, frame: Table, pieces: np.ndarray) -> Estimate:
        totals = {draw: frozen_total(frame, draw) for draw in np.unique(self.done.columns["draw"])}
        in_done = np.isin(frame.columns["square"], self.done.columns["square"])
        rows = np.searchsorted(self.done.columns["square"], frame.columns["square"][in_done])
        mapped = self._sums(rows, frame.columns["mapped_m2"][in_done])
        return self._estimate(totals, mapped, self._sums(self.square[pieces], self.areas[pieces]))

    def _frame(self) -> Table | None:
        """The map as each draw saw it, if all of that is still there."""
        frame, columns = self.review.table(AUDIT_FRAME), self.done.columns
        if all(frame.columns[name].dtype != object for name in ("draw", "square", "mapped_m2")):
            frame = frame[np.isin(frame.columns["draw"], columns["draw"])]
            totals = (
                (frozen_total(frame, draw), columns["total_m2"][rows[0]]) for draw, rows in groups_of(columns["draw"])
            )
            if all(np.isclose(kept, total) for kept, total in totals):
                return frame
        log.warning(f"{self.review.path} has lost rows of its layer {AUDIT_FRAME}, so zones get no audited totals.")
        return None

    def _sums(self, squares: np.ndarray, areas: np.ndarray) -> np.ndarray:
        return np.bincount(squares, areas, len(self.done.shapes))

    def _estimate(self, totals: dict[int, float], mapped: np.ndarray, true: np.ndarray) -> Estimate:
        cells, out_of, chance = (self.done.columns[name] for name in ("cells", "out_of", "chance"))
        return estimate(
            [
                Draw(int(cells[rows[0]]), int(out_of[rows[0]]), totals[draw], chance[rows], mapped[rows], true[rows])
                for draw, rows in groups_of(self.done.columns["draw"])
            ]
        )

    def _unsettled(self) -> int:
        """Done squares whose truth was partly left to a model or options that have since changed."""
        squares = self.done.shapes[self.done.columns["outlined_by"] != outlined_by(self.description)]
        if not len(squares):
            return 0
        decided = shapely.STRtree(self.review.decisions().shapes)
        rests = [square.difference(shapely.union_all(decided.geometries[decided.query(square)])) for square in squares]
        return int(np.count_nonzero(shapely.area(rests) > 0.001 * shapely.area(squares)))


def usable_squares(drawn: Table) -> Table:
    """A draw stands on those before it, so it counts only if each of them has two done squares."""
    columns, rows_in_use = drawn.columns, [NO_ROWS]
    for draw, rows in groups_of(columns["draw"]):
        done = rows[columns["done"][rows]]
        if len(done) < min(2, columns["cells"][rows[0]]):
            if columns["done"][columns["draw"] >= draw].any():
                log.warning(f"Draw {draw} of the audit needs two done squares before it, or a later one, can count.")
            break
        rows_in_use.append(done)
    return drawn[np.sort(np.concatenate(rows_in_use))]


def frozen_total(frame: Table, draw: int) -> float:
    """What was mapped at a draw, with the squares of earlier draws as they were then."""
    draws, squares = frame.columns["draw"], frame.columns["square"]
    return float(frame.columns["mapped_m2"][(draws == draw) | ((draws < draw) & (squares > 0))].sum())


def rows_by_zone(shapes: np.ndarray, zones: np.ndarray) -> dict[int, np.ndarray]:
    zone, shape = arrays_in_zones(shapes, zones)
    return {number: shape[pairs] for number, pairs in groups_of(zone)}
