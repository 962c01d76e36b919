"""The map as an object: opening it, looking at its ground, and rebuilding it."""

import inspect
import json
import shutil
from dataclasses import MISSING, fields
from pathlib import Path

import numpy as np
import pvlib
import pytest
import rasterio
import rasterio.shutil
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window

import pv_tf
from pv_tf.core.errors import PvTfError
from pv_tf.geo.ground import Grid, reproject
from pv_tf.geo.reader import SheetReader
from pv_tf.inference.segmenter import Segmenter
from pv_tf.mapping.job import MapSettings
from pv_tf.register.audit.drawing import AuditSettings
from pv_tf.register.description import recalled_sheet
from pv_tf.register.side_files import RebuildSettings
from pv_tf.register.store import BlockStore
from pv_tf.register.views import View
from pv_tf.register.whereabouts import digest_of
from tests.drawing import (
    BLUE,
    BOXES,
    GROUND,
    UTM,
    box_mask,
    grid,
    ground_box,
    painted,
    shaded,
    write_image,
    write_layer,
    write_raster,
)
from tests.helpers import Map, call, read_csv
from tests.test_jobs import SCENE, write_sheets

IMAGE = painted(box_mask())
TMY3 = Path(pvlib.__file__).parent / "data" / "703165TY.csv"


@pytest.fixture
def sheet(tmp_path):
    return write_raster(tmp_path / "in/a.tif", IMAGE)


def close_ups(folder):
    return (folder / "report.html").read_text().count('alt="Array')


@pytest.mark.parametrize(
    ("function", "kind"), [("map_imagery", MapSettings), ("rebuild_map", RebuildSettings), ("audit_map", AuditSettings)]
)
def test_each_option_of_a_verb_is_a_typed_and_documented_keyword(function, kind):
    function = getattr(pv_tf, function)
    first, *parameters = inspect.signature(function).parameters.values()
    defaults = {each.name: MISSING if each.default is each.empty else each.default for each in parameters}
    assert defaults == {field.name: field.default for field in fields(kind)}
    for each in (first, *parameters):
        assert each.annotation is not each.empty and f"\n    {each.name}: " in inspect.getdoc(function)


def test_layers_come_as_columns(tmp_path, sheet, mapped):
    result = mapped(sheet, buildings=write_layer(tmp_path / "roofs.gpkg", [ground_box(10, 20, 160, 200)]))
    opened = pv_tf.open_map(shutil.copytree(result.folder, tmp_path / "Go Solar!/a;b"))
    assert (opened.summary, opened.layer_names) == (result.summary, ["panels", "coverage", "installations"])
    assert rasterio.crs.CRS.from_wkt(opened.crs) == UTM and opened.sheets["a.tif"].width == 256
    for name in opened.layer_names:
        ours, gdals = opened.layer(name), result.layer(name)
        assert (ours.pop("geometry") == gdals.pop("shape")).all() and gdals.pop("crs")
        np.testing.assert_equal(ours, gdals)
    with pytest.raises(PvTfError, match="its layers are panels"):
        opened.layer("roofs")
    with pytest.raises(PvTfError, match="not a finished map"):
        pv_tf.open_map(tmp_path)
    labels = write_layer(tmp_path / "labels.gpkg", [ground_box(*BOXES[0])])
    assert call("evaluate", f"--map={opened.path}", f"--labels={labels}", "--labelled_area=all") == 0


def test_probabilities_and_pictures_of_any_ground(tmp_path, mapped):
    opened = pv_tf.open_map(mapped(write_sheets(tmp_path / "in", overlap=20)).folder)
    blue = (SCENE == BLUE).all(axis=2)
    view = opened.view(ground_box(250, -10, 350, 340).bounds)
    chances, picture = opened.probabilities(view), opened.picture(view)
    assert np.isnan(chances[:10]).all() and np.array_equal(chances[10:] > 0.5, blue[:340, 250:350])
    assert not picture[:10].any() and np.array_equal(picture[10:, :, :3], SCENE[:340, 250:350])
    assert np.array_equal(opened.probabilities(opened.window("300_300.tif", -50, -50, 100, 90)), chances[260:])

    coarse = opened.view(ground_box(0, 0, 600, 600).bounds, gsd=1)
    assert (opened.probabilities(coarse) > 0.5).sum() == pytest.approx(blue.sum() / 25, rel=0.05)
    left, bottom, right, top = reproject(ground_box(290, 270, 330, 320), UTM, "EPSG:3857").bounds
    transform = rasterio.transform.from_bounds(left, bottom, right, top, 32, 32)
    web_tile = View(Grid(transform, "EPSG:3857"), 32, 32)
    assert (opened.probabilities(web_tile) > 0.9).all() and (opened.picture(web_tile) == (*BLUE, 255)).all()


@pytest.mark.parametrize("hair", [0.004, -0.004])
def test_a_view_a_hair_off_the_grid_of_a_sheet(tmp_path, mapped, hair):
    opened = pv_tf.open_map(mapped(write_sheets(tmp_path / "in", overlap=20)).folder)
    exact = opened.window("300_300.tif", -50, -50, 100, 90)
    off = View(Grid(exact.grid.transform * rasterio.Affine.translation(hair, hair), UTM), 100, 90)
    assert np.array_equal(opened.probabilities(off), opened.probabilities(exact))
    assert np.array_equal(opened.picture(off), opened.picture(exact))


def test_images_without_a_place_are_looked_at_by_name(tmp_path, mapped):
    images = [write_image(tmp_path / f"{name}.png", image) for name, image in (("a", IMAGE), ("b", IMAGE[::-1]))]
    opened = pv_tf.open_map(mapped(*images).folder)
    assert opened.crs is None and len(set(opened.layer()["key"])) == 6
    assert np.array_equal(opened.probabilities(opened.view((0, 0, 256, 224), source="b.png")) > 0.5, box_mask()[::-1])
    assert tuple(opened.picture(opened.view((0, 0, 256, 224), gsd=0.4, source="a.png"))[0, 0]) == (*GROUND, 255)
    with pytest.raises(PvTfError, match="name one"):
        opened.view((0, 0, 9, 9))


@given(*[st.integers(1, 40)] * 4, *[st.integers(-30, 60)] * 2, *[st.integers(1, 60)] * 2)
def test_the_parts_of_a_window_cover_it_once(width, height, block_width, block_height, left, top, across, down):
    store = BlockStore(recalled_sheet(width=width, height=height), Path(), (block_width, block_height))
    covered, (rows, columns) = np.zeros((height, width), int), np.indices((height, width))
    for block, part in store.parts(Window(left, top, across, down)):
        assert block in store.windows() and part.intersection(block) == part
        covered[part.toslices()] += 1
    assert np.array_equal(covered, (left <= columns) & (columns < left + across) & (top <= rows) & (rows < top + down))


def test_a_key_stays_when_other_arrays_come_and_go(tmp_path, mapped):
    whole = mapped(write_raster(tmp_path / "whole.tif", SCENE))
    keys = dict(zip(whole.layer()["area_m2"].round(), whole.layer()["key"], strict=True))
    assert len(set(keys.values())) == 4 and all(key.startswith("N48.7") for key in keys.values())
    fewer = mapped(write_sheets(tmp_path / "in"), min_area=70).layer()
    assert dict(zip(fewer["area_m2"].round(), fewer["key"], strict=True)) == {96: keys[96], 168: keys[168]}


def test_a_moved_map_rebuilds_from_its_folder_alone(tmp_path, sheet, mapped, monkeypatch):
    halves = [ground_box(0, 0, 100, 224), ground_box(100, 0, 256, 224)]
    layer = write_layer(tmp_path / "in/halves.gpkg", halves, "EPSG:4326", name=["w", "e"], owner=["Secret"] * 2)
    options = {"zones": layer, "buildings": layer, "weather": shutil.copy(TMY3, tmp_path / "in"), "min_area": 40}
    first, steeper = mapped(sheet, **options).folder, mapped(sheet, **options, tilt=50, threshold=0.6).summary
    before = {name: (first / name).read_bytes() for name in ("summary.json", "panels.csv", "zones.csv", "masks/a.tif")}
    moved = first.rename(tmp_path / "elsewhere")
    shutil.rmtree(tmp_path / "in")
    monkeypatch.delattr(Segmenter, "stream")
    for name in ("panels.gpkg", "report.html", *before):
        (moved / name).unlink()
    assert call("rebuild", moved) == 0
    assert {name: (moved / name).read_bytes() for name in before} == before and close_ups(moved) == 0
    assert not any(b"Secret" in path.read_bytes() for path in moved.rglob("*.*"))

    pv_tf.rebuild_map(moved, tilt=50)
    assert pv_tf.rebuild_map(moved, threshold=0.6) == steeper
    with pytest.raises(PvTfError, match="give --zones along with --zone_field"):
        pv_tf.rebuild_map(moved, zone_field="owner")
    assert call("rebuild", moved, "--zones=none", "--weather=none") == 0
    assert [path.name for path in moved.rglob("side_files/**/*.*")] == ["buildings.gpkg"]
    assert not (moved / "zones.csv").exists() and Map(moved).summary["kwh_per_year"] is None
    pv_tf.rebuild_map(moved, zones=write_layer(tmp_path / "all.gpkg", [ground_box(0, 0, 256, 224)], name=["all"]))
    assert [(row["zone"], row["count"]) for row in read_csv(moved / "zones.csv")] == [("all", "2")]


def test_imagery_is_found_beside_a_copy_of_the_map_or_where_it_is_pointed_to(tmp_path, mapped, refusal):
    mapped(write_raster(tmp_path / "job/in/a.tif", IMAGE), output=tmp_path / "job/map")
    folder = shutil.copytree(tmp_path / "job", tmp_path / "copy") / "map"
    shutil.rmtree(tmp_path / "job")
    assert call("rebuild", folder) == 0 and close_ups(folder) == 6
    (tmp_path / "copy/in").rename(tmp_path / "far")
    write_raster(tmp_path / "copy/in/a.tif", IMAGE[::-1])  # another flight of the same sheet
    assert call("rebuild", folder) == 0 and close_ups(folder) == 0
    write_raster(tmp_path / "other/a.tif", IMAGE, grid(column=9))
    assert "holds no sheet" in refusal("rebuild", folder, f"--imagery={tmp_path / 'other'}")
    for flags in ([f"--imagery={tmp_path / 'far'}"], []):
        assert call("rebuild", folder, *flags) == 0 and close_ups(folder) == 6


@pytest.mark.parametrize("lure", ["private.tif", "wrapper.vrt"])
def test_a_strangers_map_gets_no_pictures_of_other_files(tmp_path, sheet, mapped, monkeypatch, lure):
    folder, private = mapped(sheet).folder, write_raster(tmp_path / "private.tif", IMAGE[::-1])
    rasterio.shutil.copy(private, tmp_path / "wrapper.vrt", driver="VRT")
    description = json.loads((folder / "map.json").read_text())
    their_own_file = {"digest": digest_of(tmp_path / "wrapper.vrt"), "from_map": f"../{lure}"}
    description["sheets"][0]["whereabouts"] |= {"path": str(tmp_path / lure)} | their_own_file
    (folder / "map.json").write_text(json.dumps(description))
    monkeypatch.delattr(SheetReader, "read")
    assert call("rebuild", folder) == 0 and close_ups(folder) == 0


@pytest.mark.parametrize(
    "change",
    [
        {"stem": "../../in/a"},
        {"blocks": "../.."},
        {"size": [10**9, 10**9]},
        {"block_size": [1, 1]},
        {"transform": [0, 0, 0, 0, 0, 0]},
        {"gsd": [float("nan"), 1]},
        {"system": 7},
    ],
)
def test_odd_values_in_a_description_are_refused(sheet, mapped, refusal, change):
    path = mapped(sheet).folder / "map.json"
    description = json.loads(path.read_text())
    description["sheets"][0] |= change
    path.write_text(json.dumps(description))
    assert "map.json is damaged" in refusal("rebuild", path.parent)


def test_a_layer_file_of_another_format_is_not_followed(tmp_path, sheet, mapped):
    folder, private = mapped(sheet).folder, write_layer(tmp_path / "p.gpkg", [shapely.box(0, 0, 1, 1)], layer="panels")
    pointer = f'<OGRVRTDataSource><OGRVRTLayer name="panels"><SrcDataSource>{private}</SrcDataSource>'
    (folder / "panels.gpkg").write_text(pointer + "</OGRVRTLayer></OGRVRTDataSource>")
    with pytest.raises(PvTfError, match="cannot be used as a GeoPackage"):
        pv_tf.open_map(folder).layer()


def test_a_damaged_block_stops_a_rebuild_and_is_redone_by_predict(tmp_path, sheet, mapped, refusal):
    result = mapped(sheet, output=tmp_path / "map")
    before, (block,) = result.summary, result.folder.glob("blocks/*/*.tif")
    block.write_bytes(b"damaged")
    assert "repeat the `predict` command" in refusal("rebuild", result.folder)
    assert result.summary == before
    with pytest.raises(PvTfError, match="damaged"):
        mapped(sheet, output=result.folder)
    assert mapped(sheet, output=result.folder).summary == before


def test_near_misses_are_faint_arrays_and_not_the_rims_of_found_ones(tmp_path, mapped):
    image = shaded({(10, 10, 60, 60): 0.3, (20, 20, 50, 50): 0.95, (100, 100, 120, 130): 0.35, (200, 9, 230, 40): 0.15})
    opened = pv_tf.open_map(mapped(write_raster(tmp_path / "a.tif", image)).folder)
    misses = opened.near_misses()
    assert (misses["status"].tolist(), misses["area_m2"].round().tolist()) == (["faint"], [24])
    assert misses["geometry"][0].symmetric_difference(ground_box(100, 100, 120, 130)).area < 1e-6
    assert len(opened.near_misses(0.1)["key"]) == 2


@pytest.mark.parametrize("crs", ["+proj=eqearth +datum=WGS84", "+proj=healpix +datum=WGS84"])
def test_a_mask_keeps_a_crs_that_geotiff_cannot_express(tmp_path, mapped, crs):
    sheet = write_raster(tmp_path / "a.tif", IMAGE, rasterio.Affine(0.2, 0, 9000, 0, -0.2, 9000), crs)
    folder = mapped(sheet).folder
    with rasterio.open(sheet) as source, rasterio.open(folder / "masks/a.tif") as mask:
        assert mask.crs and mask.crs == source.crs
    assert pv_tf.rebuild_map(folder)["count"] == 3
