"""--aoi on files: only its ground is read, mapped and counted."""

import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import pv_tf
from pv_tf.geo.area import cells_touching
from pv_tf.geo.reader import SheetReader
from pv_tf.mapping import planning
from tests import helpers, range_server
from tests.drawing import box_mask, grid, ground_box, painted, write_image, write_layer, write_raster

INSIDE, ACROSS, OUTSIDE, IN_HOLE = (40, 40, 80, 90), (280, 100, 320, 150), (600, 500, 650, 560), (110, 210, 130, 230)
AREA = ground_box(20, 20, 300, 400).difference(ground_box(100, 200, 140, 240))
AREA_PIXELS = 280 * 380 - 40 * 40


@pytest.fixture
def sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "MOST_SOURCE_PIXELS", 256)
    return write_raster(tmp_path / "sheet.tif", painted(box_mask((INSIDE, ACROSS, OUTSIDE, IN_HOLE), 1024, 768)))


@pytest.fixture
def area(tmp_path):
    return write_layer(tmp_path / "town.gpkg", [AREA], crs="EPSG:4326")


def test_ground_outside_is_unsurveyed_in_every_output(sheet, area, mapped, tmp_path):
    halves = [ground_box(0, 0, 512, 768), ground_box(512, 0, 1024, 768)]
    result = mapped(sheet, aoi=area, zones=write_layer(tmp_path / "zones.gpkg", halves, name=["west", "east"]))
    summary, inside = (
        result.summary,
        box_mask([(20, 20, 300, 400)], 1024, 768) & ~box_mask([(100, 200, 140, 240)], 1024, 768),
    )
    np.testing.assert_array_equal(result.mask(), np.where(inside, box_mask((INSIDE, ACROSS), 1024, 768), 255))
    assert (summary["count"], summary["area_m2"]) == (2, pytest.approx((40 * 50 + 20 * 50) * 0.04, rel=0.002))
    assert summary["covered_km2"] == pytest.approx(AREA_PIXELS * 0.04e-6, rel=0.002)
    assert summary["aoi"] == {"name": "town.gpkg", "area_km2": pytest.approx(summary["covered_km2"], rel=0.002)}
    west, east = helpers.read_csv(result.folder / "zones.csv")
    assert (west["count"], east["count"], east["kwp"]) == ("2", "", "")

    folder = pv_tf.open_map(result.folder)
    np.testing.assert_array_equal(~np.isnan(folder.probabilities(folder.window("sheet.tif", 0, 0, 1024, 768))), inside)
    assert pv_tf.rebuild_map(result.folder) == summary
    pv_tf.audit_map(result.folder, cells=4)
    assert shapely.intersects(folder.review.squares().shapes, AREA).all()


def test_a_decision_outside_counts_for_nothing(sheet, area, mapped):
    folder = pv_tf.open_map(mapped(sheet, aoi=area).folder)
    folder.review.decide("pv", [ground_box(*box) for box in (OUTSIDE, IN_HOLE, (200, 300, 220, 320))])
    assert pv_tf.rebuild_map(folder.path)["count"] == 3


def test_the_work_follows_the_area_and_not_its_bounds(sheet, mapped, tmp_path, monkeypatch):
    corners = write_layer(tmp_path / "corners.gpkg", [ground_box(30, 30, 90, 100), ground_box(950, 700, 1000, 750)])
    windows, read = [], SheetReader.read_raw
    monkeypatch.setattr(SheetReader, "read_raw", lambda *given: windows.append(given[2]) or read(*given))
    result = mapped(sheet, aoi=corners)
    assert result.summary["count"] == 1
    assert len(list(result.folder.glob("blocks/*/*.tif"))) == 2
    assert sum(window.width * window.height for window in windows) < 0.04 * 1024 * 768


@pytest.mark.parametrize("name", ["sheet.tif", "download"])
def test_a_file_on_a_server_is_read_only_where_the_area_is(area, mapped, tmp_path, name):
    """The far rows cannot be had. An address without a suffix is first asked whether it is a service."""
    pixels = painted(box_mask((INSIDE,), 512, 4096))
    storage = {"driver": "COG", "compress": "none", "blocksize": 128, "interleave": "pixel"}
    path = write_raster(tmp_path / "served" / name, pixels, **storage)
    with range_server.serving(path.parent) as server:
        server.sound_bytes, server.mishaps = int(0.6 * path.stat().st_size), ["forbid"] * 99
        assert mapped(f"http://{server.host}/{name}?v=1", aoi=area).summary["count"] == 1


def test_sheets_outside_are_left_out_and_fail_nothing(sheet, area, mapped, tmp_path):
    blue = painted(np.ones((200, 200), bool))
    far = write_raster(tmp_path / "far.tif", blue, grid(column=5000))
    coarse = write_raster(tmp_path / "coarse.tif", blue, grid(10, column=500))
    result = mapped(sheet, far, coarse, aoi=area)
    assert ([each["input"] for each in result.summary["sheets"]], result.summary["failed"]) == (["sheet.tif"], [])
    assert [path.name for path in result.folder.glob("masks/*.tif")] == ["sheet.tif"]


def test_the_same_ground_resumes_and_other_ground_is_another_job(sheet, area, mapped, tmp_path):
    first = mapped(sheet, aoi=area, output=tmp_path / "map").summary
    saved_again = write_layer(tmp_path / "again.gpkg", [AREA], crs="EPSG:4326", name=["Town"])
    assert mapped(sheet, aoi=saved_again, output=tmp_path / "map").summary["area_m2"] == first["area_m2"]
    with pytest.raises(pv_tf.PvTfError, match="aoi changed"):
        mapped(sheet, output=tmp_path / "map")
    assert mapped(sheet, output=tmp_path / "map", overwrite=True).summary["count"] == 4


def test_an_area_that_cannot_be_placed_is_refused(sheet, area, blue_model, tmp_path, refusal):
    options = (f"--model={blue_model}", f"--output={tmp_path / 'map'}")
    elsewhere = write_layer(tmp_path / "elsewhere.gpkg", [ground_box(9000, 0, 9100, 100)])
    assert "overlaps the imagery" in refusal("predict", sheet, f"--aoi={elsewhere}", *options)
    photo = write_image(tmp_path / "photo.png", painted(box_mask()))
    assert "has no CRS" in refusal("predict", photo, f"--aoi={area}", *options)
    assert "for a map service" in refusal("predict", sheet, "--zoom=19", *options)
    assert not (tmp_path / "map").exists()


def test_a_map_whose_area_lies_beyond_its_sheet_is_refused(sheet, area, mapped):
    path = mapped(sheet, aoi=area).folder / "map.json"
    content = json.loads(path.read_text())
    content["sheets"][0]["aoi"] = shapely.box(0, 0, 1e9, 1e9).wkb_hex
    path.write_text(json.dumps(content))
    with pytest.raises(pv_tf.PvTfError, match="beyond its edge"):
        pv_tf.rebuild_map(path.parent)


points = st.tuples(st.floats(-300, 300), st.floats(-300, 300))


@given(st.lists(points, min_size=2, max_size=5), st.integers(16, 90), st.integers(16, 90))
def test_the_cells_touched_are_those_that_trying_each_finds(line, width, height):
    shape = shapely.LineString(line).buffer(3)
    cells = np.array([(column, row) for row in range(-20, 20) for column in range(-20, 20)])
    centres = shapely.box(*(cells * (width, height) + 0.5).T, *((cells + 1) * (width, height) - 0.5).T)
    expected = cells[shapely.intersects(shape, centres)]
    np.testing.assert_array_equal(cells_touching(shape, width, height), expected)
    limited = expected[((expected >= (0, -1)) & (expected < (3, 2))).all(axis=1)]
    np.testing.assert_array_equal(cells_touching(shape, width, height, (0, -1, 3, 2)), limited)
