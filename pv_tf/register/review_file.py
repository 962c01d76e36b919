"""The layers of review.gpkg, in whatever CRS and spelling a program saved them. Rows are checked as they are read."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import shapely

from pv_tf.core.errors import PvTfError, require
from pv_tf.geo.layers import repair
from pv_tf.register.geopackage import StoredLayer, layer_names
from pv_tf.register.geopackage_edits import append, layer_to_edit
from pv_tf.register.output_crs import carried
from pv_tf.register.tables import Table
from pv_tf.register.tracing import NO_SHAPES

DECISIONS, AUDIT, AUDIT_FRAME = "decisions", "audit", "audit_frame"
FROZEN_COLUMNS = {"square": "INTEGER", "chance": "REAL", "mapped_m2": "REAL"}
DRAW_COLUMNS = {"draw": "INTEGER", "cells": "INTEGER", "out_of": "INTEGER", "total_m2": "REAL", "covered_km2": "REAL"}
LAYERS: dict[str, tuple[str, Mapping[str, str]]] = {
    DECISIONS: ("MULTIPOLYGON", {"verdict": "TEXT", "note": "TEXT", "source": "TEXT", "decided": "TEXT"}),
    AUDIT: ("POLYGON", {"done": "BOOLEAN DEFAULT 0", **FROZEN_COLUMNS, **DRAW_COLUMNS, "outlined_by": "TEXT"}),
    AUDIT_FRAME: ("POINT", {"draw": "INTEGER", "square": "INTEGER", "mapped_m2": "REAL"}),
}
# A column by which a layer is known under another name, and what such a layer holds.
TELLTALES = {DECISIONS: ("verdict", "verdicts"), AUDIT: ("out_of", "the audit's squares")}


class ReviewFile:
    """Shapes come and go in `crs`, the map's. The caller opens the database, so that one transaction can hold all."""

    def __init__(self, path: Path, crs: str | None) -> None:
        self.path, self.crs = path, crs

    def has(self, database: sqlite3.Connection, name: str) -> bool:
        """Rows in a layer of another name would be passed over without a word, even beside an empty one."""
        names = {each.lower(): each for each in layer_names(database)}
        has_rows = name in names and database.execute(f"SELECT 1 FROM {name} LIMIT 1").fetchone()
        if name in TELLTALES and not has_rows:
            column, content = TELLTALES[name]
            for other in names.keys() - LAYERS.keys():
                is_misnamed = StoredLayer(database, other).has_column(column)
                require(not is_misnamed, f"{self.path} has {content} in the layer {names[other]}; rename it to {name}")
        return name in names

    def read(self, database: sqlite3.Connection, name: str) -> Table:
        if not self.has(database, name):
            return empty_table(name)
        layer = StoredLayer(database, name)
        return self.checked(layer, *layer.read())

    def checked(self, layer: StoredLayer, ids: np.ndarray, rows: Table) -> Table:
        """The rows that have a shape, with their ids under "fid"."""
        name = layer.name
        rows = Table(shapely.force_2d(rows.shapes), rows.columns | {"fid": ids})
        rows = rows[~(shapely.is_missing(rows.shapes) | shapely.is_empty(rows.shapes))]
        if not len(rows.shapes):
            return empty_table(name)
        needed = ["verdict"] if name == DECISIONS else LAYERS[name][1]
        missing = ", ".join(column for column in needed if column not in rows.columns)
        require(not missing, f"{self.path}: the layer {name} lacks {missing}; add or restore that")
        ids, dimensions = rows.columns["fid"], 0 if name == AUDIT_FRAME else 2
        points, owners = shapely.get_coordinates(rows.shapes, return_index=True)
        self.refuse_any(name, ids[owners[~np.isfinite(points).all(axis=1)]], "has a bad coordinate; draw it again")
        self.refuse_any(name, ids[shapely.get_dimensions(rows.shapes) != dimensions], "is not a polygon")

        repaired = repair(rows.shapes)
        rows = Table(repaired, rows.columns)[~shapely.is_empty(repaired)]  # a ring without an area collapses
        shapes = carried(rows.shapes, self._crs_of(layer), self.crs)
        nowhere = rows.columns["fid"][shapely.is_empty(shapes)]
        self.refuse_any(name, nowhere, "has no place in the map's CRS; check that of the layer")
        return Table(shapes, rows.columns)

    def layer_to_edit(self, database: sqlite3.Connection, name: str) -> StoredLayer:
        self.has(database, name)  # which refuses rows under another name
        return layer_to_edit(database, name, *LAYERS[name], self.crs)

    def append(self, database: sqlite3.Connection, name: str, rows: Table) -> list[int]:
        layer = self.layer_to_edit(database, name)
        return append(layer, Table(carried(rows.shapes, self.crs, self._crs_of(layer)), rows.columns))

    def refuse_any(self, layer: str, ids: np.ndarray, fault: str) -> None:
        if len(ids):
            raise PvTfError(f"{self.path}: feature {ids[0]} of the layer {layer} {fault}")

    def _crs_of(self, layer: StoredLayer) -> str | None:
        crs, ours = layer.crs, self.crs
        require(crs or not ours, f"{self.path}: the layer {layer.name} has no known CRS; assign one")
        require(ours or not crs, f"{self.path}: the layer {layer.name} has a CRS, and the map has none; move the file")
        return crs


def empty_table(name: str) -> Table:
    return Table(NO_SHAPES, {column: np.empty(0, int) for column in ("fid", *LAYERS[name][1])})
