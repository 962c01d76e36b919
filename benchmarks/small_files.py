"""One sheet against the same pixels in many small files, as whole processes.

python -m benchmarks.small_files SHEET WORK [SIDE]
"""

import shutil
import sys
from pathlib import Path

import rasterio

import pv_tf
from benchmarks.timing import PV_TF, print_row, timed
from pv_tf.geo.blocks import cut


def write_files(sheet: Path, folder: Path, side: int) -> None:
    """Without loss, so that any difference in the result is the mapping's."""
    if folder.exists():
        return
    folder.mkdir(parents=True)
    with rasterio.open(sheet) as source:
        for window in cut(source.width, source.height, side, side):
            profile = source.meta | {"driver": "GTiff", "width": window.width, "height": window.height}
            profile |= {"transform": source.window_transform(window), "compress": "deflate", "zlevel": 1}
            with rasterio.open(folder / f"{window.row_off}_{window.col_off}.tif", "w", **profile) as part:
                part.write(source.read(window=window))


def main(sheet: Path, work: Path, side: int) -> None:
    folder, output = work / f"{sheet.stem}_{side}", work / "map"
    write_files(sheet, folder, side)
    print_row("Input", "Arrays", "m²", "Seconds", "Peak MB")
    for name, imagery in (("The sheet", sheet), (f"{len(list(folder.iterdir())):,} files of {side} px", folder)):
        shutil.rmtree(output, ignore_errors=True)
        timing = timed(*PV_TF, "predict", str(imagery), f"--output={output}")
        summary = pv_tf.open_map(output).summary
        print_row(name, summary["count"], round(summary["area_m2"]), timing.seconds, round(timing.peak_megabytes))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 256)
