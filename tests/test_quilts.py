"""Small sheets that abut are mapped as one image, and still fail and resume one by one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window, union

from pv_tf.inference.segmenter import Segmenter
from pv_tf.mapping.quilts import rectangles
from tests.drawing import grid, ground_box, write_blue_model, write_layer, write_raster
from tests.test_jobs import SCENE, write_sheets

windows = st.builds(Window, st.integers(-2, 3), st.integers(-2, 3), st.integers(1, 2), st.integers(1, 2))


@given(st.lists(windows, max_size=30))
def test_each_patch_is_in_one_rectangle_which_has_no_gap_or_overlap(given_windows):
    found = rectangles([(window, number) for number, window in enumerate(given_windows)])
    assert sorted(number for patches in found for _, number in patches) == list(range(len(given_windows)))
    for patches in found:
        whole = union(*(window for window, _ in patches))
        assert (whole.col_off, whole.row_off) == (patches[0][0].col_off, patches[0][0].row_off)
        pixels = [(w.col_off + x, w.row_off + y) for w, _ in patches for x in range(w.width) for y in range(w.height)]
        assert len(pixels) == len(set(pixels)) == whole.width * whole.height


@pytest.fixture
def wide_model(tmp_path):
    return write_blue_model(tmp_path / "wide", reach=5)


def blocks(folder):
    return {path: path.read_bytes() for path in folder.glob("blocks/*/*.tif")}


def test_small_sheets_need_no_more_windows_than_the_one_that_they_were_cut_from(tmp_path, mapped, monkeypatch):
    run, seen = Segmenter.probabilities, []
    monkeypatch.setattr(Segmenter, "probabilities", lambda *given: (seen.append(1) or each for each in run(*given)))
    monkeypatch.setattr("pv_tf.mapping.planning.ground_origin", lambda _: (0, 0))  # all in one cell
    mapped(write_raster(tmp_path / "whole.tif", SCENE))
    whole = len(seen)
    mapped(write_sheets(tmp_path / "in", side=130))
    assert len(seen) == 2 * whole > 0


def test_ragged_sheets_with_a_gap_and_a_blank_give_the_whole_scenes_mask(tmp_path, mapped, wide_model):
    whole = mapped(write_raster(tmp_path / "whole.tif", SCENE), model=wide_model).mask()
    folder = write_sheets(tmp_path / "in", side=140)
    (folder / "140_420.tif").unlink()
    write_raster(folder / "420_140.tif", np.zeros((140, 140, 3), np.uint8), grid(0.2, 140, 420), nodata=0)
    found = mapped(folder, model=wide_model)
    for row, column in ((0, 0), (0, 140), (0, 280), (140, 140), (140, 280), (280, 0), (280, 280), (560, 560)):
        assert (found.mask(f"{row}_{column}") == whole[row : row + 140, column : column + 140]).all()
    assert found.summary["covered_km2"] == pytest.approx((600**2 - 2 * 140**2) * 0.04e-6, rel=0.002)


def test_an_area_of_interest_cuts_through_a_quilt(tmp_path, mapped):
    area = write_layer(tmp_path / "area.gpkg", [ground_box(0, 0, 310, 310)])
    whole = mapped(write_raster(tmp_path / "whole.tif", SCENE), aoi=area).summary
    cut = mapped(write_sheets(tmp_path / "in", side=100), aoi=area).summary
    for name in ("area_m2", "covered_km2"):
        assert cut[name] == pytest.approx(whole[name], rel=1e-4)


def test_a_half_saved_quilt_resumes_and_a_changed_one_is_redone(tmp_path, mapped, wide_model):
    folder, output = write_sheets(tmp_path / "in", side=100), tmp_path / "map"
    mapped(folder, output=output, model=wide_model)
    done = blocks(output)
    for path in sorted(done)[::2]:
        path.unlink()
    mapped(folder, output=output, model=wide_model)
    assert blocks(output) == done

    write_raster(folder / "0_0.tif", SCENE[100:200, :100])
    assert mapped(folder, output=output, model=wide_model, overwrite=True).summary["count"] == 3
    assert len(blocks(output)) == 36 and len(done.keys() - blocks(output).keys()) > 4  # more than its neighbours
