"""The arrays that stand, kept level with review.gpkg. A change is worked out only on the ground around it."""

import dataclasses

import numpy as np
import shapely

from pv_tf.register.arrays import UNREVIEWED
from pv_tf.register.chart import Chart
from pv_tf.register.decisions import NICK, apply_decisions, overlaps, polygons_in, share_under, touching
from pv_tf.register.plane import groups_of
from pv_tf.register.review import Review
from pv_tf.register.tables import Table
from pv_tf.reviewing.stock import Stock, array_table, arrays_of, decision_table, decisions_of, joined


def connected(shapes: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Whether each shape touches a seed, itself or through other shapes."""
    reached = np.zeros(len(shapes), bool)
    while len(seeds):
        fresh = touching(shapes, seeds) & ~reached
        reached |= fresh
        seeds = shapes[fresh]
    return reached


def lying_in(shapes: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """Whether the middle of each shape lies on that ground."""
    result = touching(shapes, ground)
    result[result] = touching(shapely.point_on_surface(shapes[result]), ground)
    return result


def sparing(outlines: np.ndarray, decided: Table, is_pv: bool) -> np.ndarray:
    """Without what was decided the other way, where that is too little for an outline to be shown as decided."""
    near = decided[touching(decided.shapes, outlines)]
    is_open, opposite = share_under(outlines, near.shapes) < NICK, near.shapes[near.columns["is_pv"] != is_pv]
    rows, others, _ = overlaps(outlines, opposite)
    spared = outlines.copy()
    for row, pairs in groups_of(rows):
        if is_open[row]:
            rest = shapely.difference(outlines[row], shapely.union_all(opposite[others[pairs]]))
            spared[row] = shapely.multipolygons(polygons_in(rest))
    return spared


class Ledger:
    """Its stock is replaced and never changed, so a reader that holds one needs no lock."""

    def __init__(self, stock: Stock, chart: Chart, min_area: float) -> None:
        self._chart, self._min_area = chart, min_area
        everywhere = np.ones(len(stock.misses.shapes), bool)
        self.stock = dataclasses.replace(stock, misses=with_openness(stock.misses, stock.decided, everywhere))

    def follow(self, review: Review) -> None:
        """Take in what any program has added, changed or deleted."""
        stock = self.stock
        stored, fresh = review.news(stock.stored)
        if stored == stock.stored:
            return
        is_gone = np.isin(stock.decided.columns["id"], [row[0] for row in stock.stored - stored])
        added = decision_table(fresh, self._chart)
        changed = np.concatenate([stock.decided.shapes[is_gone], added.shapes])
        decided = joined([stock.decided[~is_gone], added])
        misses = with_openness(stock.misses, decided, touching(stock.misses.shapes, changed))
        self.stock = Stock(stock.detected, self._standing(decided, changed), misses, decided, stored)

    def _standing(self, decided: Table, changed: np.ndarray) -> Table:
        """What is left of an array depends on the decisions that touch it. Accepted shapes that touch are one array."""
        detected, standing, chart = self.stock.detected, self.stock.standing, self._chart
        accepting = decided.shapes[decided.columns["is_pv"]]
        accepted_ground = accepting[connected(accepting, changed)]
        ground = np.concatenate([changed, accepted_ground])
        arrays = detected[connected(detected.shapes, ground)]
        decisions = decided[touching(decided.shapes, np.concatenate([arrays.shapes, accepted_ground]))]
        reviewed = apply_decisions(
            arrays_of(arrays, chart), decisions_of(decisions, chart), chart.plane, self._min_area
        )

        def is_in_reach(table: Table) -> np.ndarray:
            result, is_open = np.empty(len(table.shapes), bool), table.columns["status"] == UNREVIEWED
            result[is_open] = lying_in(table.shapes[is_open], arrays.shapes)
            result[~is_open] = lying_in(table.shapes[~is_open], ground)
            return result

        anew = array_table(reviewed.arrays, chart)
        return joined([standing[~is_in_reach(standing)], anew[is_in_reach(anew)]])


def with_openness(misses: Table, decided: Table, which: np.ndarray) -> Table:
    """A near miss is open while no decision does more than graze it. That is worked out anew for `which`."""
    is_open = misses.columns.get("is_open", which).copy()
    is_open[which] = share_under(misses.shapes[which], decided.shapes) < NICK
    return Table(misses.shapes, misses.columns | {"is_open": is_open})
