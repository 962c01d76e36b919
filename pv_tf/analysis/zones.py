"""Totals of a result by zone."""

import logging
from collections.abc import Iterable

import numpy as np

from pv_tf.analysis.region import Region
from pv_tf.analysis.results import ResultOptions
from pv_tf.analysis.standing import StandingMap
from pv_tf.geo.ground import ground_area
from pv_tf.register.inputs import NamedShapes
from pv_tf.register.output_crs import carried
from pv_tf.register.tables import Columns, Table
from pv_tf.register.zones import LEAST_COVERED_M2, arrays_in_zones

log = logging.getLogger("pv_tf")


def zones_for(options: ResultOptions, *maps: StandingMap) -> NamedShapes | None:
    """Those that were given, else those of the first map that has some. They come in the first map's CRS."""
    if options.zones:
        return maps[0].side_layer(
            "zones", {name: getattr(options, name) for name in ("zones", "zone_field", "encoding")}
        )
    for standing in maps:
        if zones := standing.side_layer("zones"):
            return NamedShapes(carried(zones.shapes, standing.crs, maps[0].crs), zones.names)
    for standing in maps:
        if standing.folder.settings.zones:
            log.info(f"{standing.folder.path} has no copy of its zones. Give --zones for totals by zone.")
    return None


def totals_by_zone(
    table: Table, statuses: Iterable[str], sums: Columns, zones: NamedShapes, judged: Region, standing: StandingMap
) -> Columns:
    """The count of each status, and each of `sums`. A zone without any `judged` ground has empty totals."""
    zone, row = arrays_in_zones(table.shapes, zones.shapes)
    count, share = len(zones.shapes), judged.shares_of(standing.to_metres(zones.shapes))
    is_known = (share * ground_area(zones.shapes, standing.crs) >= LEAST_COVERED_M2) | np.isin(np.arange(count), zone)
    columns = {"zone": zones.names}
    for status in statuses:
        counts = np.bincount(zone[table.columns["status"][row] == status], minlength=count)
        columns[status] = np.where(is_known, counts.astype(object), np.array(None))
    for name, values in sums.items():
        columns[name] = np.where(is_known, np.bincount(zone, np.nan_to_num(values[row]), count).round(3), np.nan)
    return columns | {"covered_share": share.round(6)}
