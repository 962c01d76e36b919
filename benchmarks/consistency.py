"""The default model's total area for one scene of real tiles: whole, cut into sheets, reprojected and in other depths.

python -m benchmarks.consistency TILES WORK SIDE
"""

import sys
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

import pv_tf
from benchmarks.sheets import load_tiles, write_sheet
from benchmarks.timing import print_row
from pv_tf.geo.blocks import clip, cut, grow


def save(
    source: rasterio.DatasetReader, path: Path, window: Window | None = None, white: np.generic | None = None
) -> Path:
    window = window or Window(0, 0, source.width, source.height)
    pixels = source.read(window=window)
    if white is not None:
        pixels = (pixels / 255 * white).astype(white.dtype)
    place = {"crs": source.crs, "transform": source.window_transform(window), "nodata": source.nodata}
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(
        path, "w", width=window.width, height=window.height, count=3, dtype=pixels.dtype, **place
    ) as raster:
        raster.write(pixels)
    return path


def main(tiles: Path, work: Path, side: int) -> None:
    variants = {"whole": write_sheet(work / "scene.tif", load_tiles(tiles), (side, side), profile={})}
    with rasterio.open(variants["whole"]) as scene:
        for name, margin in (("abutting", 0), ("overlapping", 60)):
            variants[name] = work / name
            for number, window in enumerate(cut(side, side, 750, 750)):
                save(scene, work / name / f"{number}.tif", clip(grow(window, margin), side, side))
        for white in (np.uint16(4095), np.uint16(65535), np.float32(1)):
            variants[f"0 to {white}"] = save(scene, work / f"white_{white}.tif", white=white)
        for code in (3857, 4326, 2228):
            with WarpedVRT(scene, crs=f"EPSG:{code}", resampling=Resampling.lanczos, nodata=0) as warped:
                variants[f"EPSG:{code}"] = save(warped, work / f"crs_{code}.tif")
    areas = {name: pv_tf.map_imagery(path, work / "map", overwrite=True)["area_m2"] for name, path in variants.items()}
    for name, area in areas.items():
        print_row(name, area, f"{area / areas['whole'] - 1:+.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]) / sys.argv[3], int(sys.argv[3]))
