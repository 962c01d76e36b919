"""The output folder of `compare` and `match`: a layer with a status, its CSV, totals and a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from pv_tf.analysis.pictures import Illustrator
from pv_tf.core.files import value_hash, write_json, write_text
from pv_tf.core.outputs import OutputFolder
from pv_tf.core.settings import REQUIRED, option
from pv_tf.geo.ground import WGS84, reproject_points
from pv_tf.geo.sheets import RESULT_TAG
from pv_tf.geo.text import EncodingOption
from pv_tf.register.layout import REPORT_FILE, SUMMARY_FILE, ZONES_FILE
from pv_tf.register.qgis.styles import Style, by_value
from pv_tf.register.report import MOST_ROWS, covered_text, templates
from pv_tf.register.spreadsheets import CsvOption, write_csv
from pv_tf.register.tables import Columns, Table, write_geopackage

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class ResultOptions(EncodingOption, CsvOption):
    output: Path = option(REQUIRED, "The folder to write.")
    zones: str | None = option(None, "A polygon layer (FILE or FILE:LAYER) to sum by. Else the map's own zones.")
    zone_field: str | None = option(None, "The field that names a zone. Else `name`, `zone`, `id` or the only text.")
    overwrite: bool = option(False, "Replace the result of other inputs in the output folder.")


@dataclass(frozen=True)
class Status:
    label: str
    colour: str  # #rrggbb
    meaning: str
    pictures: int = 15


def first_that_holds(rules: Mapping[str, np.ndarray], otherwise: str | None) -> np.ndarray:
    """For each row, the name of the first rule that is true of it."""
    return np.array([*rules, otherwise], object)[np.select(list(rules.values()), range(len(rules)), len(rules))]


def lists_by(groups: np.ndarray, values: np.ndarray, count: int, most: int) -> np.ndarray:
    """For each of `count` groups, its values as text with spaces between them; None if it has none."""
    order = np.argsort(groups, kind="stable")
    texts = list(map(str, values[order].tolist()))
    numbers, starts, lengths = np.unique(groups[order], return_index=True, return_counts=True)
    lists = np.full(count, None, object)
    lists[numbers] = [
        " ".join(texts[start : start + min(length, most)]) + " ..." * (length > most)
        for start, length in zip(starts.tolist(), lengths.tolist(), strict=True)
    ]
    return lists


def numbered(table: Table, statuses: Mapping[str, Status], size: np.ndarray, crs: str | None) -> Table:
    """By status and with the largest first, with an id and a place."""
    rank = np.select([table.columns["status"] == status for status in statuses], range(len(statuses)))
    table = table[np.lexsort((-np.nan_to_num(size), rank))]
    places = reproject_points(shapely.get_coordinates(shapely.point_on_surface(table.shapes)), crs, WGS84).round(7)
    first = {"id": np.arange(1, len(size) + 1), "status": table.columns["status"]}
    return Table(table.shapes, first | table.columns | {"lon": places[:, 0], "lat": places[:, 1]})


def totals_by_status(table: Table, statuses: Mapping[str, Status], names: Sequence[str]) -> dict[str, dict[str, float]]:
    totals = {}
    for status in statuses:
        rows = table.columns["status"] == status
        sums = {name: round(float(np.nansum(table.columns[name][rows])), 3) for name in names}
        totals[status] = {"count": int(rows.sum()), **sums}
    return totals


def output_for(verb: str, inputs: Mapping[str, Path], options: ResultOptions) -> OutputFolder:
    """The same inputs write their folder anew, as after a review."""
    job = {name: value_hash(str(path.resolve())) for name, path in inputs.items()}
    output = OutputFolder(options.output, verb, job, options.overwrite)
    output.require_usable(REPORT_FILE, SUMMARY_FILE)
    return output


@dataclass(frozen=True)
class Results:
    layer: str
    geometry_type: str
    table: Table
    crs: str | None
    statuses: Mapping[str, Status]
    summary: dict[str, Any]
    zones: Columns | None
    more_tables: Mapping[str, Columns] = field(default_factory=dict)  # by file name

    def write(self, output: OutputFolder, options: ResultOptions, pictures: Illustrator) -> dict[str, Any]:
        """summary.json goes first and comes back last."""
        summary = {"format_version": FORMAT_VERSION, **self.summary}
        page = self.report(pictures)
        tables = {f"{self.layer}.csv": self.table.columns, **self.more_tables}
        tables |= {ZONES_FILE: self.zones} if self.zones else {}
        looks = by_value("status", {name: (status.label, status.colour) for name, status in self.statuses.items()})
        path, geopackage = output.path, f"{self.layer}.gpkg"
        with output:
            output.claim(geopackage, *tables, REPORT_FILE, SUMMARY_FILE)
            output.discard(*{ZONES_FILE}.difference(tables))
            (path / SUMMARY_FILE).unlink(missing_ok=True)
            layers, tags = {self.layer: (self.table, self.geometry_type)}, {RESULT_TAG: str(FORMAT_VERSION)}
            write_geopackage(path / geopackage, layers, self.crs, tags, {self.layer: Style(looks)})
            for name, columns in tables.items():
                write_csv(path / name, columns, options.csv)
            write_text(path / REPORT_FILE, page)
            write_json(path / SUMMARY_FILE, summary)
        return summary

    def report(self, pictures: Illustrator) -> str:
        columns, gallery = self.table.columns, {}
        for name, status in self.statuses.items():
            rows = np.flatnonzero(columns["status"] == name)[: status.pictures].tolist()
            gallery[name] = [
                (
                    {key: values[row] for key, values in columns.items()},
                    pictures.close_ups(columns["id"][row], self.table.shapes[row], status.colour),
                )
                for row in rows
            ]
        template = templates(Path(__file__).parent).get_template(f"{self.layer}/report.html")
        return template.render(
            covered_text=covered_text,
            summary=self.summary,
            statuses=self.statuses,
            layer=self.layer,
            gallery=gallery,
            zones=self.zones,
            most_rows=MOST_ROWS,
            lacks_imagery=pictures.lacks_imagery,
        )
