"""Matching a map with a register from end to end."""

import logging
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pv_tf.analysis.matches.fit import FEWEST_PAIRS, fit_density
from pv_tf.analysis.matches.pairing import pair_rows
from pv_tf.analysis.matches.table import NOT_SEEN, STATUSES, UNREGISTERED, matches_table
from pv_tf.analysis.pictures import Illustrator
from pv_tf.analysis.region import Region
from pv_tf.analysis.results import ResultOptions, Results, output_for, totals_by_status
from pv_tf.analysis.standing import StandingMap
from pv_tf.analysis.zones import totals_by_zone, zones_for
from pv_tf.core.settings import option
from pv_tf.geo.plants import PlantOptions, Plants, read_plants
from pv_tf.geo.sites import ROOF_METRES
from pv_tf.register.layout import REPORT_FILE
from pv_tf.register.tables import Columns, Table

ROWS_FILE = "rows.csv"
log = logging.getLogger("pv_tf")


@dataclass(frozen=True, kw_only=True)
class MatchSettings(ResultOptions, PlantOptions):
    max_distance: float = option(
        ROOF_METRES, "Metres from a row to its modules, beyond the width that its power implies.", above=0, most=200
    )
    size_tolerance: float = option(1.5, "Sizes differ if one is over this many times the other.", above=1)
    imagery: str | None = option(None, "Where the sheets are now, for the pictures: a file, folder, glob or URL.")


def match(map_path: Path, register: str, settings: MatchSettings) -> dict[str, Any]:
    output = output_for("match", {"map": map_path, "register": Path(register)}, settings)
    standing = StandingMap(map_path, settings.imagery)
    zones, plants = zones_for(settings, standing), read_plants(register, settings)
    covered = Region(standing.to_metres(standing.coverage))
    pairing = pair_rows(standing, plants, covered, settings.max_distance)
    matches, ids = matches_table(pairing, standing, plants, settings.size_tolerance)

    columns, unplaced = matches.columns, int(np.isnan(plants.points[:, 0]).sum())
    judged = int(np.count_nonzero(ids))
    if not judged:
        log.warning(f"No row of {register} lies in the imagery. If some should, check its CRS and its columns.")
    summary = {
        "statuses": totals_by_status(matches, STATUSES, ("area_m2", "kwp", "register_kwp")),
        "register": {
            "name": Path(register).name,
            "rows": len(plants),
            "judged": judged,
            "outside": len(plants) - judged - unplaced,
            "without_coordinates": unplaced,
        },
        "fit": fit_density(columns, standing.folder.settings.tilt),
        "map": standing.described(),
        "assumptions": {
            "grouped_by": "building" if standing.buildings else "nearness",
            **{name: getattr(settings, name) for name in ("flown", "where", "max_distance", "size_tolerance")},
        },
    }
    sums = {
        "kwp": columns["kwp"],
        "register_kwp": columns["register_kwp"],
        "unregistered_kwp": np.where(columns["status"] == UNREGISTERED, columns["kwp"], 0),
        "not_seen_kwp": np.where(columns["status"] == NOT_SEEN, columns["register_kwp"], 0),
    }
    by_zone = totals_by_zone(matches, STATUSES, sums, zones, covered, standing) if zones else None
    points = pairing.rows.points / standing.metres_per_unit
    pictures = Illustrator(standing, [standing], lambda feature: points[(ids == feature) & (ids > 0)])
    tables = {ROWS_FILE: judged_rows(plants, matches, ids)}
    results = Results("matches", "MultiPolygon", matches, standing.crs, STATUSES, summary, by_zone, tables)
    return results.write(output, settings, pictures)


def judged_rows(plants: Plants, matches: Table, ids: np.ndarray) -> Columns:
    """The register's own columns, such as its ids and addresses, beside what became of each row."""
    rows = np.flatnonzero(ids)
    ours = {"row": plants.rows[rows], "match_id": ids[rows], "match_status": matches.columns["status"][ids[rows] - 1]}
    theirs = {f"{name} (register)" if name in ours else name: cells[rows] for name, cells in plants.columns.items()}
    return ours | theirs


def summary_lines(summary: dict[str, Any], map_path: Path, output: Path) -> str:
    counts = ", ".join(f"{totals['count']:,} {status}" for status, totals in summary["statuses"].items())
    rows, fit = summary["register"], summary["fit"]
    left_out = f"{rows['outside']:,} lie outside the imagery and {rows['without_coordinates']:,} have no coordinates"
    if fit:
        low, high = fit["kwp_per_m2_interval"]
        advice = "No module gives that; check --kwp_field and --kwp_unit."
        if fit["option"]:
            advice = f"To apply it: pv-tf rebuild {shlex.quote(str(map_path))} {fit['option']}"
        fitted = (
            f"{fit['pairs']:,} pairs give {fit['kwp_per_m2']:.4f} kWp per m² (95%: {low:.4f} to {high:.4f}). {advice}"
        )
    else:
        fitted = f"Fewer than {FEWEST_PAIRS} whole pairs agree, so kWp per m² is not fitted."
    return f"Of {rows['rows']:,} rows, {left_out}.\n{fitted}\n{counts}. See {output / REPORT_FILE}."
