"""The second step of the second pass: from arrays to the tables and totals that a map delivers."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyproj
import shapely

from pv_tf.geo.ground import ground_area
from pv_tf.geo.layers import repair
from pv_tf.register.arrays import square_metres
from pv_tf.register.audit.results import AuditEstimate
from pv_tf.register.buildings import with_installations
from pv_tf.register.decisions import Reviewed
from pv_tf.register.description import MapDescription
from pv_tf.register.detection import Findings
from pv_tf.register.inputs import RegisterInputs
from pv_tf.register.layout import MAP_FORMAT_VERSION
from pv_tf.register.panels import QUANTITIES, panels_table
from pv_tf.register.review import Review
from pv_tf.register.tables import Columns, Table
from pv_tf.register.zones import zone_totals


@dataclass(frozen=True)
class Register:
    panels: Table
    coverage: Table
    installations: Table | None
    zones: Columns | None
    zone_shapes: np.ndarray | None
    summary: dict[str, Any]

    @property
    def layers(self) -> dict[str, tuple[Table, str]]:
        """Those of panels.gpkg, with their types of geometry."""
        layers = {"panels": (self.panels, "Polygon"), "coverage": (self.coverage, "MultiPolygon")}
        if self.installations:
            layers["installations"] = (self.installations, "MultiPolygon")
        if self.zones and self.zone_shapes is not None:
            layers["zones"] = (Table(self.zone_shapes, self.zones), "MultiPolygon")
        return layers


def enrich(
    reviewed: Reviewed,
    findings: Sequence[Findings],
    description: MapDescription,
    inputs: RegisterInputs,
    review: Review,
    squares: Table | None,
) -> Register:
    panels, coverage = panels_table(reviewed.arrays, description), coverage_table(findings, description)
    summary, installations = summarise(panels, coverage, description), None
    if inputs.buildings:
        panels, installations = with_installations(panels, inputs.buildings)
        summary["installations"] = len(installations.shapes)
        summary["off_building"] = int((~installations.columns["on_building"]).sum())
    zones = zone_totals(panels, coverage.shapes, inputs.zones, inputs) if inputs.zones else None
    if reviewed.counts:
        summary["review"] = reviewed.counts
    if squares:
        audit = AuditEstimate(review, squares, panels, description, summary["covered_km2"])
        if audited := audit.summary():
            summary["audited"] = audited
            if zones and inputs.zones:
                zones |= audit.zone_columns(inputs.zones)
    return Register(panels, coverage, installations, zones, inputs.zones.shapes if inputs.zones else None, summary)


def coverage_table(findings: Sequence[Findings], description: MapDescription) -> Table:
    outlines, areas = [], []
    for found, sheet in zip(findings, description.plane.sheets, strict=True):
        outline = shapely.segmentize(found.covered, max(sheet.width, sheet.height) / 8)
        outlines.append(shapely.MultiPolygon() if outline.is_empty else sheet.grid.to_map(outline, description.crs))
        areas.append(square_metres(np.array([found.covered]), sheet)[0])
    columns = {
        "source": np.array([mapped.name for mapped in description.sheets], object),
        "area_km2": np.round(np.array(areas) / 1e6, 6),
    }
    return Table(repair(np.array(outlines)), columns)


def covered_km2(coverage: Table, crs: str | None) -> float:
    area = ground_area(shapely.union_all(coverage.shapes), crs) / 1e6 if crs else coverage.columns["area_km2"].sum()
    return round(float(area), 6)


def summarise(panels: Table, coverage: Table, description: MapDescription) -> dict[str, Any]:
    options, outlining, crs, energy = description.options, description.outlining, description.crs, description.energy
    gsds = [gsd for sheet in description.plane.sheets if (gsd := sheet.mean_gsd)]
    totals: dict[str, float | None] = {
        key: round(float(panels.columns[key].sum()), 3) if gsds else None for key in QUANTITIES
    }
    if not energy:
        totals["kwh_per_year"] = None
    core = {"core_threshold": outlining.core_threshold, "core_area": outlining.core_area}
    assumptions = {
        "threshold": outlining.threshold,
        **(core if outlining.core_threshold else {}),
        "min_area": options.min_area if gsds else None,
        "kwp_per_m2": options.kwp_per_m2,
        "kwp_range": list(options.kwp_limits()),
        "kwp_range_note": "An assumption about the modules, not a confidence interval.",
        "tilt": options.tilt,
        "yield": dataclasses.asdict(energy) if energy else None,
        "gsd_range": [round(min(gsds), 4), round(max(gsds), 4)] if gsds else None,
        "value_range": {sheet.dtype: [0, 255] for sheet in description.plane.sheets} | description.value_ranges,
    }
    return {
        "format_version": MAP_FORMAT_VERSION,
        "count": len(panels.shapes),
        **totals,
        "covered_km2": covered_km2(coverage, crs) if gsds else None,
        "crs": pyproj.CRS(crs).name if crs else None,
        **description.facts,
        "assumptions": assumptions,
        "sheets": [
            {"input": mapped.name, "mask": mapped.mask, "bands": list(mapped.sheet.bands)}
            for mapped in description.sheets
        ],
    }
