"""`prepare` and `evaluate` on an input and on one ten times its size, and the other verbs, as whole processes.

python -m benchmarks.verbs TILES WORK
"""

import sys
from pathlib import Path

import numpy as np
import shapely

from benchmarks.sheets import CORNER, CRS, load_tiles, write_sheet
from benchmarks.timing import PV_TF, print_row, timed
from pv_tf.records.manifest import open_records
from pv_tf.register.tables import Table, write_geopackage


def measure(name: str, *arguments: object) -> float:
    timing = timed(*PV_TF, *arguments, "--overwrite")
    print_row(name, timing.seconds, round(timing.peak_megabytes))
    return timing.seconds


def main(tiles: Path, work: Path) -> None:
    print_row("Verb", "Seconds", "Peak MB")
    for side in (6400, 20_000):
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
    measure("demo", "demo", f"--output={work / 'demo'}")
    for target, flags in (("onnx", ()), ("tensorrt", ("--precision=fp16",)), ("saved_model", ())):
        measure(f"export {target}", "export", target, *flags, f"--output={work / target}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
