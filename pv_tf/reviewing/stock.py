"""A map's arrays and decisions at one moment, as tables of shapes on the chart.

The written layer gives a first stock at once. The full one takes every block, so a process of its own makes it:
python -m pv_tf.reviewing.stock MAP
"""

import pickle
import sys
from collections.abc import Sequence, Set
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from pv_tf.core.errors import PvTfError
from pv_tf.register.arrays import DRAWN, UNREVIEWED, Arrays
from pv_tf.register.chart import Chart
from pv_tf.register.decisions import Decisions, apply_decisions
from pv_tf.register.folder import MapFolder
from pv_tf.register.near_misses import missed_arrays
from pv_tf.register.output_crs import carried
from pv_tf.register.review import StoredDecision
from pv_tf.register.tables import Table


@dataclass(frozen=True)
class Stock:
    detected: Table  # before any decision
    standing: Table  # after those in `decided`
    misses: Table
    decided: Table
    stored: Set[StoredDecision]  # the rows behind `decided`


def array_table(arrays: Arrays, chart: Chart) -> Table:
    columns = {"sheet": arrays.sheet, "area": arrays.area, "confidence": arrays.confidence}
    return Table(chart.from_pixels(arrays.outline, arrays.sheet), columns | {"status": arrays.status.astype("U10")})


def arrays_of(table: Table, chart: Chart) -> Arrays:
    sheet, area, confidence, status = (table.columns[name] for name in ("sheet", "area", "confidence", "status"))
    outlines = chart.to_pixels(table.shapes, sheet)
    return Arrays(sheet, outlines, outlines, area, confidence, status.astype(object))


def decision_table(decisions: Decisions, chart: Chart) -> Table:
    columns = {"id": decisions.ids, "is_pv": decisions.is_pv, "sheet": decisions.sheet}
    return Table(chart.from_map(decisions.shapes, decisions.sheet), columns)


def decisions_of(table: Table, chart: Chart) -> Decisions:
    table = table[np.argsort(table.columns["id"])]
    ids, is_pv, sheet = (table.columns[name] for name in ("id", "is_pv", "sheet"))
    return Decisions(ids, chart.to_map(table.shapes, sheet), is_pv, sheet)


def joined(tables: Sequence[Table]) -> Table:
    columns = {name: np.concatenate([table.columns[name] for table in tables]) for name in tables[0].columns}
    return Table(np.concatenate([table.shapes for table in tables]), columns)


def written_stock(folder: MapFolder, chart: Chart) -> Stock:
    """It lacks the near misses, and the arrays that were rejected before the last rebuild."""
    layer, description = folder.layer(), folder.description
    sheets = np.array([description.numbers.get(name, 0) for name in layer["source"]], int)
    status = layer.get("status", np.full(len(sheets), UNREVIEWED)).astype("U10")  # 0.2.0 wrote none
    columns = {"sheet": sheets, "area": layer["area_m2"].astype(float), "confidence": layer["confidence"].astype(float)}
    shapes = chart.from_map(carried(layer["geometry"], folder.crs, description.crs), sheets)
    standing = Table(shapes, columns | {"status": status})[shapely.area(shapes) > 0]
    found = standing[standing.columns["status"] != DRAWN]
    detected = Table(found.shapes, found.columns | {"status": np.full(len(found.shapes), UNREVIEWED)})

    stored, decisions = folder.review.news(frozenset())
    applied = decision_table(decisions, chart)[np.arange(len(decisions.ids)) < applied_count(folder)]
    applied_ids = set(applied.columns["id"].tolist())
    no_misses = standing[np.empty(0, int)]
    return Stock(detected, standing, no_misses, applied, {row for row in stored if row[0] in applied_ids})


def applied_count(folder: MapFolder) -> int:
    return int(folder.summary.get("review", {}).get("decisions", 0))


def full_stock(folder: MapFolder) -> Stock:
    description, findings = folder.description, folder.findings()
    chart, detected = Chart(description.plane), folder.detected(findings)
    misses = missed_arrays(folder, findings, detected, description.outlining.faint_threshold)
    stored, decisions = folder.review.news(frozenset())
    standing = apply_decisions(detected, decisions, description.plane, description.options.min_area).arrays
    tables = [array_table(arrays, chart) for arrays in (detected, standing, misses)]
    return Stock(tables[0], tables[1], tables[2], decision_table(decisions, chart), stored)


def as_bytes(stock: Stock) -> bytes:
    """For the pipe between two processes of ours, and never for a file. Shapes go as WKB, which is far quicker."""
    tables = (stock.detected, stock.standing, stock.misses, stock.decided)
    return pickle.dumps(([(shapely.to_wkb(table.shapes), table.columns) for table in tables], stock.stored))


def from_bytes(content: bytes) -> Stock:
    tables, stored = pickle.loads(content)
    detected, standing, misses, decided = (Table(shapely.from_wkb(shapes), columns) for shapes, columns in tables)
    return Stock(detected, standing, misses, decided, stored)


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(as_bytes(full_stock(MapFolder(Path(sys.argv[1])))))
    except (PvTfError, OSError) as error:
        sys.exit(str(error))
