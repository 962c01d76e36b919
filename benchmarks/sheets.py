"""Large sheets to time on: a mosaic of real tiles, written a strip at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.windows import Window

from pv_tf.geo.access import gdal_environment
from pv_tf.geo.discovery import files_below

JPEG = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 85}
CRS, CORNER = "EPSG:32611", (300_000, 4_100_000)


def load_tiles(folder: Path, count: int = 400) -> list[np.ndarray]:
    """The folder's images must all have one size."""
    return [cv2.imread(str(path))[..., ::-1] for path in list(files_below(folder))[:count]]


def write_sheet(
    path: Path,
    tiles: Sequence[np.ndarray],
    size: tuple[int, int],
    gsd: float = 0.3,
    offset: tuple[int, int] = (0, 0),
    dtype: str = "uint8",
    profile: dict[str, Any] = JPEG,
) -> Path:
    """An existing file is kept."""
    if path.exists():
        return path
    (width, height), side, random = size, len(tiles[0]), np.random.default_rng(offset)
    transform = Affine.translation(*CORNER) * Affine.scale(gsd, -gsd) * Affine.translation(*offset)
    place = {"width": width, "height": height, "crs": CRS, "transform": transform}
    draft = path.with_name(f".{path.stem}.tif")
    path.parent.mkdir(parents=True, exist_ok=True)
    with gdal_environment():
        with rasterio.open(draft, "w", count=3, dtype=dtype, **place, **profile) as raster:
            waiting = np.empty((0, width, 3), np.uint8)
            for row in range(0, height, 256):  # whole rows of TIFF tiles, so that none is compressed twice
                while len(waiting) < 256:
                    strip = np.hstack([tiles[index] for index in random.integers(len(tiles), size=width // side + 1)])
                    waiting = np.vstack([waiting, strip[:, :width]])
                rows, waiting = waiting[: min(256, height - row)], waiting[256:]
                scaled = rows if dtype == "uint8" else rows.astype(dtype) * 16
                raster.write(scaled.transpose(2, 0, 1), window=Window(0, row, width, len(rows)))
        if path.suffix == ".jp2":
            rasterio.shutil.copy(draft, path, driver="JP2OpenJPEG", quality=10)
            draft.unlink()
        else:
            draft.rename(path)
    return path
