"""A comparison of two maps from end to end."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pv_tf.analysis.changes.judging import Comparison
from pv_tf.analysis.changes.table import STATUSES, changes_table
from pv_tf.analysis.pictures import Illustrator
from pv_tf.analysis.results import ResultOptions, Results, output_for, totals_by_status
from pv_tf.analysis.standing import StandingMap
from pv_tf.analysis.zones import totals_by_zone, zones_for
from pv_tf.core.errors import require
from pv_tf.core.settings import option
from pv_tf.geo.ground import ground_area
from pv_tf.register.layout import REPORT_FILE

CHANGED_KWP = ("added_kwp", "removed_kwp")


@dataclass(frozen=True, kw_only=True)
class CompareSettings(ResultOptions):
    max_shift: float = option(
        3.0, "How far a roof may lie from itself in the other flight, in metres.", least=0, most=20
    )
    faint: float = option(
        0.05, "A change is unsure if the other map's mean probability there reaches this.", above=0, most=1
    )
    earlier_imagery: str | None = option(None, "Where the earlier sheets are now, to settle doubts and for pictures.")
    later_imagery: str | None = option(None, "Where the later sheets are now.")


def compare(earlier_path: Path, later_path: Path, settings: CompareSettings) -> dict[str, Any]:
    output = output_for("compare", {"earlier": earlier_path, "later": later_path}, settings)
    earlier = StandingMap(earlier_path, settings.earlier_imagery)
    later = StandingMap(later_path, settings.later_imagery)
    comparison = Comparison(earlier, later, settings.max_shift)
    common_m2 = float(ground_area(later.from_metres(comparison.common.parts), later.crs).sum())
    require(common_m2 >= 1, f"{earlier_path} and {later_path} share no ground; give two maps of one place")
    zones = zones_for(settings, later, earlier)

    before, after = comparison.flights()
    lost, gained = comparison.surplus(before, after, settings.faint), comparison.surplus(after, before, settings.faint)
    changes = changes_table(before, after, lost, gained)
    sums = {name: changes.columns[name] for name in CHANGED_KWP}
    summary = {
        **{name: round(float(values.sum()), 3) for name, values in sums.items()},
        "statuses": totals_by_status(changes, STATUSES, ("area_m2", "kwp", *CHANGED_KWP)),
        "compared_km2": round(common_m2 / 1e6, 6),
        "judged_without_imagery": lost.without_imagery + gained.without_imagery,
        "earlier": earlier.described() | {"not_compared": int((~lost.is_judged).sum())},
        "later": later.described() | {"not_compared": int((~gained.is_judged).sum())},
        "assumptions": {"max_shift": settings.max_shift, "faint": settings.faint},
    }
    by_zone = totals_by_zone(changes, STATUSES, sums, zones, comparison.common, later) if zones else None
    pictures = Illustrator(later, [earlier, later])
    results = Results("changes", "Polygon", changes, later.crs, STATUSES, summary, by_zone)
    return results.write(output, settings, pictures)


def one_line_summary(summary: dict[str, Any], output: Path) -> str:
    counts = ", ".join(f"{totals['count']:,} {status}" for status, totals in summary["statuses"].items())
    change = f"{summary['added_kwp']:,.1f} kWp added and {summary['removed_kwp']:,.1f} removed"
    line = f"{counts}: {change}, in {summary['compared_km2']:,.2f} km². See {output / REPORT_FILE}."
    if blind := summary["judged_without_imagery"]:
        line += f" {blind:,} doubtful change(s) were judged without imagery; give --earlier_imagery or --later_imagery."
    return line
