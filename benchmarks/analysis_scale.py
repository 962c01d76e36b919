"""The verbs that work on finished maps, from the command line and from Python, as whole processes.

python -m benchmarks.analysis_scale WORK [KM]

The maps are drawn, KM (10) wide, at 0.3 m. Each km² has 1,000 arrays, and brings 10,000 rows to the registers.
Roofs hold two arrays and shift by up to 3 m. A fifth of the later arrays are new, and a tenth are extended.
The model is unsure of a third of the arrays, so that `compare` looks at their imagery.
One register is national, with a row for most roofs; the other has every row inside the imagery.
"""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import rasterio
from affine import Affine

import pv_tf
from benchmarks.sheets import CORNER, CRS
from benchmarks.timing import PV_TF, print_row, timed
from pv_tf.core.outputs import OutputFolder
from pv_tf.geo.access import gdal_environment
from pv_tf.geo.reader import SheetReader
from pv_tf.geo.sheets import ImageryOptions, describe_sheet
from pv_tf.register.delivery import deliver
from pv_tf.register.description import MapDescription, MappedSheet, Outlining
from pv_tf.register.folder import MapFolder
from pv_tf.register.inputs import RegisterOptions, load_register_inputs
from pv_tf.register.store import BlockStore
from pv_tf.register.whereabouts import Whereabouts

GSD, SHEET_PIXELS, BLOCK, PLOT_METRES = 0.3, 3328, (2304, 2304), 25
ROOFS_PER_SHEET, ROWS_PER_SHEET, DECISIONS = 500, 10_000, 500


def outlines(middles: np.ndarray, turns: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Two rectangles for each roof. Places are complex numbers: metres east and south of the corner."""
    one = np.array([0, 1, 1, 0]) * lengths[:, None] - 4 + np.array([0.5j, 0.5j, 3.5j, 3.5j])
    return (np.stack([one, one.conj()], axis=1) * turns[:, None, None] + middles[:, None, None]).reshape(-1, 4)


def write_map(folder: Path, arrays: np.ndarray, sheets_a_side: int) -> None:
    """With the probabilities drawn, and imagery that is grey."""
    if (folder / "summary.json").exists():
        return
    corners, sheets = np.dstack([arrays.real, arrays.imag]) / GSD, []
    with gdal_environment(), OutputFolder(folder, "predict", {}, overwrite=False) as output:
        for number in range(sheets_a_side**2):
            origin = np.array(divmod(number, sheets_a_side)) * SHEET_PIXELS
            path = folder.parent / f"sheet_{number}.tif"
            transform = Affine.translation(*CORNER) * Affine.scale(GSD, -GSD) * Affine.translation(*origin)
            if not path.exists():
                size, storage = (SHEET_PIXELS, SHEET_PIXELS), {"tiled": True, "compress": "jpeg"}
                with rasterio.open(path, "w", "GTiff", *size, 3, CRS, transform, "uint8", **storage) as raster:
                    raster.write(np.full((3, *size), 128, np.uint8))
            levels = np.zeros((SHEET_PIXELS, SHEET_PIXELS), np.uint8)
            is_near = (abs(corners[:, 0] - origin - SHEET_PIXELS / 2) < SHEET_PIXELS / 2 + 100).all(axis=1)
            for index in np.flatnonzero(is_near):
                ring = np.rint(corners[index] - origin).astype(np.int32)
                cv2.polylines(levels, [ring], True, 20, 3)
                cv2.fillConvexPoly(levels, ring, 250 if index % 3 else 215)
            store = BlockStore(describe_sheet(str(path), ImageryOptions()), folder / "blocks" / str(number), BLOCK)
            for window in store.windows():
                store.write(window, levels[window.toslices()], np.zeros((8, 8, 3), np.uint8))
            sheets.append(MappedSheet(store, path.name, f"masks/{path.name}", Whereabouts.of(str(path), folder)))
        options = RegisterOptions()
        facts = {"failed": [], "model": {"name": "", "architecture": "", "sha256": ""}, "runtime": ""}
        description = MapDescription(
            sheets=tuple(sheets),
            model_outlining=Outlining(),
            options=options,
            energy=None,
            value_ranges={},
            facts=facts,
        )
        inputs = load_register_inputs(options, description.plane.sheets)
        deliver(MapFolder(folder, description, SheetReader()), inputs, options, output)


def write_register(path: Path, places: np.ndarray, random: np.random.Generator) -> None:
    if not path.exists():
        columns = {
            "id": [f"SEE{number:012}" for number in range(len(places))],
            "town": random.choice(["Upper Town", "Lower Town", "New Town"], len(places)),
            "x": (CORNER[0] + places.real).round(1),
            "y": (CORNER[1] - places.imag).round(1),
            "kwp": random.uniform(6, 14, len(places)).round(2),
            "started": np.datetime64("2010-01-01") + random.integers(5500, size=len(places)),
        }
        pd.DataFrame(columns).to_csv(path, index=False)


def write_inputs(work: Path, sheets_a_side: int) -> None:
    random, width = np.random.default_rng(0), GSD * SHEET_PIXELS * sheets_a_side
    roofs, rows = ROOFS_PER_SHEET * sheets_a_side**2, ROWS_PER_SHEET * sheets_a_side**2

    def within(metres: float, count: int) -> np.ndarray:
        return metres * np.sqrt(random.random(count)) * np.exp(2j * np.pi * random.random(count))

    side, all_roofs = int(width / PLOT_METRES), roofs * 6 // 5
    east, south = np.divmod(random.choice(side**2, all_roofs, replace=False), side)
    middles, turns = (east + 0.5 + 1j * (south + 0.5)) * PLOT_METRES, np.exp(2j * np.pi * random.random(all_roofs))
    lengths = random.uniform(5, 9, all_roofs)
    grown = lengths + 4 * (random.random(all_roofs) < 0.1)
    write_map(work / "earlier", outlines(middles + within(3, all_roofs), turns, lengths)[-2 * roofs :], sheets_a_side)
    write_map(work / "later", outlines(middles, turns, grown)[: 2 * roofs], sheets_a_side)
    registered = (middles + within(10, all_roofs))[roofs // 10 : roofs]
    for name, metres in (("national", 20 * width), ("local", width)):
        others = metres * (random.random(rows - len(registered)) + 1j * random.random(rows - len(registered)))
        write_register(work / f"{name}.csv", np.append(registered, others), random)


def measure(name: str, verb: str, function: str | None, *inputs: Path, **options: object) -> None:
    paths = [str(path) for path in inputs]
    commands = [(*PV_TF, verb, *paths, *(f"--{key}={value}" for key, value in options.items()))]
    if function:
        commands.append((sys.executable, "-c", f"import pv_tf; pv_tf.{function}(*{paths!r}, **{options!r})"))
    timings = []
    for command in commands:
        if "output" in options:
            shutil.rmtree(str(options["output"]), ignore_errors=True)
        timings.append(timed(*command))
    print_row(name, round(max(timing.peak_megabytes for timing in timings)), *(timing.seconds for timing in timings))


def main(work: Path, sheets_a_side: int) -> None:
    work = work / f"{sheets_a_side}_km"
    work.mkdir(parents=True, exist_ok=True)
    write_inputs(work, sheets_a_side)
    earlier, later, output = work / "earlier", work / "later", str(work / "output")
    (later / "review.gpkg").unlink(missing_ok=True)

    print_row("Job", "Peak MB", "Seconds, command", "Seconds, Python")
    measure("rebuild", "rebuild", "rebuild_map", later)
    measure("compare", "compare", "compare_maps", earlier, later, output=output)
    for name in ("national", "local"):
        options = {"register_crs": CRS, "flown": "2024", "output": output}
        measure(f"match, {name}", "match", "match_register", later, work / f"{name}.csv", **options)
    folder = pv_tf.open_map(later)
    decided = np.random.default_rng(0).choice(folder.layer()["geometry"], DECISIONS, replace=False)
    folder.review.decide("pv", decided[::2])
    folder.review.decide("not_pv", decided[1::2])
    measure("audit", "audit", "audit_map", later, cells=60)
    measure("rebuild, with decisions", "rebuild", None, later)
    measure("compare, with decisions", "compare", None, earlier, later, output=output)
    measure("prepare, from the decisions", "prepare", None, later, output=output)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 10)
