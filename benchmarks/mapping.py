"""`predict` on each kind of input, as a whole process.

python -m benchmarks.mapping TILES WORK [CASE...]
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import rasterio

from benchmarks.sheets import load_tiles, write_sheet
from benchmarks.timing import PV_TF, print_row, timed
from pv_tf.geo.discovery import find_rasters

API = "import sys, pv_tf; pv_tf.map_imagery(sys.argv[1], sys.argv[2], overwrite=True)"


def cases(tiles_folder: Path, work: Path) -> dict[str, Callable[[], Path]]:
    tiles = load_tiles(tiles_folder)

    def square(side: int) -> Path:
        return write_sheet(work / f"jpeg_{side}.tif", tiles, (side, side))

    def many(count: int, side: int) -> Path:
        folder = work / f"{count}_of_{side}"
        for number in range(count):
            write_sheet(folder / f"{number}.tif", tiles, (side, side), offset=(number % 25 * side, number // 25 * side))
        return folder

    def five_centimetres() -> Path:
        enlarged = [cv2.resize(tile, None, fx=6, fy=6) for tile in tiles[:30]]
        return write_sheet(work / "5cm.tif", enlarged, (12_000, 12_000), gsd=0.05)

    striped = {"compress": "deflate", "zlevel": 1}
    return {
        "512": lambda: square(512),
        "512_api": lambda: square(512),
        "8000": lambda: square(8000),
        "8000_api": lambda: square(8000),
        "20000": lambda: square(20_000),
        "40000": lambda: square(40_000),
        "500_sheets": lambda: many(500, 2000),
        "1000_small_files": lambda: many(1000, 256),
        "striped_200000_wide": lambda: write_sheet(work / "wide.tif", tiles, (200_000, 600), profile=striped),
        "jpeg2000": lambda: write_sheet(work / "wavelet.jp2", tiles, (6000, 6000), profile={}),
        "16_bit": lambda: write_sheet(work / "deep.tif", tiles, (8000, 8000), dtype="uint16", profile={"tiled": True}),
        "5_cm": five_centimetres,
    }


def megapixels(source: Path) -> float:
    total = 0
    for path in find_rasters([source]):
        with rasterio.open(path) as raster:
            total += raster.width * raster.height
    return total / 1e6


def main(tiles: str, work: str, *names: str) -> None:
    known, output = cases(Path(tiles), Path(work)), Path(work) / "map"
    print_row("Input", "Mpx", "Arrays", "Seconds", "Mpx/s", "Peak MB")
    for name in names or known:
        source = known[name]()
        command = (*PV_TF, "predict", source, f"--output={output}", "--overwrite")
        timing = timed(sys.executable, "-c", API, source, output) if name.endswith("_api") else timed(*command)
        size, count = megapixels(source), json.loads((output / "summary.json").read_text())["count"]
        print_row(name, size, count, timing.seconds, size / timing.seconds, round(timing.peak_megabytes))


if __name__ == "__main__":
    main(*sys.argv[1:])
