"""`compare` on real tiles whose change is known.

python -m benchmarks.change RECORDS WORK [--model=MODEL] [--split=val] [--faint=P ...]

The later flight is the tiles as they are. The earlier one lacks a quarter of the arrays, which are painted out.
It is also shifted by up to 3 m, each roof in its own way, and has other colours, coarser pixels and another CRS.
A third flight has all that done to it but the painting. Maps that WORK holds already are not made again.
"""

import argparse
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pyproj
import rasterio
import shapely
from affine import Affine

import pv_tf
from benchmarks.timing import print_row
from pv_tf.analysis.region import Region
from pv_tf.geo.ground import reproject
from pv_tf.records.manifest import open_records
from pv_tf.records.schema import read_tiles
from pv_tf.records.tile import Tile
from pv_tf.register.geopackage import read_table
from pv_tf.register.tracing import trace

CRS, OTHER_CRS, CORNER, SPACING = "EPSG:32611", "EPSG:3310", (400_000, 4_000_000), 300
SHIFT_METRES, ROOF_METRES, COARSER, PAINTED_SHARE, PAINT_METRES = 3, 4, 1.15, 0.25, 0.7


def grown(mask: np.ndarray, pixels: float) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5) <= pixels


def painted_out(tile: Tile, gsd: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The image without some of its arrays, and where they were. Labels that all but touch are one array."""
    count, arrays = cv2.connectedComponents(grown(tile.mask, PAINT_METRES / gsd).view(np.uint8))
    paint = np.append(False, random.random(count - 1) < PAINTED_SHARE)[arrays]
    return cv2.inpaint(np.ascontiguousarray(tile.image), paint.view(np.uint8), 3, cv2.INPAINT_TELEA), paint


def flown_again(image: np.ndarray, mask: np.ndarray, gsd: float, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    roofs = grown(mask, ROOF_METRES / gsd)
    _, nearest = cv2.distanceTransformWithLabels((~roofs).view(np.uint8), cv2.DIST_L2, 5)
    angles, lengths = random.random((2, nearest.max() + 1))
    shifts = (SHIFT_METRES / gsd * np.sqrt(lengths) * np.exp(2j * np.pi * angles))[nearest]
    rows, columns = np.indices(mask.shape)
    places = np.dstack([columns + shifts.real, rows + shifts.imag]).astype(np.float32)
    moved = cv2.remap(image, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    lit = (moved / 255) ** random.uniform(0.8, 1.25) * random.uniform(0.85, 1.1) * random.uniform(0.93, 1.07, 3)
    coloured = (255 * lit + random.uniform(0, 15)).clip(0, 255).astype(np.uint8)
    return cv2.resize(coloured, None, fx=1 / COARSER, fy=1 / COARSER, interpolation=cv2.INTER_AREA)


def write_tile(path: Path, image: np.ndarray, corners: np.ndarray, crs: str) -> None:
    """`corners` are the top left, top right and bottom left, in CRS."""
    origin, right, down = np.column_stack(pyproj.Transformer.from_crs(CRS, crs, always_xy=True).transform(*corners.T))
    height, width = image.shape[:2]
    transform = Affine(*np.column_stack([(right - origin) / width, (down - origin) / height, origin]).ravel())
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", "GTiff", width, height, 3, crs, transform, "uint8") as raster:
        raster.write(image.transpose(2, 0, 1))


def write_flights(records: Path, split: str, work: Path) -> Region:
    """Returns the ground that was painted over."""
    painted = []
    for number, tile in enumerate(read_tiles(open_records(records), split)):
        assert tile.gsd, "the records need a pixel size"
        row, column = divmod(number, 20)
        place = Affine.translation(CORNER[0] + column * SPACING, CORNER[1] - row * SPACING)
        place *= Affine.scale(tile.gsd, -tile.gsd)
        corners = np.array([place * corner for corner in ((0, 0), (tile.mask.shape[1], 0), (0, tile.mask.shape[0]))])
        without, paint = painted_out(tile, tile.gsd, np.random.default_rng([1, number]))
        painted += [shapely.affinity.affine_transform(shape, place.to_shapely()) for shape in trace(paint)[0]]
        if not (work / "earlier" / f"{number}.tif").exists():
            write_tile(work / "later" / f"{number}.tif", tile.image, corners, CRS)
            for name, image in (("copy", tile.image), ("earlier", without)):
                write_tile(
                    work / name / f"{number}.tif", flown_again(image, tile.mask, tile.gsd, number), corners, OTHER_CRS
                )
    return Region(np.array(painted))


def measure(work: Path, painted: Region, **options: float) -> None:
    summary = pv_tf.compare_maps(work / "earlier_map", work / "later_map", work / "changes", **options)
    changes, _ = read_table(work / "changes" / "changes.gpkg", "changes")
    later = changes[changes.columns["flight"] == "later"]
    is_new, is_true = later.columns["status"] == "new", painted.shares_of(later.shapes) >= 0.5
    tiles = Region(pv_tf.open_map(work / "later_map").layer("coverage")["geometry"])
    is_inland = is_true & tiles.holds(shapely.buffer(later.shapes, SHIFT_METRES))
    missed = later[is_true & ~is_new].columns
    causes = Counter(reason or status for reason, status in zip(missed["reason"], missed["status"], strict=True))
    hits = int((is_new & is_true).sum())
    copy = pv_tf.compare_maps(work / "copy_map", work / "later_map", work / "no_changes", **options)
    pv_tf.compare_maps(work / "later_map", work / "earlier_map", work / "backwards", **options)
    backwards, _ = read_table(work / "backwards" / "changes.gpkg", "changes")
    removed = backwards.shapes[backwards.columns["status"] == "removed"]
    found_gone = np.count_nonzero(painted.shares_of(reproject(removed, OTHER_CRS, CRS)) >= 0.5)
    print_row(
        str(options.get("faint", "default")),
        f"{int(is_true.sum())} of {len(is_true)}",
        f"{hits / is_new.sum():.3f}",
        f"{hits / is_true.sum():.3f}",
        f"{is_new[is_inland].mean():.3f} of {is_inland.sum()}",
        ", ".join(f"{count} {cause}" for cause, count in causes.most_common()),
        f"{summary['statuses']['removed']['count']}, {summary['removed_kwp'] / summary['earlier']['kwp']:.2%}",
        f"{(copy['added_kwp'] + copy['removed_kwp']) / copy['later']['kwp']:.2%}",
        f"{copy['statuses']['unsure']['kwp'] / copy['later']['kwp']:.2%}",
        f"{found_gone / is_true.sum():.3f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", default="val")
    parser.add_argument("--faint", type=float, nargs="*", default=[])
    options = parser.parse_args()
    painted = write_flights(options.records, options.split, options.work)
    for flight in ("earlier", "later", "copy"):
        pv_tf.map_imagery(options.work / flight, options.work / f"{flight}_map", model=options.model)
    of_copy = ("Copy: changed kWp", "Copy: unsure kWp")
    of_new = ("Precision", "Recall", "Recall away from a tile's edge", "Missed as")
    print_row("--faint", "Painted out", *of_new, "Removed", *of_copy, "Backwards: recall of removed")
    for given in [{"faint": faint} for faint in options.faint] or [{}]:
        measure(options.work, painted, **given)


if __name__ == "__main__":
    main()
