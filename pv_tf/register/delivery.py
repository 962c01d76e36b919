"""The second pass from end to end: detect, apply the decisions, enrich and write."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pv_tf.core.errors import require
from pv_tf.core.files import write_json, write_text
from pv_tf.core.outputs import JOB_FILE, OutputFolder, recorded_job
from pv_tf.geo.access import gdal_environment
from pv_tf.geo.sheets import RESULT_TAG
from pv_tf.register.arrays import sheet_numbers
from pv_tf.register.detection import Findings
from pv_tf.register.enrichment import Register, enrich
from pv_tf.register.folder import MapFolder
from pv_tf.register.inputs import RegisterInputs, RegisterOptions
from pv_tf.register.layout import (
    CSV_FILE,
    GEOPACKAGE_FILE,
    MAP_FORMAT_VERSION,
    MASKS_FOLDER,
    OUTPUT_FILES,
    REPORT_FILE,
    SUMMARY_FILE,
    ZONES_FILE,
)
from pv_tf.register.masks import Amendment, sidecars_of, write_masks
from pv_tf.register.pieces import gathered
from pv_tf.register.qgis.map_styles import styles_of
from pv_tf.register.qgis.project import Project
from pv_tf.register.report import render_report
from pv_tf.register.side_files import as_recorded, inputs_for_rebuild, keep_copies
from pv_tf.register.spreadsheets import write_csv
from pv_tf.register.tables import write_geopackage


def rebuild(path: Path, settings: Any) -> dict[str, Any]:
    """Every derived file, from the folder alone. `settings` are RebuildSettings."""
    changes = {name: value for name, value in dataclasses.asdict(settings).items() if value is not None}
    imagery = changes.pop("imagery", None)
    folder, job = MapFolder(path), recorded_job(path)
    require(job.get("pv_tf_verb") == "predict", f"{path} has no {JOB_FILE} of `predict`; copy the whole map folder")
    with gdal_environment(), OutputFolder(path, "predict", job["job"], overwrite=False) as output:
        if imagery:
            folder.find_imagery(imagery)
        inputs, given = inputs_for_rebuild(path, folder.description, changes)
        options = as_recorded(inputs.options)
        folder.description = dataclasses.replace(folder.description, options=options, energy=inputs.energy)
        return deliver(folder, inputs, given, output)


def deliver(folder: MapFolder, inputs: RegisterInputs, given: RegisterOptions, output: OutputFolder) -> dict[str, Any]:
    """`given` names the side files that the folder has no copy of yet. Nothing is touched before all is worked out."""
    plane = folder.description.plane
    findings = folder.findings()
    squares = folder.review.squares() if plane.crs and folder.review.path.exists() else None
    reviewed = folder.reviewed(findings)
    register = enrich(reviewed, findings, folder.description, inputs, folder.review, squares)
    coreless = [found.coreless for found in findings]
    numbers = sheet_numbers(coreless)
    amendments = [Amendment(0, plane.to_map(gathered(coreless).shapes, numbers), numbers), *reviewed.amendments]
    project = Project(folder, findings, styles_of(register)) if plane.crs else None

    make_room(folder, register, output)
    keep_copies(inputs, given, output)
    output.save()
    folder.description.write(folder.path)
    (folder.path / SUMMARY_FILE).unlink(missing_ok=True)  # it comes back last, so a folder that has one is whole
    write(folder, register, findings, amendments, inputs)
    if project:
        project.write(output)
    write_json(folder.path / SUMMARY_FILE, register.summary)
    return register.summary


def make_room(folder: MapFolder, register: Register, output: OutputFolder) -> None:
    """Claim what is about to be written, and remove the results that no longer belong."""
    sheets = folder.description.sheets
    sidecars = [file.as_posix() for mapped in sheets for file in sidecars_of(Path(mapped.mask), mapped.sheet)]
    wanted = {*OUTPUT_FILES, *(mapped.mask for mapped in sheets), *sidecars, *([ZONES_FILE] if register.zones else [])}
    output.claim(*wanted)
    output.discard(
        *(name for name in output.owned - wanted if name == ZONES_FILE or name.startswith(f"{MASKS_FOLDER}/"))
    )


def write(
    folder: MapFolder,
    register: Register,
    findings: Sequence[Findings],
    amendments: Sequence[Amendment],
    inputs: RegisterInputs,
) -> None:
    path, description = folder.path, folder.description
    masks = [path / mapped.mask for mapped in description.sheets]
    write_masks(masks, [found.blocks for found in findings], amendments, description.plane)

    layers, tags = register.layers, {RESULT_TAG: str(MAP_FORMAT_VERSION)}
    write_geopackage(path / GEOPACKAGE_FILE, layers, description.crs, tags, styles_of(register))
    write_csv(path / CSV_FILE, register.panels.columns, inputs.options.csv)
    if register.zones:
        write_csv(path / ZONES_FILE, register.zones, inputs.options.csv)

    write_text(path / REPORT_FILE, render_report(folder, register))


def one_line_summary(summary: dict[str, Any], path: Path) -> str:
    if summary["area_m2"] is None:
        size = "of unknown area (give --gsd, or --crs for a world file)"
    else:
        size = f"{summary['area_m2']:,.0f} m², about {summary['kwp']:,.1f} kWp, in {summary['covered_km2']:,.2f} km²"
    if audited := summary.get("audited"):
        low, high = audited["kwp_interval"]
        size += f". Audited: {audited['kwp']:,.1f} kWp, with a 95% interval of {low:,.1f} to {high:,.1f}"
    return f"{summary['count']:,} arrays, {size}. See {path / REPORT_FILE}."
