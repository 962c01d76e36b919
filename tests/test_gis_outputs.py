"""What a map folder holds for a GIS, checked without one. test_qgis.py opens it in QGIS."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

import pv_tf
from pv_tf.geo.ground import reproject
from pv_tf.register.qgis.map_styles import zones_style
from pv_tf.register.qgis.mosaics import address_of
from tests.drawing import BLUE, BOXES, GROUND, UTM, box_mask, grid, ground_box, painted, write_layer, write_raster
from tests.helpers import Map, call, read_csv

IMAGE = painted(box_mask())
ZONES = [ground_box(0, 0, 100, 224), ground_box(100, 0, 256, 224), ground_box(900, 0, 999, 99)]


@pytest.fixture
def sheets(tmp_path):
    """The seam runs through the second box."""
    write_raster(tmp_path / "sheets/a & b.tif", IMAGE[:, :128])
    write_raster(tmp_path / "sheets/c.tif", IMAGE[:, 128:], grid(column=128))
    return tmp_path / "sheets"


@pytest.fixture
def zones(tmp_path):
    return write_layer(tmp_path / "zones.gpkg", ZONES, name=["01001", "Süd", "far"])


def sources(folder):
    return [node.text for node in ElementTree.parse(folder / "map.qgs").iter("datasource")]


def mosaic(folder, number=1):
    with rasterio.open(folder / f"qgis/imagery_{number}.vrt") as raster:
        return raster.read().transpose(1, 2, 0), raster.transform


def test_zones_are_a_layer_with_typed_columns(mapped, sheets, zones):
    folder = mapped(sheets, zones=zones, csv="semicolon").folder
    info = pyogrio.read_info(folder / "panels.gpkg", layer="zones")
    types = dict(zip(info["fields"], info["dtypes"], strict=True))
    assert (types["zone"], types["count"], types["kwp"]) == ("object", "int64", "float64")
    layer = pv_tf.open_map(folder).layer("zones")
    assert (layer["zone"].tolist(), layer["count"].tolist()) == (["01001", "Süd", "far"], [1, 2, None])
    assert shapely.equals(layer["geometry"], ZONES).all()

    pv_tf.rebuild_map(folder)
    assert (folder / "zones.csv").read_text("utf-8-sig").splitlines()[2].startswith("Süd;2;180,1")
    pv_tf.rebuild_map(folder, csv="standard")
    assert read_csv(folder / "zones.csv")[0]["zone"] == "01001"


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3035", "EPSG:3857"])
def test_an_output_crs_moves_the_layers_and_changes_no_figure(mapped, sheets, zones, crs):
    own, direct = mapped(sheets, zones=zones), mapped(sheets, zones=zones, output_crs=crs)
    assert (direct.folder / "panels.csv").read_text() == (own.folder / "panels.csv").read_text()
    assert {direct.layer(name)["crs"] for name in ("panels", "coverage", "zones")} == {crs}
    moved_back = reproject(direct.layer()["shape"], crs, UTM)
    assert shapely.hausdorff_distance(moved_back, own.layer()["shape"]).max() < 0.01

    pv_tf.open_map(own.folder).review.decide("not_pv", ground_box(*BOXES[0]))
    for choice, expected in ((crs, crs), (None, crs), ("none", UTM)):
        pv_tf.rebuild_map(own.folder, output_crs=choice)
        assert own.layer()["crs"] == expected
        assert [row["count"] for row in read_csv(own.folder / "zones.csv")] == ["0", "2", ""]
        assert pyproj.CRS(pv_tf.open_map(own.folder).description.crs).equals(expected)


@pytest.mark.parametrize(
    ("crs", "cause"),
    [("UTM", "not a known CRS"), ("EPSG:4978", "no CRS for maps"), ("EPSG:2227", "another part of the Earth")],
)
def test_an_unfit_output_crs_is_refused_before_any_work(refusal, blue_model, sheets, tmp_path, crs, cause):
    output = tmp_path / "map"
    assert cause in refusal("predict", sheets, f"--model={blue_model}", f"--output={output}", f"--output_crs={crs}")
    assert not output.exists()


def test_the_project_and_its_imagery_move_with_the_sheets(mapped, sheets, zones, tmp_path_factory):
    folder = mapped(sheets, zones=zones).folder
    moved = tmp_path_factory.mktemp("elsewhere")
    for each in (folder, sheets):
        shutil.move(each, moved)
    folder = moved / folder.name
    assert sources(folder) == [
        *(f"./review.gpkg|layername={name}" for name in ("decisions", "audit")),
        *(f"./panels.gpkg|layername={name}" for name in ("panels", "zones", "coverage")),
        "./qgis/imagery_1.vrt",
    ]
    pixels, transform = mosaic(folder)
    assert transform == grid() and (pixels[..., :3] == IMAGE).all() and (pixels[..., 3] == 255).all()

    (moved / "sheets").rename(moved / "unplugged")
    pv_tf.rebuild_map(folder)
    assert sources(folder)[-1] == "./qgis/imagery_1.vrt"


def test_the_mosaic_shows_every_kind_of_sheet_in_true_colour(mapped, tmp_path):
    part, palette = IMAGE[:, :128], {0: GROUND, 1: BLUE}
    saturated = np.where(box_mask()[:, :128, None], np.uint8([20, 40, 255]), part)
    collared = saturated.copy()
    collared[:, :10] = 255
    write_raster(tmp_path / "in/a.tif", part[..., ::-1].astype("uint16") * 257, colours=["blue", "green", "red"])
    write_raster(tmp_path / "in/b.tif", box_mask()[:, :128].astype("uint8"), grid(column=128), palette=palette)
    write_raster(tmp_path / "in/c.tif", collared, grid(column=246), nodata=255)
    write_raster(tmp_path / "in/d.tif", part[::2, ::2], grid(0.4, column=200))
    write_raster(tmp_path / "in/e.tif", part, grid(row=500) * Affine.rotation(30))
    folder = mapped(tmp_path / "in").folder

    pixels, _ = mosaic(folder)
    expected = np.hstack([part, part, saturated[:, 10:], np.zeros_like(part[:, :26]), part])
    assert (pixels[..., :3] == expected).all()
    assert (pixels[..., 3] == 255 * expected.any(axis=2)).all()
    turned, transform = mosaic(folder, 2)
    assert (turned[..., :3] == part).all() and transform.almost_equals(grid(row=500) * Affine.rotation(30))


def test_no_address_that_may_hold_a_key_is_written(tmp_path):
    assert address_of("https://example.org/a.tif", tmp_path) == "/vsicurl/https://example.org/a.tif"
    for address in ("https://example.org/a.tif?sig=1", "https://me:word@example.org/a.tif", "/vsicurl?url=a&header=b"):
        assert address_of(address, tmp_path) is None


def test_a_project_that_was_saved_over_is_never_lost(mapped, sheets, zones):
    folder = mapped(sheets).folder
    saved = "<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>\n<qgis>my layers</qgis>"
    (folder / "map.qgs").write_text(saved)
    for threshold in (0.6, 0.7):
        pv_tf.rebuild_map(folder, threshold=threshold)
    assert [file.read_text() for file in folder.glob("*.qgs")] == [saved]

    pv_tf.rebuild_map(folder, zones=zones)
    assert (folder / "map.edited.qgs").read_text() == saved
    assert "./panels.gpkg|layername=zones" in sources(folder)


def test_a_project_of_the_same_name_that_was_there_before_stays(mapped, sheets, tmp_path):
    (tmp_path / "map").mkdir()
    (tmp_path / "map/map.qgs").write_text("mine")
    assert (mapped(sheets, output=tmp_path / "map").folder / "map.qgs").read_text() == "mine"


def test_a_rebuild_only_reads_the_review_and_follows_its_crs(mapped, sheets):
    folder = mapped(sheets).folder
    write_layer(folder / "review.gpkg", [ground_box(*BOXES[0])], "EPSG:4326", "decisions", verdict=["not_pv"])
    before = (folder / "review.gpkg").read_bytes()
    assert call("rebuild", folder) == 0
    assert (folder / "review.gpkg").read_bytes() == before and Map(folder).summary["count"] == 2
    assert ElementTree.parse(folder / "map.qgs").findtext(".//maplayer//authid") == "EPSG:4326"


@given(st.floats(0, 1e9) | st.just(np.nan))
def test_the_classes_of_zones_differ_and_the_last_is_open(largest):
    looks = zones_style(np.array([largest, np.nan])).looks
    assert len({look.label for look in looks}) == len(looks)
    assert looks[0].label.startswith("0 to ") and "<" not in looks[4].where
