"""The first step of the second pass: blocks of probabilities to whole arrays. It reads, and writes nothing."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from rasterio.windows import Window

from pv_tf.core.concurrency import cores, map_ahead
from pv_tf.geo.blocks import bounds_of
from pv_tf.imaging.pixels import LEVELS, NODATA, above, resize_mask
from pv_tf.register.description import Outlining
from pv_tf.register.pieces import Pieces, gathered, join_blocks, join_sheets
from pv_tf.register.plane import Plane
from pv_tf.register.store import BlockStore
from pv_tf.register.tracing import trace
from pv_tf.register.views import View, levels_in, window_around

MOST_THREADS = 4
COVERAGE_STEP = 4


@dataclass(frozen=True)
class PackedBlock:
    """A block's mask, held small until all arrays are judged, so that no block is read twice."""

    window: Window
    found: bytes | None
    nodata: bytes | None

    def mask(self) -> np.ndarray:
        shape = (self.window.height, self.window.width)
        mask = unpacked(self.found, shape) if self.found else np.zeros(shape, np.uint8)
        return mask | unpacked(self.nodata, shape) * np.uint8(NODATA) if self.nodata else mask


@dataclass(frozen=True)
class Findings:
    """What one sheet holds, in its own pixels. An array may reach into other sheets."""

    arrays: Pieces
    coreless: Pieces
    covered: shapely.Geometry
    blocks: Sequence[PackedBlock]


def packed(plane: np.ndarray) -> bytes:
    return zlib.compress(np.packbits(plane).tobytes(), 1)


def unpacked(content: bytes, shape: tuple[int, int]) -> np.ndarray:
    return np.unpackbits(np.frombuffer(zlib.decompress(content), np.uint8), count=shape[0] * shape[1]).reshape(shape)


def for_each_sheet[Result](work: Callable[[int, int], Result], plane: Plane) -> Iterator[Result]:
    """Calls `work` with a sheet's number, and with the threads that are left for its blocks."""
    threads = min(cores(), MOST_THREADS)
    # Threads go to the blocks of a few sheets, or to many sheets. On small ones they would only queue for the GIL.
    sheet_threads = 0 if all(sheet.is_small for sheet in plane.sheets) else min(threads, len(plane.sheets))
    block_threads = threads // sheet_threads if 0 < sheet_threads < threads else 0
    return map_ahead(lambda number: work(number, block_threads), range(len(plane.sheets)), sheet_threads)


def detect(stores: Sequence[BlockStore], plane: Plane, outlining: Outlining) -> list[Findings]:
    """Pieces are joined across blocks and sheets before any array is judged by its core."""

    def scan(number: int, threads: int) -> tuple[Pieces, shapely.Geometry, Sequence[PackedBlock]]:
        store = stores[number]
        scanned = map_ahead(lambda at: scan_block(store, at, outlining, plane.gsd(number)), store.windows(), threads)
        pieces, grounds, blocks = zip(*scanned, strict=True)
        return join_blocks(gathered(pieces), store.block_size), shapely.union_all(np.concatenate(grounds)), blocks

    sheets = list(for_each_sheet(scan, plane))
    pieces = [found for found, _, _ in sheets]
    if len(stores) > 1 and not plane.is_stack:
        pieces = join_sheets(pieces, [sheet.grid for sheet in plane.sheets], plane.crs)
    findings = []
    for number, (found, (_, covered, blocks)) in enumerate(zip(pieces, sheets, strict=True)):
        stays = have_core(found, number, stores, plane, outlining)
        findings.append(Findings(found[stays], found[~stays], covered, blocks))
    return findings


def scan_block(
    store: BlockStore, window: Window, outlining: Outlining, gsd: float
) -> tuple[Pieces, np.ndarray, PackedBlock]:
    levels = store.read(window)
    found = above(levels, outlining.threshold)
    if outlining.core_threshold:
        shapes, sums, core_pixels = trace(found, levels, above(levels, outlining.core_threshold))
    else:
        shapes, sums = trace(found, levels)
        core_pixels = np.zeros(len(shapes))
    corner = (window.col_off, window.row_off)
    placed = shapely.transform(shapes, lambda points: points + corner)
    pieces = Pieces(placed, sums / shapely.area(shapes) / LEVELS, core_pixels * gsd**2)
    packed_found = packed(found) if len(shapes) else None
    if levels.max() < NODATA:
        return pieces, np.array([shapely.box(*bounds_of(window))]), PackedBlock(window, packed_found, None)
    valid = levels != NODATA
    return pieces, covered_ground(valid, window), PackedBlock(window, packed_found, packed(~valid))


def covered_ground(valid: np.ndarray, window: Window) -> np.ndarray:
    """Traced on a coarser grid, so that stray nodata pixels do not riddle it with holes."""
    height, width = (-(-side // COVERAGE_STEP) for side in valid.shape)
    coarse = resize_mask(valid, height, width)
    scale, corner = (window.width / width, window.height / height), (window.col_off, window.row_off)
    return shapely.transform(trace(coarse)[0], lambda points: (points * scale).round() + corner)


def have_core(pieces: Pieces, home: int, stores: Sequence[BlockStore], plane: Plane, rule: Outlining) -> np.ndarray:
    """A core that sheets share, and that is too small on each of them, is measured again on all of them together."""
    if not rule.core_threshold:
        return np.ones(len(pieces.shapes), bool)
    needed = rule.core_area * (1 - 1e-9)
    cores, grid = pieces.core.copy(), plane.sheets[home].grid
    short = np.flatnonzero((cores > 0) & (cores < needed))
    on_map = grid.to_map(pieces.shapes[short], plane.crs)
    rows, under = plane.sheets_under(on_map, np.full(len(short), home))
    for row in np.unique(rows[under != home]):
        shape = pieces.shapes[short[row]]
        window = window_around(shape)
        levels = levels_in([stores[number] for number in under[rows == row]], View.of_window(grid, window))
        inside = burnt(np.array([shape]), window, np.zeros_like(levels), 1) > 0
        cores[short[row]] = np.count_nonzero(above(levels, rule.core_threshold) & inside) * plane.gsd(home) ** 2
    return cores >= needed


def burnt(shapes: np.ndarray, window: Window, plane: np.ndarray, value: int) -> np.ndarray:
    """In `plane`, a window of a sheet, set the pixels whose centres the shapes hold. They are in the sheet's pixels."""
    shapes = shapely.clip_by_rect(shapes, *bounds_of(window))
    shapes = shapes[shapely.area(shapes) > 0]
    if len(shapes):
        rasterize(shapes, out=plane, transform=Affine.translation(window.col_off, window.row_off), default_value=value)
    return plane
