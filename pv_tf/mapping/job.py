"""A mapping job: the first pass where blocks are missing, then the second."""

import dataclasses
import logging
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pv_tf.core.errors import PvTfError, require
from pv_tf.core.files import PARTIAL_PREFIX
from pv_tf.core.outputs import JOB_FILE, OutputFolder
from pv_tf.core.settings import REQUIRED, option, part_of
from pv_tf.geo.access import gdal_environment, input_key
from pv_tf.geo.area import Area, read_area
from pv_tf.geo.reader import RecallingReader, SheetReader
from pv_tf.geo.sheets import ImageryOptions
from pv_tf.inference.bundle import SCREEN_HELP, Bundle, open_bundle
from pv_tf.inference.runtimes.selection import RuntimeOptions, open_segmenter
from pv_tf.inference.segmenter import Segmenter
from pv_tf.mapping.cluster import Worker, predict_on_cluster
from pv_tf.mapping.inference import predict_blocks
from pv_tf.mapping.ordering import tasks_in_order
from pv_tf.mapping.planning import SheetPlan, plan_sheets
from pv_tf.mapping.progress import Progress
from pv_tf.mapping.service_input import (
    MapOutput,
    SourceOptions,
    drop_unused_tiles,
    expected_sheets,
    fetch_and_survey,
    planned_download,
)
from pv_tf.mapping.survey import Survey, survey
from pv_tf.mapping.tasks import Task
from pv_tf.register.delivery import deliver
from pv_tf.register.description import MapDescription, MappedSheet, Outlining
from pv_tf.register.folder import MapFolder
from pv_tf.register.inputs import RegisterInputs, RegisterOptions, load_register_inputs
from pv_tf.register.layout import BLOCKS_FOLDER, OUTPUT_FILES, SUMMARY_FILE, ZONES_FILE, mask_name
from pv_tf.register.side_files import as_recorded
from pv_tf.register.store import DamagedBlockError
from pv_tf.register.whereabouts import Whereabouts

log = logging.getLogger("pv_tf")


@dataclass(frozen=True, kw_only=True)
class MapSettings(RuntimeOptions, RegisterOptions, SourceOptions):
    output: Path = option(REQUIRED, "The map folder to write.")
    model: str = option("default", "A model folder, or `default`.")
    screen: str | None = option(None, f"{SCREEN_HELP} Else the model's own.")
    cluster: str | None = option(None, "Spread the first pass over the Ray cluster at HOST:PORT, or `auto`.")
    overwrite: bool = option(False, "Replace a different job in the output folder.")


def run_job(inputs: Sequence[str], settings: MapSettings) -> dict[str, Any]:
    require(inputs, "give at least one input")
    bundle = open_bundle(settings.model, settings.screen)
    card = bundle.card
    imagery, options = part_of(settings, ImageryOptions), part_of(settings, RegisterOptions)
    with gdal_environment():
        area = read_area(settings.aoi, settings.encoding) if settings.aoi else None
        download = planned_download(inputs, settings, area, card, settings.output)
        if not download:
            found = survey(inputs, card, imagery, area)
        register_inputs = load_register_inputs(options, expected_sheets(download) if download else found.sheets)
        job = dataclasses.asdict(imagery) | {"model": bundle.signature, "aoi": area and area.digest}
        job["service"] = download and download.folder.name
        # Before --overwrite deletes anything: the runtime may yet be refused.
        segmenter = None if settings.cluster else open_segmenter(bundle, settings)
        with MapOutput(settings.output, "predict", job, settings.overwrite) as output:
            if download:  # whose sheets only ever gain tiles, which makes no other job of it
                found = fetch_and_survey(download, imagery, area, card, output)
            else:
                check_inputs(found, output)
            failures = dict(found.failures)
            plans = plan_sheets(found, bundle, output.path.absolute())
            require(plans, "--aoi holds no whole pixel of the imagery; check it and its CRS")
            masks = [mask_name(found.stems[plan.store.sheet.path]) for plan in plans]
            output.reserve(BLOCKS_FOLDER, *OUTPUT_FILES, *([ZONES_FILE] if options.zones else []), *masks)
            drop_unused_tiles(output, found.sheets)
            reader = RecallingReader(found.value_ranges)  # what it holds after the first pass serves the report
            first_pass(plans, reader, bundle, segmenter, settings, output, failures)
            if all(plan.store.sheet.path in failures for plan in plans):
                has_work = any((output.path / BLOCKS_FOLDER).glob("*/*.tif")) or (output.path / SUMMARY_FILE).exists()
                if not has_work and not download:
                    output.abandon()
                raise PvTfError(next(iter(failures.values())))
            description = describe_map(found, area, plans, failures, bundle, settings, register_inputs, output)
            try:
                return deliver(MapFolder(output.path, description, reader), register_inputs, options, output)
            except DamagedBlockError as error:
                error.path.unlink(missing_ok=True)  # so that the same command redoes it
                raise


def describe_map(
    found: Survey,
    area: Area | None,
    plans: Sequence[SheetPlan],
    failures: dict[str, str],
    bundle: Bundle,
    settings: MapSettings,
    inputs: RegisterInputs,
    output: OutputFolder,
) -> MapDescription:
    card = bundle.card
    sheets = tuple(
        MappedSheet(plan.store, found.names[path], mask_name(found.stems[path]), Whereabouts.of(path, output.path))
        for plan in plans
        if (path := plan.store.sheet.path) not in failures
    )
    model = {"name": Path(settings.model).name, "architecture": card.architecture, "sha256": bundle.identity}
    failed = [{"input": found.names[path], "reason": reason} for path, reason in sorted(failures.items())]
    facts = {
        "failed": failed + found.gaps,
        "skipped": found.skipped,
        "model": model | {"gsd_range": card.gsd_range},
        "runtime": output.state.get("runtime"),
    }
    if area:
        facts["aoi"] = {"name": area.name, "area_km2": round(area.km2, 6)}
    if found.service:
        facts["service"] = found.service
    return MapDescription(
        sheets=sheets,
        model_outlining=part_of(card, Outlining),
        options=as_recorded(inputs.options),
        energy=inputs.energy,
        value_ranges=found.value_ranges,
        facts=facts,
    )


def check_inputs(found: Survey, output: OutputFolder) -> None:
    """A job resumes on the same inputs. One that cannot be read today has failed, which is no change.

    Only those that failed may have been replaced or removed.
    """
    now: dict[str, str | None] = {input_key(path): None for path in found.failures}
    now |= {input_key(sheet.path): sheet.fingerprint for sheet in found.sheets}
    earlier = output.state.get("inputs")
    if earlier and isinstance(earlier, dict):
        changed = [path for path, version in now.items() if version and path not in earlier]
        changed += [path for path, version in earlier.items() if version and now.get(path, "") not in (version, None)]
        if changed:
            # A block lies under a hash of all that it depends on, so those of unchanged sheets still serve.
            runtime = output.state.get("runtime")
            output.replace_job(f"the input {changed[0]}", keep=(BLOCKS_FOLDER,))
            output.state["runtime"] = runtime
        else:
            now = dict.fromkeys(earlier) | now
    output.state["inputs"] = now


def first_pass(
    plans: Sequence[SheetPlan],
    reader: SheetReader,
    bundle: Bundle,
    segmenter: Segmenter | None,
    settings: MapSettings,
    output: OutputFolder,
    failures: dict[str, str],
) -> None:
    """Predict the blocks that are missing, adding to `failures`."""
    if not failures:  # or they may be the blocks of a sheet that is out of reach today, and of its neighbours
        for stale in set((output.path.absolute() / BLOCKS_FOLDER).glob("*")) - {plan.store.folder for plan in plans}:
            shutil.rmtree(stale, ignore_errors=True)
    for partial in (output.path / BLOCKS_FOLDER).glob(f"*/{PARTIAL_PREFIX}*"):
        partial.unlink()
    tasks = tasks_in_order(plans)
    waiting = [task for task in tasks if not task.plan.store.path(task.window).exists()]
    if not waiting:
        log.info("Every block is already predicted; redoing the register.")
        return
    runtime = segmenter.runtime.description if segmenter else f"Ray, with --runtime={settings.runtime}"
    output.save(runtime=runtime)
    log.info(f"Mapping {len(plans)} sheet(s) with {runtime}.")
    with closing(Progress(tasks, waiting)) as progress:

        def report(task: Task, failure: str | None) -> None:
            progress.advance(task)
            path = task.plan.store.sheet.path
            if failure and path not in failures:
                failures[path] = failure
                output.save(inputs=output.state.get("inputs", {}) | {input_key(path): None})

        wanted = (task for task in waiting if task.plan.store.sheet.path not in failures)
        if segmenter:
            predict_blocks(wanted, segmenter, reader, report)
        else:
            worker = Worker.of(bundle, part_of(settings, RuntimeOptions), output.path.absolute() / JOB_FILE)
            predict_on_cluster(wanted, str(settings.cluster), worker, reader.value_ranges, report)
