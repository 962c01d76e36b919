"""A map folder and the plugin, in a real QGIS."""

import os
import sys
from urllib.parse import quote

import numpy as np
import pytest
import rasterio
from PIL import Image

import pv_tf
from tests import map_server, test_services
from tests.drawing import (
    BLUE,
    BOXES,
    GROUND,
    box_mask,
    ground_box,
    painted,
    write_layer,
    write_raster,
)
from tests.helpers import ROOT, Map, call, read_csv
from tests.qgis_profile import Qgis

FIRST_BOX = ground_box(*BOXES[0]).wkt


@pytest.fixture(scope="module")
def qgis(tmp_path_factory):
    return Qgis.installed_in(tmp_path_factory.mktemp("qgis"))


@pytest.fixture
def sheet(tmp_path):
    return write_raster(tmp_path / "Luftbilder für alle/a.tif", painted(box_mask()))


@pytest.fixture
def zones(tmp_path):
    shapes = [ground_box(-9, -9, 100, 240), ground_box(100, -9, 270, 240)]
    return write_layer(tmp_path / "zones.geojson", shapes, "EPSG:4326", title=["Süd", "Ost"], name=["a", "b"])


def test_the_project_shows_styled_layers_over_the_imagery(qgis, mapped, sheet, zones, tmp_path):
    folder = mapped(sheet, zones=zones, buildings=zones, output_crs="EPSG:3035").folder
    seen = qgis.python("look", folder, tmp_path)
    names = ["Decisions", "Audit squares", "Arrays", "Installations", "Zones", "Coverage", "Imagery"]
    assert seen["valid"] == dict.fromkeys(names, True)
    assert (seen["crs"], seen["editable"]) == ("EPSG:3035", names[:2])
    assert seen["legends"]["Arrays"][0] == "Unreviewed" and seen["legends_of_files"] == seen["legends"]

    project, mask = (np.asarray(Image.open(tmp_path / f"{name}.png"))[..., :3] for name in ("project", "mask"))
    ground, edge, middle = (200, 30), (55, 20), (55, 45)
    assert tuple(project[ground]) == tuple(mask[ground]) == GROUND
    assert project[edge][0] > 200 > project[middle][0] and project[middle][2] > 150
    assert mask[middle][0] > BLUE[0] + 100
    pv_tf.rebuild_map(folder)
    assert not list(folder.rglob("*edited*")), "looking is no edit"


def test_edits_made_in_the_project_reach_a_rebuild(qgis, mapped, sheet):
    folder = mapped(sheet).folder
    pv_tf.audit_map(folder, cells=3, side=20)
    form = qgis.python("edit", folder, FIRST_BOX)
    assert form == {"blank_passes": False, "widgets": ["ValueMap", "CheckBox"], "open_fields": ["done"]}
    saved = (folder / "map.qgs").read_bytes()
    assert call("rebuild", folder) == 0
    assert (Map(folder).summary["count"], Map(folder).summary["audited"]["cells"]) == (2, 3)
    assert (folder / "map.qgs").read_bytes() == saved


def test_qgis_and_pv_tf_edit_the_review_at_once_and_it_stays_a_valid_geopackage(qgis, mapped, sheet):
    folder = mapped(sheet, output_crs="EPSG:25832").folder
    pv_tf.audit_map(folder, cells=3, side=20)
    reject = f"import pv_tf; m = pv_tf.open_map('{folder}'); m.review.decide('not_pv', m.layer()['geometry'][2])"
    other = ("env", "-i", f"PYTHONPATH={ROOT}", sys.executable, "-c", f"{reject}; pv_tf.rebuild_map(m.path)")
    assert qgis.python("edit_beside", folder, FIRST_BOX, *other) == {
        "has_wal": True,
        "labels": ["Not PV", "Not PV", "PV"],
    }
    assert (Map(folder).summary["count"], pv_tf.rebuild_map(folder)["count"]) == (1, 2)
    for name in ("review.gpkg", "panels.gpkg"):
        qgis.call("python3", "-m", "osgeo_utils.samples.validate_gpkg", "--extra", folder / name)


def test_predict_audit_and_rebuild(qgis, blue_model, sheet, zones, tmp_path):
    folder = tmp_path / "my map"
    options = {"ZONES": zones, "ZONE_FIELD": "title", "OUTPUT_CRS": "EPSG:25832", "EXTRA": "--kwp_range='0.1, 0.2'"}
    results = qgis.process("predict", INPUT=sheet, MODEL=blue_model, OUTPUT=folder, **options)
    assert (results["COUNT"], results["KWP"]) == (3, Map(folder).summary["kwp"])
    assert [row["zone"] for row in read_csv(folder / "zones.csv")] == ["Süd", "Ost"]

    qgis.process("audit", MAP=folder, CELLS=2, SIDE=20)
    assert len(pv_tf.open_map(folder).review.squares().shapes) == 2
    assert qgis.process("rebuild", MAP=folder, MIN_AREA=50, CSV="semicolon")["COUNT"] == 2
    assert (folder / "zones.csv").read_text("utf-8-sig").startswith("zone;count")
    assert (Map(folder).layer()["crs"], Map(folder).summary["assumptions"]["kwp_range"]) == ("EPSG:25832", [0.1, 0.2])


def test_compare_and_match(qgis, mapped, sheet, tmp_path):
    earlier = mapped(write_raster(tmp_path / "earlier.tif", painted(box_mask(BOXES[:2])))).folder
    later = mapped(sheet).folder
    qgis.process("compare", EARLIER=earlier, LATER=later, OUTPUT=tmp_path / "changes")
    assert sorted(row["status"] for row in read_csv(tmp_path / "changes/changes.csv")) == ["new", *["unchanged"] * 2]

    register = write_layer(tmp_path / "plants.geojson", [ground_box(*BOXES[0]).centroid], "EPSG:4326", power=[17.8])
    qgis.process("match", MAP=later, REGISTER=register, KWP_FIELD="power", KWP_UNIT="kW", OUTPUT=tmp_path / "matches")
    statuses = sorted(row["status"] for row in read_csv(tmp_path / "matches/matches.csv"))
    assert statuses == ["matched", "unregistered", "unregistered"]


def test_results_are_loaded_and_follow_a_rebuild(qgis, blue_model, sheet, tmp_path):
    seen = qgis.python("work_in_a_project", sheet, blue_model, tmp_path / "map", FIRST_BOX)
    assert seen["mapped"] == {"Decisions": [0, "PV"], "Arrays": [3, "Unreviewed"]}
    assert "save them first" in seen["unsaved"] and "--threshold must be at most" in seen["refused"]
    assert not seen["held_meanwhile"]
    for moment in ("rebuilt", "after_refusal", "saved_meanwhile"):
        assert seen[moment] == {"Decisions": [1, "PV"], "Arrays": [2, "My own"]}, moment


def test_the_review_page_is_served_once_and_until_the_plugin_is_unloaded(qgis, mapped, sheet):
    seen = qgis.python("review", mapped(sheet).folder)
    first, again = seen["addresses"]
    assert first == again and first.startswith("http://127.0.0.1:") and "<title>Review" in seen["page"]
    assert "not a finished map folder" in seen["complaints"][0]
    assert seen["running"] == [False, False]


def test_progress_is_shown_and_cancelling_ends_the_process(qgis, tmp_path):
    script = f"echo $$ > {tmp_path}/id; echo 'Mapping: 1.00 of 4.00 km², 09:00 left' >&2; exec sleep 900"
    seen = qgis.with_command(tmp_path / "slow", script).python("cancel", tmp_path)
    assert seen == {"succeeded": False, "progress": 25}
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "id").read_text()), 0)


def test_the_command_gets_none_of_the_variables_of_qgis_and_a_crash_is_a_failure(qgis, tmp_path):
    script = f'env > {tmp_path}/variables; printf %s "$4" > {tmp_path}/option'
    script += "; echo Traceback; echo 'KeyError: 7'; exit 1"
    crashing, variables = qgis.with_command(tmp_path / "crash", script), {"GDAL_HTTP_TIMEOUT": "9", "PROJ_DEBUG": "0"}
    assert "KeyError: 7" in crashing.process("audit", 1, variables, MAP=tmp_path, EXTRA=r"--a='\\host\b c'")
    assert (tmp_path / "option").read_text() == r"--a=\\host\b c"
    names = {line.partition("=")[0] for line in (tmp_path / "variables").read_text().splitlines()}
    passed_on = {name for name in names if name.startswith(("GDAL", "PROJ_", "PYTHON", "QGIS"))}
    assert {name for name in passed_on if not name.startswith("GDAL_HTTP")} == {"PYTHONIOENCODING", "PYTHONUNBUFFERED"}
    assert "GDAL_HTTP_TIMEOUT" in passed_on

    (tmp_path / "crash").unlink()
    assert "install ./analyst" in crashing.process("audit", 1, MAP=tmp_path)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """One layer on the grid of Web Mercator, served on loopback."""
    folder, (transform, crs) = tmp_path_factory.mktemp("service"), test_services.GRIDS["web"]
    sheet = write_raster(folder / "web.tif", test_services.photograph(), transform, crs)
    published = {"web": map_server.publish(sheet, folder, "web")}
    with map_server.serving(map_server.map_proxy(folder, published)) as server:
        yield server


@pytest.mark.parametrize(
    ("kind", "path", "settings"),
    [
        ("WMS", "/service?", "layers=web&styles&format=image/png&crs=EPSG:3857"),
        (
            "WMTS",
            "/wmts/1.0.0/WMTSCapabilities.xml",
            "layers=web&styles=default&format=image/png&crs=EPSG:3857&tileMatrixSet=web_grid",
        ),
        ("XYZ", test_services.TEMPLATE, "type=xyz&zmin=0&zmax=19"),
    ],
)
def test_a_layer_of_a_service_is_mapped_within_an_extent(qgis, blue_model, service, tmp_path, kind, path, settings):
    transform, crs = test_services.GRIDS["web"]
    (left, top), (right, bottom) = transform * (150, 150), transform * (600, 600)
    layer, extent = f"wms://{settings}&url={quote(service.url + path, ':/')}", f"{left},{right},{bottom},{top} [{crs}]"
    results = qgis.process("predict", INPUT=layer, EXTENT=extent, MODEL=blue_model, OUTPUT=tmp_path)
    assert (results["COUNT"], Map(tmp_path).summary["service"]["kind"]) == (2, kind)
    with rasterio.open(tmp_path / "qgis/imagery_1.vrt") as mosaic:
        (pixel,) = mosaic.sample([transform * (250, 250)])
    assert pixel.tolist() == pytest.approx([*BLUE, 255], abs=13)
