"""Window, tiling and geometry arithmetic, on generated cases."""

import cv2
import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rasterio.features import rasterize, shapes

from data_prep.splitting import deal
from pv_tf.core.recycling import Recycler
from pv_tf.geo.blocks import clip, cut, grow
from pv_tf.geo.ground import Grid
from pv_tf.geo.reader import to_bytes
from pv_tf.imaging.pixels import mirrored, quantise, resize, resize_roughly, zoomed
from pv_tf.inference.blending import window_starts
from pv_tf.inference.card import Card
from pv_tf.inference.segmenter import Piece, Segmenter
from pv_tf.mapping.planning import block_side
from pv_tf.register.pieces import Pieces, gathered, join_blocks
from pv_tf.register.tidying import tidy
from pv_tf.register.tracing import trace

masks = arrays(bool, st.tuples(st.integers(1, 14), st.integers(1, 14)), fill=st.nothing())
seeds = st.integers(0, 2**32 - 1)


class FirstBand:
    """A runtime that reads ahead, as the real ones do."""

    description = "test"
    count = 0

    def run(self, windows):
        results = [window[..., 0] / np.float32(255) for window in windows]
        self.count += len(results)
        return iter(results)


def card(window=32, overlap=8):
    return Card(architecture="", bands=3, window_size=window, overlap=overlap, gsd_range=[0.1, 0.35], threshold=0.5)


@given(st.integers(0, 3000), st.integers(2, 400), st.floats(0, 0.5))
def test_windows_cover_with_overlap_and_none_is_spare(extra, window, share):
    length, overlap = window + extra, int(window * share)
    starts = window_starts(length, window, overlap)
    assert (starts[0], starts[-1]) == (0, extra)
    assert all(0 < step <= window - overlap for step in np.diff(starts))
    assert len(starts) == 1 or (len(starts) - 1) * (window - overlap) + overlap < length


@given(st.integers(1, 120), st.integers(1, 120), st.integers(0, 16), seeds)
def test_blending_returns_a_pointwise_result_unchanged(height, width, overlap, seed):
    image = np.random.default_rng(seed).integers(1, 256, (height, width, 3), np.uint8)
    assert np.abs(Segmenter(card(32, overlap), FirstBand()).predict(image) - image[..., 0] / 255).max() < 1e-5


@given(seeds, st.integers(0, 16))
def test_blending_past_empty_windows_and_into_bytes(seed, overlap):
    random = np.random.default_rng(seed)
    image = random.integers(1, 256, (150, 70, 3), np.uint8) * (random.random((150, 1, 1)) < 0.03)
    segmenter, pieces = Segmenter(card(32, overlap), FirstBand()), [Piece(None, image)]
    ((_, probability),), ((_, levels),) = segmenter.stream(pieces), segmenter.stream(pieces, quantised=True)
    assert np.abs(probability - image[..., 0] / 255).max() < 1e-5
    assert (levels == quantise(probability)).all()


@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 6), st.lists(st.integers(0, 20), min_size=4, max_size=4))
def test_mirroring_agrees_with_numpy(height, width, bands, margins):
    image = np.arange(height * width * bands, dtype=np.uint8).reshape(height, width, bands)
    assert np.array_equal(mirrored(image, *margins), np.pad(image, [margins[:2], margins[2:], (0, 0)], "symmetric"))


@given(
    arrays(st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f4", "f8"]), (3, 7)),
    st.sampled_from([(0, 1), (0, 4095), (-100, 100), (30, 200.5)]),
)
def test_scaling_rounds_and_saturates(values, limits):
    exact = np.interp(np.where(values == values, values, float(limits[0])), limits, (0, 255))
    with np.errstate(over="ignore"):
        assert np.abs(to_bytes(values, *limits) - exact).max() < 0.501


@given(st.floats(0, 360), st.integers(-5000, 5000), st.integers(-5000, 5000))
def test_only_grids_that_differ_by_whole_pixels_have_a_shift(angle, across, down):
    transform = Affine.translation(500_000, 5_400_000) * Affine.rotation(angle) * Affine.scale(0.2, -0.2)
    grid, beside = Grid(transform, "EPSG:32632"), transform * Affine.translation(across, down)
    assert Grid(beside, grid.crs).shift_to(grid) == (across, down)
    assert Grid(beside, "EPSG:32633").shift_to(grid) is None
    assert Grid(beside * Affine.translation(0.3, 0), grid.crs).shift_to(grid) is None
    assert Grid(beside * Affine.scale(1.001), grid.crs).shift_to(grid) is None


def test_memory_is_recycled_only_after_its_last_view():
    memory = Recycler()
    view = memory.empty((8, 8), "float32")[2:].T
    address = view.ctypes.data - 2 * 8 * 4
    other = memory.empty((8, 8), "float32")
    assert not np.shares_memory(view, other)
    del view
    assert memory.empty((4, 4), "uint8").ctypes.data == address


def test_windows_of_nodata_are_skipped():
    runtime, valid, image = FirstBand(), np.zeros((200, 200), bool), np.full((200, 200, 3), 255, np.uint8)
    valid[:5, :5] = True
    pieces = [Piece("empty", image, valid & False), Piece("corner", image, valid)]
    results = dict(Segmenter(card(), runtime).stream(pieces))
    assert runtime.count == 1
    assert results["corner"][valid] == pytest.approx(1) and not results["empty"].any()


@given(*[st.integers(1, 60)] * 4, st.integers(0, 70))
def test_blocks_cover_once_and_their_halos_stay_inside(width, height, block_width, block_height, halo):
    covered = np.zeros((height, width), int)
    for block in cut(width, height, block_width, block_height):
        covered[block.toslices()] += 1
        grown = clip(grow(block, halo), width, height)
        assert covered[grown.toslices()].shape == (grown.height, grown.width)
    assert (covered == 1).all()


@given(st.integers(1, 200_000), st.floats(1 / 16, 6), st.integers(-50, 4096), st.integers(0, 500))
def test_block_sides_are_bounded(length, zoom, most, halo):
    side = block_side(length, zoom, card(320, 32), most, halo)
    assert side % 256 == 0 and 256 <= side <= max(256, min(most, 2560 / zoom))


def test_a_block_leaves_room_for_its_halo_in_its_windows():
    def windows(side):
        return 100_000 / side * len(window_starts(zoomed(side + 2 * 99, 0.6877), 320, 32))

    chosen = block_side(100_000, 0.6877, card(320, 32), 2874, halo=99)
    assert chosen == min(range(1536, 2874, 256), key=windows)


@given(st.integers(40, 300), st.integers(40, 300), st.floats(0.1, 2), st.sampled_from([1, 3, 5]))
def test_rough_resizing_keeps_a_slope_in_its_place(height, width, zoom, bands):
    slope = np.add.outer(np.linspace(0, 120, height), np.linspace(0, 120, width)).astype(np.uint8)
    image, size = np.dstack([slope] * bands), (zoomed(height, zoom), zoomed(width, zoom))
    rough = resize_roughly(image, *size)
    assert rough.shape == (*size, bands)
    assert np.abs(rough.astype(int) - resize(image, *size)).max() <= 4 + 240 / min(size) / 2


@given(masks)
def test_tracing_agrees_with_gdal(mask):
    values = np.arange(mask.size).reshape(mask.shape)
    polygons, sums = trace(mask, values)
    assert shapely.is_valid(polygons).all()
    assert len(polygons) == len(list(shapes(mask.view(np.uint8), mask, connectivity=4)))
    for polygon, total in zip(polygons, sums, strict=True):
        inside = rasterize([polygon], mask.shape) > 0
        assert (mask[inside].all(), polygon.area, total) == (True, inside.sum(), values[inside].sum())
    assert shapely.area(polygons).sum() == mask.sum()


def test_tracing_a_mask_of_many_bands_of_rows():
    mask = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((3000, 40)), (0, 0), 2) > 0.2
    values = np.arange(mask.size).reshape(mask.shape)
    polygons, sums = trace(mask, values)
    labels = rasterize(zip(polygons, range(1, len(polygons) + 1), strict=True), mask.shape, dtype="int32")
    assert ((labels > 0) == mask).all() and len(polygons) == len(list(shapes(mask.view(np.uint8), mask)))
    assert (np.bincount(labels.ravel(), values.ravel())[1:] == sums).all()


@given(masks, st.integers(1, 6), st.integers(1, 6))
def test_joining_blocks_equals_tracing_the_whole(mask, block_width, block_height):
    values, parts = np.arange(mask.size).reshape(mask.shape), []
    for block in cut(*mask.shape[::-1], block_width, block_height):
        polygons, sums = trace(mask[block.toslices()], values[block.toslices()])
        moved = shapely.transform(
            polygons, lambda points, block=block: points + np.array([block.col_off, block.row_off])
        )
        parts.append(Pieces(moved, sums / shapely.area(polygons), sums))
    joined, (whole, sums) = join_blocks(gathered(parts), (block_width, block_height)), trace(mask, values)
    assert sorted(shapely.area(joined.shapes)) == sorted(shapely.area(whole))
    assert sorted(joined.confidence * shapely.area(joined.shapes)) == pytest.approx(sorted(sums))
    assert sorted(joined.core) == sorted(sums)


@given(seeds, st.floats(0.5, 5))
def test_tidy_outlines_keep_area_and_place(seed, smoothness):
    mask = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((48, 48)), (0, 0), smoothness) > 0.02
    traced = trace(mask, mask)[0]
    tidied = tidy(traced)
    assert shapely.is_valid(tidied).all()
    assert shapely.area(tidied) == pytest.approx(shapely.area(traced), rel=0.01)
    assert (shapely.hausdorff_distance(tidied, traced) < 3.5).all()


@given(st.floats(0, 90))
def test_a_turned_rectangle_loses_its_staircase(angle):
    mask = rasterize([shapely.affinity.rotate(shapely.box(20, 30, 60, 48), angle)], (80, 80)) > 0
    assert shapely.get_num_coordinates(tidy(trace(mask, mask)[0])) <= 12


@given(st.lists(st.integers(1, 9), min_size=3, max_size=200), seeds)
def test_dealing_keeps_groups_whole_and_near_their_shares(sizes, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    splits = deal(groups, (70, 15, 15), seed)
    assert len(set(zip(groups, splits, strict=True))) == len(sizes)
    assert set(splits) == {0, 1, 2}
    assert (np.bincount(splits) <= np.array([0.7, 0.15, 0.15]) * len(groups) + 9).all()
