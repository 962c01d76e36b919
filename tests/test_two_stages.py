"""A screen before the deciding network: the same map for less work, however the ground is cut."""

import dataclasses
import json
import shutil

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import numpy_helper

import pv_tf
from pv_tf.imaging.pixels import LOWEST_THRESHOLD
from pv_tf.inference.bundle import open_bundle
from pv_tf.inference.card import Card
from pv_tf.inference.lattice import Axis, Lattice
from pv_tf.inference.screening import ScreenedSegmenter
from pv_tf.inference.segmenter import Segmenter
from tests.drawing import BOX_PIXELS, box_mask, grid, painted, write_blue_model, write_raster
from tests.helpers import call

CARD = Card(architecture="", bands=3, window_size=32, overlap=8, gsd_range=[0.16, 0.16], threshold=0.5)
SCREEN = dataclasses.replace(CARD, window_size=64, gsd_range=[0.3, 0.3])


class Answer:
    """A runtime that applies a function to each window, and counts them."""

    description = "a function"

    def __init__(self, function):
        self.function, self.windows = function, 0

    def run(self, windows):
        for window in windows:
            self.windows += 1
            yield self.function(window).astype(np.float32)


def blueness(window):
    return np.clip((window[..., 2] - 60.0) / 180, 0, 1)


def changed_card(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return folder


@pytest.fixture
def two_stages(tmp_path):
    folder = changed_card(write_blue_model(tmp_path / "model"), has_screen=True)
    changed_card(write_blue_model(folder / "screen"), gsd_range=[0.4, 0.4])
    return folder


@given(st.integers(1, 150), st.integers(1, 150), st.integers(-999, 999), st.sampled_from([0.3, 0.8, 1, 1.9]), st.data())
def test_chosen_cells_give_back_what_their_windows_say(height, width, origin, zoom, data):
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    image, flagged = random.random((height, width), np.float32), random.random((height, width)) < 0.002
    lattice = Lattice.around(flagged, Axis.of(CARD, zoom, origin), Axis.of(CARD, zoom, -origin), (height, width))
    covered, result = lattice.covered(), np.zeros_like(image)
    lattice.blend(lattice.windows(image), result)
    assert covered[flagged].all() and len(lattice.cells) <= flagged.sum()
    assert np.allclose(result[covered], image[covered], atol=1e-5) and (result <= image + 1e-5).all()


@given(st.integers(0, 99), st.integers(0, 70), st.integers(1, 50))
def test_windows_that_only_see_context_are_not_run(origin, start, length):
    image, part = np.random.default_rng(origin).random((200, 200), np.float32), slice(start, start + length)
    whole = Lattice.around(image > 0.999, Axis.of(CARD, 1, origin), Axis.of(CARD, 1, origin), image.shape)
    fewer, results = whole.reaching(part, part), np.zeros((2, 200, 200), np.float32)
    for lattice, result in zip((whole, fewer), results, strict=True):
        lattice.blend((window * 0 + window.mean() for window in lattice.windows(image)), result)
    assert len(fewer.cells) < len(whole.cells) and np.allclose(*results[:, part, part], atol=1e-6)


def test_only_flagged_ground_is_redrawn_and_the_rest_keeps_a_faint_trace():
    image = painted(box_mask([(100, 100, 120, 120)], 600, 600))
    image[400:430, 400:430, 2] = 70  # under the screening threshold
    deciding = Answer(blueness)
    probability = ScreenedSegmenter(CARD, deciding, Segmenter(SCREEN, Answer(blueness))).predict(image, gsd=0.16)
    assert np.array_equal(probability > 0.5, image[..., 2] > 200)
    assert deciding.windows <= 9
    assert 0 < probability[415, 415] < LOWEST_THRESHOLD and probability[300, 300] == 0


def test_a_window_on_a_border_is_run_once_unless_its_pixels_differ():
    image = np.random.default_rng(0).integers(200, 240, (72, 200, 3), np.uint8)
    halves = (slice(0, 72), slice(0, 100)), (slice(0, 72), slice(100, 200))

    def run(*parts):
        deciding = Answer(blueness)
        stages = ScreenedSegmenter(CARD, deciding, Segmenter(SCREEN, Answer(blueness)))
        pieces = [stages.piece(part, pixels, None, (0.16, 0.16), wanted=part) for pixels, part in parts]
        return np.hstack([result[part] for part, result in stages.stream(pieces)]), deciding.windows

    whole, fewest = run((image, (slice(0, 72), slice(0, 200))))
    joined, windows = run((image, halves[0]), (image, halves[1]))
    assert np.array_equal(joined, whole) and windows == fewest
    other, windows = run((image, halves[0]), (image - 1, halves[1]))
    assert (other[:, 100:] < whole[:, 100:]).all() and windows > fewest


@pytest.mark.parametrize("gsd", [0.1, 0.25])
def test_windows_lie_on_the_same_ground_however_it_is_cut(tmp_path, mapped, gsd):
    """The deciding network here sees a window's border as blue, so its map shows where the windows were."""
    model = changed_card(write_blue_model(tmp_path / "model", reach=41), gsd_range=[0.16, 0.16], overlap=8)
    pixels, screen = painted(box_mask([(30, 30, 570, 470)], 600, 500)), write_blue_model(tmp_path / "screen")
    options = {"model": model, "screen": screen, "threshold": 0.9}
    whole = mapped(write_raster(tmp_path / "whole.tif", pixels, grid(gsd)), **options).mask()
    for name, (top, left), part in (
        ("a", (0, 0), pixels[:, :277]),
        ("b", (0, 277), pixels[:211, 277:]),
        ("c", (211, 277), pixels[211:, 277:]),
    ):
        write_raster(tmp_path / f"cut/{name}.tif", part, grid(gsd, left, top))
    cut = mapped(tmp_path / "cut", **options)
    assert 0.5 < whole[80:420, 80:520].mean() < 0.98
    assert np.array_equal(np.hstack([cut.mask("a"), np.vstack([cut.mask("b"), cut.mask("c")])]), whole)


@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
def test_a_folder_with_a_screen_maps_like_its_deciding_network(tmp_path, mapped, two_stages, runtime):
    sheet = write_raster(tmp_path / "sheet.tif", painted(box_mask()))
    assert mapped(sheet, model=two_stages, runtime=runtime).mask().sum() == BOX_PIXELS
    assert np.array_equal(pv_tf.load_model(two_stages, runtime).mask(painted(box_mask()), 0.2), box_mask())


def test_the_screen_decides_what_is_seen_and_belongs_to_the_job(tmp_path, mapped, two_stages):
    sheet = write_raster(tmp_path / "sheet.tif", painted(box_mask()))
    graph = onnx.load(two_stages / "screen/model.onnx")
    graph.graph.initializer[1].CopyFrom(numpy_helper.from_array(np.float32([-30]), "bias"))
    onnx.save(graph, two_stages / "screen/model.onnx")
    blind = mapped(sheet, model=two_stages)
    assert blind.summary["count"] == 0
    assert mapped(sheet, model=two_stages, screen="none").summary["count"] == 3
    with pytest.raises(pv_tf.PvTfError, match="different job"):
        mapped(sheet, model=two_stages, screen="none", output=blind.folder)
    shutil.rmtree(two_stages / "screen")
    with pytest.raises(pv_tf.PvTfError, match="lacks its screen"):
        mapped(sheet, model=two_stages)


def test_an_export_takes_the_screen_along(tmp_path, two_stages):
    assert call("export onnx", f"--model={two_stages}", f"--output={tmp_path / 'export'}") == 0
    assert open_bundle(tmp_path / "export").signature == open_bundle(two_stages).signature


def test_an_array_without_a_sure_core_is_dropped_whole():
    image = np.full((64, 64, 3), 60, np.uint8)
    image[5:25, 5:25, 2] = image[35:55, 35:55, 2] = 180
    image[10:17, 10:17, 2] = image[40:46, 40:46, 2] = 240  # just over and just under a square metre
    mask = Segmenter(dataclasses.replace(CARD, core_threshold=0.9), Answer(blueness)).mask(image, 0.16)
    assert np.array_equal(mask, box_mask([(5, 5, 25, 25)], 64, 64))
