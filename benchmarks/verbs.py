"""Each verb on an input and on one ten times its size, if it has one, as whole processes. `predict` is in mapping.py.

python -m benchmarks.verbs TILES WORK
"""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely

from benchmarks.sheets import CORNER, CRS, load_tiles, write_sheet
from benchmarks.timing import PV_TF, print_row, timed
from pv_tf.records.manifest import open_records
from pv_tf.register.tables import Table, write_geopackage

SIDES = (2000, 6400)
COMPACT = ("--flagfile=compact.flags", "--epochs=1", "--steps_per_epoch=100")
ON_ARRAY = "import sys, numpy, pv_tf; pv_tf.load_model().predict(numpy.load(sys.argv[1]))"


def measure(name: str, *arguments: object) -> float:
    shutil.rmtree(str(arguments[-1]).removeprefix("--output="), ignore_errors=True)  # or the job would resume
    return measure_command(name, *PV_TF, *arguments)


def measure_command(name: str, *command: object) -> float:
    timing = timed(*command)
    print_row(name, timing.seconds, round(timing.peak_megabytes))
    return timing.seconds


def main(tiles: Path, work: Path) -> None:
    print_row("Verb", "Seconds", "Peak MB")
    for side in SIDES:
        sheet, records = (
            write_sheet(work / f"jpeg_{side}.tif", load_tiles(tiles), (side, side)),
            work / f"records_{side}",
        )
        x, y = (CORNER + np.random.default_rng(0).uniform(0, 0.3 * side, (side**2 // 50_000, 2)) * (1, -1)).T
        write_geopackage(
            work / "labels.gpkg", {"panels": (Table(shapely.box(x, y, x + 6, y + 4), {}), "Polygon")}, CRS, {}
        )
        labels = (f"--labels={work / 'labels.gpkg'}", "--labelled_area=all")
        seconds = measure(f"prepare, {side} px", "prepare", sheet, *labels, f"--output={records}")
        counts = open_records(records).manifest.counts
        print_row(f"... {sum(counts.values()) / seconds:.0f} tiles a second", "", "")
        measure(f"evaluate, {counts['test']} tiles", "evaluate", f"--data={records}", f"--output={work / 'scores'}")
        timed(*PV_TF, "predict", sheet, f"--output={work / 'map'}", "--overwrite")
        measure_command(f"evaluate --map, {side} px", *PV_TF, "evaluate", f"--map={work / 'map'}", *labels)
        recipe = (*COMPACT, f"--data={records}")
        measure(f"train, {counts['train']} tiles", "train", *recipe, f"--output={work / 'model'}")
        search = ("--batch_sizes=16", "--trials=2", f"--output={work / 'search'}")
        measure(f"tune, {counts['train']} tiles", "tune", *recipe, *search)
    for side in (512, *SIDES):
        with rasterio.open(write_sheet(work / f"jpeg_{side}.tif", load_tiles(tiles), (side, side))) as raster:
            np.save(work / "pixels.npy", cv2.merge(list(raster.read())))
        measure_command(f"load_model().predict, {side} px", sys.executable, "-c", ON_ARRAY, work / "pixels.npy")
    measure("demo", "demo", f"--output={work / 'demo'}")
    for target, flags in (("onnx", ()), ("tensorrt", ("--precision=fp16",)), ("saved_model", ())):
        measure(f"export {target}", "export", target, *flags, f"--output={work / target}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
