"""What the page shows of a stock: totals, the queue, a piece of the map and the audit."""

from typing import Any

import numpy as np
import shapely

from pv_tf.core.errors import require
from pv_tf.register.arrays import UNREVIEWED
from pv_tf.register.audit.results import AuditEstimate, squares_of_this_ground
from pv_tf.register.chart import Chart, packed
from pv_tf.register.decisions import NICK, share_under, touching
from pv_tf.register.folder import MapFolder
from pv_tf.register.review import NOT_PV, PV, SQUARE_NOTE
from pv_tf.register.tables import Table
from pv_tf.reviewing.stock import Stock

STEP = 1e-4  # metres; the page sends these outlines back as decisions
LEAST_DOUBT, MISS_WEIGHT = 0.1, 0.5
QUEUES = ("all", "arrays", "misses")
MOST_OUTLINES, DOT_GRID = 2000, 500
MOST_BESIDE, BESIDE_STEP = 200, 0.02
WHOLE = 0.95
CORRECTION_NOTE = "corrected"


class Answers:
    def __init__(self, folder: MapFolder, chart: Chart, stock: Stock) -> None:
        self._folder, self._chart, self._stock = folder, chart, stock
        self._kwp_per_m2 = folder.settings.kwp_per_ground_m2()["kwp"]
        self._has_area = bool(chart.plane.sheets[0].gsd)

    def totals(self) -> dict[str, Any]:
        stock = self._stock
        area, doubts = float(stock.standing.columns["area"].sum()), self._open_doubts("all")
        at_first = self._doubt(stock.detected).sum() + MISS_WEIGHT * self._doubt(stock.misses).sum()
        return {
            "count": len(stock.standing.shapes),
            "area_m2": area if self._has_area else None,
            "kwp": area * self._kwp_per_m2 if self._has_area else None,
            "decisions": len(stock.decided.shapes),
            "doubt_kwp": float(doubts.sum()) if self._has_area else None,
            "doubt_share": float(doubts.sum() / at_first) if at_first else 0.0,
            "waiting": {queue: int(np.count_nonzero(self._open_doubts(queue))) for queue in QUEUES},
        }

    def queue(self, name: str, skip: int, count: int) -> list[dict[str, Any]]:
        """Each card is packed alone, since arrays and near misses are mixed."""
        require(name in QUEUES and skip >= 0 and count >= 0, f"a queue is one of {', '.join(QUEUES)}")
        doubts, standing, misses = self._open_doubts(name), self._stock.standing, self._stock.misses
        waiting, arrays = np.flatnonzero(doubts), len(standing.shapes)
        rows = waiting[np.argsort(-doubts[waiting], kind="stable")[skip : skip + count]]
        cards = (standing[row] if row[0] < arrays else misses[row - arrays] for row in rows[:, None])
        return list(map(self._packed, cards))

    def verdicts(self, shapes: np.ndarray) -> list[str | None]:
        """What has become of each outline, whoever decided it."""
        standing = self._stock.standing
        kept = share_under(shapes, standing.shapes[standing.columns["status"] != UNREVIEWED])
        decided = share_under(shapes, self._stock.decided.shapes)
        verdicts = np.select([kept >= WHOLE, (kept <= 1 - WHOLE) & (decided >= WHOLE)], [PV, NOT_PV], CORRECTION_NOTE)
        return [verdict if share >= NICK else None for verdict, share in zip(verdicts.tolist(), decided, strict=True)]

    def beside(self, outlines: np.ndarray, grounds: np.ndarray) -> list[dict[str, Any]]:
        """For each card, the other arrays on its ground, so that one which was missed stands out."""
        require(len(outlines) == len(grounds), "each outline needs its ground")
        standing, answers = self._stock.standing.shapes, []
        rows, cards = shapely.STRtree(grounds).query(standing)
        for card, (outline, ground) in enumerate(zip(outlines, grounds, strict=True)):
            near = standing[rows[cards == card]]
            others = near[~shapely.intersects(near, shapely.point_on_surface(outline))]
            largest = others[np.argsort(-shapely.area(others))[:MOST_BESIDE]]
            # The cut lies outside the picture, so it draws no line.
            answers.append(packed(shapely.clip_by_rect(largest, *ground.buffer(1).bounds), BESIDE_STEP))
        return answers

    def view(self, box: shapely.Polygon) -> dict[str, Any]:
        stock, boxes = self._stock, np.array([box])
        standing, misses, decided = (
            table[touching(table.shapes, boxes)] for table in (stock.standing, stock.misses, stock.decided)
        )
        is_open = standing.columns["status"] == UNREVIEWED
        # A correction and a done square clear their ground first, which is no rejection to the analyst.
        clearing = [row[0] for row in stock.stored if str(row[-1]).startswith((CORRECTION_NOTE, SQUARE_NOTE))]
        layers = {
            "rejected": decided[~decided.columns["is_pv"] & ~np.isin(decided.columns["id"], clearing)],
            "misses": misses[misses.columns["is_open"]],
            "unreviewed": standing[is_open],
            "accepted": standing[~is_open],
        }
        return {name: self._largest_and_dots(table, box) for name, table in layers.items()}

    def audit(self, covered_km2: float) -> dict[str, Any]:
        description, review, chart = self._folder.description, self._folder.review, self._chart
        squares = squares_of_this_ground(review.squares(), description.plane, covered_km2)
        outlines, done, audited = chart.from_map(squares.shapes), squares.columns["done"], None
        if np.count_nonzero(done) >= 2:
            near = self._stock.standing[touching(self._stock.standing.shapes, outlines[done])]
            panels = Table(chart.to_map(near.shapes, near.columns["sheet"]), {})
            audited = AuditEstimate(review, squares, panels, description, covered_km2).summary()
        columns = {"square": squares.columns["square"], "done": done}
        return {"squares": packed(outlines, STEP, columns), "audited": audited}

    def _doubt(self, table: Table) -> np.ndarray:
        """kWp times how unsure the model is. It is never sure, since its large mistakes are often confident ones."""
        confidence = table.columns["confidence"]
        size = table.columns["area"] if self._has_area else shapely.area(table.shapes)
        return size * self._kwp_per_m2 * np.fmax(np.minimum(confidence, 1 - confidence), LEAST_DOUBT)

    def _open_doubts(self, queue: str) -> np.ndarray:
        """Of the standing arrays and then the near misses; zero for those that are not in the queue."""
        standing, misses = self._stock.standing, self._stock.misses
        of_arrays = self._doubt(standing) * (standing.columns["status"] == UNREVIEWED) * (queue != "misses")
        of_misses = MISS_WEIGHT * self._doubt(misses) * misses.columns["is_open"] * (queue != "arrays")
        return np.concatenate([of_arrays, of_misses])

    def _packed(self, table: Table) -> dict[str, Any]:
        columns, sheets = table.columns, self._folder.description.sheets
        if "is_pv" in columns:
            return packed(table.shapes, STEP, {"decision": columns["id"]})
        figures = {
            "area_m2": columns["area"].round(1),
            "kwp": (columns["area"] * self._kwp_per_m2).round(2),
            "confidence": columns["confidence"].round(2),
            "status": columns["status"],
            "source": np.array([sheets[number].name for number in columns["sheet"]], object),
        }
        return packed(table.shapes, STEP, figures)

    def _largest_and_dots(self, table: Table, box: shapely.Polygon) -> dict[str, Any]:
        """Past so many outlines, the smaller ones are dots on a grid, so an answer never grows with the map."""
        bounds = shapely.bounds(table.shapes)
        by_size = np.argsort((bounds[:, :2] - bounds[:, 2:]).min(axis=1), kind="stable")
        small, cell = bounds[by_size[MOST_OUTLINES:]], box.length / 4 / DOT_GRID
        cells = np.rint((small[:, :2] + small[:, 2:]) / 2 / cell)
        dots = np.unique(cells[:, 0] + 1j * cells[:, 1]).view(float) * cell
        return {"shapes": self._packed(table[by_size[:MOST_OUTLINES]]), "dots": dots.round(1).tolist()}
