"""One map under review. review.gpkg is the only record: each change goes there first, and is then read back."""

import dataclasses
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from pv_tf.core.errors import PvTfError, require
from pv_tf.core.files import fingerprint, value_hash
from pv_tf.register.decisions import overlaps, touching
from pv_tf.register.folder import MapFolder
from pv_tf.register.layout import SUMMARY_FILE
from pv_tf.register.painter import ChartPainter
from pv_tf.register.plane import groups_of
from pv_tf.register.review import NOT_PV, PV, Ruling
from pv_tf.reviewing.answers import CORRECTION_NOTE, Answers
from pv_tf.reviewing.errands import Errands
from pv_tf.reviewing.ledger import Ledger, sparing
from pv_tf.reviewing.stock import from_bytes, written_stock


def edition_of(folder: MapFolder) -> str:
    """Changes with the sheets, the model and the options, but not with the decisions."""
    description = folder.description
    blocks = [mapped.store.folder.name for mapped in description.sheets]
    rules = [dataclasses.asdict(each) for each in (description.outlining, description.options)]
    return value_hash([blocks, rules, description.facts["model"]])


class Desk:
    def __init__(self, folder: MapFolder, errands: Errands) -> None:
        self.folder, self.edition, self.painter = folder, edition_of(folder), ChartPainter(folder, reads_imagery=True)
        self.chart, self.covered_km2 = self.painter.chart, folder.summary["covered_km2"] or 0
        self.is_loading, self.lacks_imagery = True, False
        self._lock, self._problem, self._load_failure = threading.Lock(), "", ""
        self._ledger = Ledger(written_stock(folder, self.chart), self.chart, folder.settings.min_area)
        self._ledger.follow(folder.review)
        threading.Thread(target=self._load, args=[errands], daemon=True).start()

    @property
    def answers(self) -> Answers:
        return Answers(self.folder, self.chart, self._ledger.stock)

    @property
    def review_files(self) -> list[Path]:
        """A GIS keeps its latest edits in the second."""
        return [self.folder.review.path, Path(f"{self.folder.review.path}-wal")]

    def review_stamp(self) -> str:
        stamps = []
        for path in self.review_files:
            with suppress(FileNotFoundError):
                stamps.append(fingerprint(path))
        return value_hash(stamps)

    def stamp_if_built(self) -> str | None:
        """None if review.gpkg is newer than the results."""
        written = (self.folder.path / SUMMARY_FILE).stat().st_mtime_ns
        is_newer = any(path.exists() and path.stat().st_mtime_ns > written for path in self.review_files)
        return None if is_newer else self.review_stamp()

    def state(self) -> dict[str, Any]:
        """A fault in review.gpkg is shown, and the last good stock is kept until it is mended."""
        stamp, is_loading = self.review_stamp(), self.is_loading
        with self._lock, suppress(PvTfError):
            self._follow()
        return {
            "edition": self.edition,
            "version": f"{stamp}-{is_loading}",
            "is_loading": is_loading,
            "problem": self._problem or self._load_failure,
            "totals": self.answers.totals(),
        }

    def decide(self, replaced: np.ndarray, rejected: np.ndarray, accepted: np.ndarray, is_drawn: bool) -> list[int]:
        """Shapes are on the chart. The ground of those that a correction has `replaced` is cleared first.

        What is drawn counts exactly. A verdict on one of the model's outlines spares small decisions within it.
        """
        on_imagery = touching(accepted, self.chart.grounds).all()
        require(on_imagery, "that outline lies outside the mapped imagery, where it would not count")
        decided = self._ledger.stock.decided
        replaced = sparing(replaced, decided, is_pv=False)
        if not is_drawn:
            rejected, accepted = sparing(rejected, decided, is_pv=False), sparing(accepted, decided, is_pv=True)
        rulings = self._rulings(NOT_PV, replaced, CORRECTION_NOTE) + self._rulings(NOT_PV, rejected)
        rulings += self._rulings(PV, accepted)
        with self._lock:
            if self._problem:
                self._follow()  # which refuses, since the page could not show the decision
            return self.folder.review.decide_together(rulings)

    def finish_square(self, square: int) -> list[int]:
        """What stands in it is written as decisions, so that no later model or threshold changes its truth."""
        review = self.folder.review
        with self._lock:
            self._follow()
            squares, standing = review.squares(), self._ledger.stock.standing
            outline = self.chart.from_map(squares.shapes[squares.columns["square"] == square])
            near = standing[touching(standing.shapes, outline)]
            inside = near[overlaps(near.shapes, outline)[0]]
            return review.mark_done(square, True, self.chart.to_map(inside.shapes, inside.columns["sheet"]))

    def undo(self, ids: Sequence[int], square: int | None) -> None:
        """The square is opened first, so that it is never done without its truth."""
        if square is not None:
            self.folder.review.mark_done(square, False)
        if ids:
            self.folder.review.undo(ids)

    def note_missing_imagery(self, box: shapely.Polygon) -> None:
        if not all(map(self.folder.imagery, self.chart.footprints.query(box, "intersects").tolist())):
            self.lacks_imagery = True

    def _rulings(self, verdict: str, shapes: np.ndarray, note: str | None = None) -> list[Ruling]:
        numbers, description = self.chart.plane.numbers_in_stack(shapes), self.folder.description
        on_map, is_stack = self.chart.to_map(shapes, numbers), description.plane.is_stack
        return [
            Ruling(verdict, on_map[rows], note, description.sheets[number].name if is_stack else None)
            for number, rows in groups_of(numbers)
        ]

    def _follow(self) -> None:
        try:
            self._ledger.follow(self.folder.review)
            self._problem = ""
        except PvTfError as error:
            self._problem = str(error)
            raise

    def _load(self, errands: Errands) -> None:
        try:
            content, _ = errands.run("pv_tf.reviewing.stock", self.folder.path, writes=False)
            ledger = Ledger(from_bytes(content), self.chart, self.folder.settings.min_area)
            with self._lock:
                ledger.follow(self.folder.review)
                self._ledger = ledger
        except PvTfError as error:
            self._load_failure = f"the near misses could not be loaded: {error}"
        finally:
            self.is_loading = False
