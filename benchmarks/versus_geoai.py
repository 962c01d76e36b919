"""`predict` against geoai on the same file, each timed as a whole process. The best of the runs counts.

python -m venv geoai && geoai/bin/pip install geoai-py==0.43.1 segmentation-models-pytorch
python -m benchmarks.versus_geoai IMAGERY WORK geoai/bin/python --side=8000 --models default MODEL MODEL+SCREEN
"""

import argparse
import shutil
from pathlib import Path

import rasterio

from benchmarks.sheets import load_tiles, write_sheet
from benchmarks.timing import PV_TF, Timing, print_row, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagery", type=Path, help="a GeoTIFF, or a folder of 0.3 m images to make one from")
    parser.add_argument("work", type=Path)
    parser.add_argument("python", help="the Python that has geoai")
    parser.add_argument("--side", type=int, default=8000, help="of the sheet that is made")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--models", nargs="+", default=["default"])
    options = parser.parse_args()
    side, work, sheet = options.side, options.work, options.imagery
    work.mkdir(parents=True, exist_ok=True)
    if sheet.is_dir():
        sheet = write_sheet(work / f"jpeg_{side}.tif", load_tiles(sheet), (side, side))
    with rasterio.open(sheet) as raster:
        megapixels = raster.width * raster.height / 1e6

    def best(*command: object) -> Timing:
        timings = []
        for _ in range(options.runs):
            shutil.rmtree(work / "map", ignore_errors=True)  # or the job would resume
            timings.append(timed(*command))
        return min(timings, key=lambda timing: timing.seconds)

    print_row("Tool", "Seconds", "Mpx/s", "Peak MB", "Times geoai")
    theirs = best(options.python, Path(__file__).with_name("geoai_side.py"), "predict", sheet, work / "geoai.tif")
    print_row("geoai", theirs.seconds, megapixels / theirs.seconds, round(theirs.peak_megabytes), 1.0)
    for stages in options.models:
        model, _, screen = stages.partition("+")
        ours = best(*PV_TF, "predict", sheet, f"--model={model}", f"--screen={screen}", f"--output={work / 'map'}")
        rate = megapixels / ours.seconds
        print_row(Path(stages).name, ours.seconds, rate, round(ours.peak_megabytes), theirs.seconds / ours.seconds)


if __name__ == "__main__":
    main()
