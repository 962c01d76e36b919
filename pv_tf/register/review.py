"""review.gpkg, which is the user's: decisions about ground, and the squares of the audit.

Nothing is cached and the file is never held open, so what another program saves counts at once.
"""

import sqlite3
from collections.abc import Iterable, Sequence, Set
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import shapely

from pv_tf.core.errors import require
from pv_tf.core.outputs import REVIEW_FILE
from pv_tf.geo.features import quoted
from pv_tf.geo.layers import repair
from pv_tf.geo.text import as_text
from pv_tf.register.decisions import Decisions
from pv_tf.register.description import MapDescription
from pv_tf.register.geopackage import StoredLayer, opened
from pv_tf.register.geopackage_edits import editing, note_change
from pv_tf.register.review_file import AUDIT, AUDIT_FRAME, DECISIONS, ReviewFile, empty_table
from pv_tf.register.review_squares import checked_squares
from pv_tf.register.tables import Table

PV, NOT_PV = "pv", "not_pv"
type Shapes = shapely.Geometry | Sequence[shapely.Geometry] | np.ndarray
DECISION_TEXTS = ("verdict", "source", "note")
type StoredDecision = tuple[int, bytes, Any, Any, Any]  # its id, its geometry, and those texts
SQUARE_NOTE = "square "


class Ruling(NamedTuple):
    verdict: str
    shapes: Shapes
    note: str | None = None
    source: str | None = None


class Review:
    """Shapes come and go in the map's CRS, whatever the file's layers are in. Each change is one transaction."""

    def __init__(self, folder: Path, description: MapDescription) -> None:
        self.path, self._description = folder / REVIEW_FILE, description
        self._file = ReviewFile(self.path, description.crs)

    def decide(
        self, verdict: Literal["pv", "not_pv"], shapes: Shapes, note: str | None = None, source: str | None = None
    ) -> list[int]:
        """Append a row for each polygon, and return their ids. Several images without a georeference need `source`."""
        return self.decide_together([Ruling(verdict, shapes, note, source)])

    def decide_together(self, rulings: Iterable[Ruling]) -> list[int]:
        """All of them in order, or none: a correction must never take an array away without adding the new one."""
        with editing(self.path) as database:
            return [each for ruling in rulings for each in self._decide(database, *ruling)]

    def undo(self, ids: Iterable[int]) -> None:
        """Remove these decisions. Those that are gone already are passed over."""
        with editing(self.path) as database:
            database.executemany(f"DELETE FROM {quoted(DECISIONS)} WHERE rowid = ?", [(int(each),) for each in ids])
            note_change(StoredLayer(database, DECISIONS))

    def mark_done(self, square: int, done: bool = True, standing: Shapes | None = None) -> list[int]:
        """`standing` are the arrays that reach into the square, as the analyst saw them.

        With them, the square's truth is written as decisions, which no new model or threshold can change. Their ids
        are returned.
        """
        with editing(self.path) as database:
            squares = self._file.read(database, AUDIT)
            outline = squares.shapes[squares.columns["square"] == square]
            require(len(outline), f"{self.path} has no square {square}; `pv-tf audit` draws them")
            database.execute(f"UPDATE {quoted(AUDIT)} SET done = ? WHERE square = ?", [done, int(square)])
            note_change(StoredLayer(database, AUDIT))
            if standing is None:
                return []
            note = f"{SQUARE_NOTE}{square}"
            return self._decide(database, NOT_PV, outline, note) + self._decide(database, PV, standing, note)

    def decisions(self) -> Decisions:
        """In order."""
        return self._as_decisions(self.table(DECISIONS))

    def news(self, known: Set[StoredDecision]) -> tuple[set[StoredDecision], Decisions]:
        """Every row as it is stored, and the decisions among them that are not known. Only those are parsed."""
        if not self.path.exists():
            return set(), self.decisions()
        with opened(self.path) as database:
            database.execute("BEGIN")
            if not self._file.has(database, DECISIONS):
                return set(), self._as_decisions(empty_table(DECISIONS))
            layer = StoredLayer(database, DECISIONS)
            texts = [quoted(name) if layer.has_column(name) else "NULL" for name in DECISION_TEXTS]
            query = f"SELECT rowid, {quoted(layer.geometry)}, {', '.join(texts)} FROM {quoted(DECISIONS)}"
            stored = set(database.execute(query))
            ids, blobs, *fields = np.array(sorted(stored - known), object).reshape(-1, 2 + len(texts)).T
            rows = Table(layer.shapes_from(ids, blobs), dict(zip(DECISION_TEXTS, fields, strict=True)))
            return stored, self._as_decisions(self._file.checked(layer, ids.astype(int), rows))

    def _as_decisions(self, rows: Table) -> Decisions:
        ids, numbers = rows.columns["fid"], self._description.numbers
        verdicts = np.array([text.strip().lower() for text in as_text(rows.columns["verdict"])], object)
        self._file.refuse_any(DECISIONS, ids[~np.isin(verdicts, (PV, NOT_PV))], f"needs a verdict of {PV} or {NOT_PV}")
        sheets = np.zeros(len(ids), int)
        if self._description.plane.is_stack:
            sources = as_text(rows.columns.get("source", np.full(len(ids), "")))
            unplaced = ids[sources == ""]
            self._file.refuse_any(DECISIONS, unplaced, "needs a `source`, since the images have no georeference")
            sheets = np.array([numbers.get(source, -1) for source in sources], int)
        here = sheets >= 0
        return Decisions(ids[here], rows.shapes[here], verdicts[here] == PV, sheets[here])

    def squares(self) -> Table:
        """The audit's squares, in the order in which they are to be done."""
        return checked_squares(self.table(AUDIT), self._file)

    def table(self, name: str) -> Table:
        """A layer's rows that have a shape, with their ids under "fid". It is empty if the file or layer is missing."""
        if not self.path.exists():
            return empty_table(name)
        with opened(self.path) as database:
            database.execute("BEGIN")
            return self._file.read(database, name)

    def add_draw(self, squares: Table, frame: Table, rows_before: int) -> None:
        with editing(self.path) as database:
            same = len(self._file.read(database, AUDIT).shapes) == rows_before
            require(same, f"another program has just changed the squares in {self.path}; run again")
            self._file.layer_to_edit(database, DECISIONS)
            self._file.append(database, AUDIT, squares)
            self._file.append(database, AUDIT_FRAME, frame)

    def _decide(
        self, database: sqlite3.Connection, verdict: str, shapes: Shapes, note: str | None, source: str | None = None
    ) -> list[int]:
        require(verdict in (PV, NOT_PV), f"a verdict is {PV} or {NOT_PV}, not {verdict!r}")
        is_placed = not self._description.plane.is_stack or source in self._description.numbers
        require(is_placed, "the images have no georeference, so a decision needs the name of one as `source`")
        given = shapely.force_2d(np.array(shapes, object, ndmin=1))
        is_sound = (shapely.get_dimensions(given) == 2).all() and np.isfinite(shapely.get_coordinates(given)).all()
        require(is_sound and shapely.area(repair(given)).all(), "a decision needs a polygon that has an area")
        polygons = shapely.get_parts(given)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        values = {"verdict": verdict, "note": note, "source": source, "decided": now}
        columns = {name: np.full(len(polygons), value, object) for name, value in values.items() if value}
        return self._file.append(database, DECISIONS, Table(polygons, columns))
