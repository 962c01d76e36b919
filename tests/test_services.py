"""Mapping from a real server on loopback. Its layer `utm` has pixels of 0.25 m, and `web` those of zoom level 19."""

import io
import json
import re
import shutil
import threading
from collections import Counter

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image

import pv_tf
from pv_tf.geo.ground import reproject
from pv_tf.geo.services import client, tile_sheet
from tests import helpers, map_server
from tests.drawing import EAST, NORTH, UTM, box_mask, painted, write_blue_model, write_layer, write_raster
from tests.helpers import Map

SIDE, ZOOM_19 = 1024, 2 * map_server.HALF_WORLD / 2**27
# Two of them lie across the corners of tiles and of sheets.
BOXES = ((200, 220, 300, 290), (480, 490, 560, 540), (650, 300, 700, 420), (330, 700, 420, 760))
OUTSIDE = (20, 20, 80, 60)
AREA = shapely.Polygon([(150, 150), (860, 170), (850, 600), (450, 880), (160, 800)])
GRIDS = {
    "utm": (Affine(0.25, 0, EAST, 0, -0.25, NORTH), UTM),
    "web": (Affine(ZOOM_19, 0, 13100 * 256 * ZOOM_19, 0, -ZOOM_19, 81600 * 256 * ZOOM_19), "EPSG:3857"),
}
KEY = "s3cr3tK3y9f8e7d6"
TEMPLATE = "/tiles/web/web_grid/{z}/{x}/{y}.png?origin=nw"
MIDDLE_TILE = f"/{2**18 + 13100 + 2}/{2**18 - 81600 + 1}."  # it holds the third box, and a corner of the second


def photograph():
    """Grainy, since ground of one flat colour is taken for a blank tile."""
    grain = np.random.default_rng(0).integers(-12, 13, (SIDE, SIDE, 1))
    return (painted(box_mask((*BOXES, OUTSIDE), SIDE, SIDE)) + grain).astype(np.uint8)


def write_area(path, shape, layer):
    transform, crs = GRIDS[layer]
    on_map = shapely.affinity.affine_transform(shape, transform.to_shapely())
    return write_layer(path, [reproject(on_map, crs, UTM)])


@pytest.fixture(scope="module")
def site(tmp_path_factory, blue_model):
    """The sheets, their areas, what `publish` made of them, and each one's own map of its area."""
    folder = tmp_path_factory.mktemp("service")
    published = {}
    for name, (transform, crs) in GRIDS.items():
        sheet = write_raster(folder / f"{name}.tif", photograph(), transform, crs)
        published[name] = map_server.publish(sheet, folder, name)
        pv_tf.map_imagery(
            sheet, folder / f"{name}_map", model=blue_model, aoi=write_area(folder / f"{name}.gpkg", AREA, name)
        )
    return folder, published


@pytest.fixture(scope="module")
def running(site):
    with map_server.serving(map_server.map_proxy(*site)) as proxy:
        yield proxy


@pytest.fixture
def server(running, monkeypatch):
    monkeypatch.setattr(client, "RETRY_PAUSES", (0, 0, 0, 0))
    monkeypatch.setattr(tile_sheet, "SHEET_SIDE", 512)
    running.reset()
    return running


@pytest.fixture
def aoi(site):
    return {name: site[0] / f"{name}.gpkg" for name in GRIDS}


def assert_like_sheet(result, site, layer, tolerance=1e-4):
    own = Map(site[0] / f"{layer}_map")
    assert result.summary["count"] == own.summary["count"] == len(BOXES)
    assert result.summary["area_m2"] == pytest.approx(own.summary["area_m2"], rel=tolerance)
    assert result.summary["covered_km2"] == pytest.approx(own.summary["covered_km2"], rel=0.01)
    ours, theirs = (
        shapely.union_all(reproject(each["shape"], each["crs"], UTM)) for each in (result.layer(), own.layer())
    )
    assert shapely.hausdorff_distance(ours, theirs) < 0.01 + 20 * tolerance


def assert_each_once(server):
    assert server.tiles and max(Counter(server.tiles).values()) == 1


@pytest.mark.parametrize(
    ("path", "layer", "kind"),
    [
        ("/service?SERVICE=WMS&REQUEST=GetCapabilities", "utm", "WMS"),
        ("/service?version=1.1.1&format=application/openlayers", "web", "WMS"),
        ("/service?service=wmts", "utm", "WMTS"),
        ("/wmts/1.0.0/WMTSCapabilities.xml", "web", "WMTS"),
        (TEMPLATE, "web", "XYZ"),
    ],
)
def test_a_service_gives_its_sheets_own_map_while_one_request_in_ten_fails(
    server, site, aoi, mapped, path, layer, kind
):
    server.mishap = map_server.every_tenth()
    result = mapped(server.url + path, aoi=aoi[layer], layer=None if kind == "XYZ" else layer)
    assert_like_sheet(result, site, layer)
    own_gsd = Map(site[0] / f"{layer}_map").summary["assumptions"]["gsd_range"]
    assert result.summary["assumptions"]["gsd_range"] == pytest.approx(own_gsd, abs=2e-4)
    assert (result.summary["service"]["kind"], result.summary["failed"]) == (kind, [])
    assert_each_once(server)
    assert server.most_open <= client.CONNECTIONS


@pytest.mark.parametrize("version", ["1.1.1", "1.3.0"])
def test_a_wms_in_degrees_is_asked_in_the_axis_order_of_its_version(server, site, aoi, mapped, version):
    result = mapped(f"{server.url}/service?VERSION={version}", aoi=aoi["utm"], layer="The UTM flight", crs="EPSG:4326")
    assert_like_sheet(result, site, "utm", tolerance=0.02)
    first = float(re.search("BBOX=([^,]+)", server.tiles[-1])[1])
    assert round(first) == (49 if version == "1.3.0" else 9)


def test_a_wms_is_never_asked_for_more_than_it_allows(site, aoi, mapped, tmp_path):
    application = map_server.map_proxy(tmp_path, {"utm": site[1]["utm"]}, max_output_pixels=[400, 400])
    with map_server.serving(application) as server:
        limits = b"<MaxWidth>500</MaxWidth><MaxHeight>400</MaxHeight></Service>"
        server.rewrite = lambda body: re.sub(rb"<Max(Width|Height)>\d+</Max\w+>", b"", body).replace(
            b"</Service>", limits
        )
        assert_like_sheet(mapped(f"{server.url}/service", aoi=aoi["utm"]), site, "utm")


def test_jpeg_is_taken_where_png_has_only_256_colours(site, aoi, mapped, tmp_path):
    with map_server.serving(map_server.map_proxy(tmp_path, {"web": site[1]["web"]}, {"paletted": True})) as server:
        assert_like_sheet(mapped(f"{server.url}/service", aoi=aoi["web"], zoom=19), site, "web", tolerance=0.02)
    assert ["image/png" in request for request in server.tiles].count(True) == 1


def test_a_wms_resumes_on_the_grid_that_it_began_with(server, site, aoi, mapped, tmp_path):
    options = {"aoi": aoi["utm"], "layer": "utm", "output": tmp_path / "map"}
    server.rewrite = lambda body: re.sub(rb"(<MaxWidth>)\d+", rb"\g<1>512", body)
    server.mishap = lambda request: 500 if f"BBOX={EAST + 145}" in request else None
    assert mapped(f"{server.url}/service", **options).summary["failed"]
    server.mishap = lambda request: None
    assert_like_sheet(mapped(f"{server.url}/service", **options), site, "utm")
    assert_each_once(server)


def test_a_wmts_is_asked_only_within_its_limits(server, aoi, mapped):
    limits = {"TileMatrix": "01", "MinTileRow": 2, "MaxTileRow": 3, "MinTileCol": 2, "MaxTileCol": 5}
    inner = "".join(f"<{name}>{value}</{name}>" for name, value in limits.items())
    link = b"<TileMatrixSet>utm_grid</TileMatrixSet>"
    limited = link + f"<TileMatrixSetLimits><TileMatrixLimits>{inner}</TileMatrixLimits></TileMatrixSetLimits>".encode()
    server.rewrite = lambda body: body.replace(link, limited)
    result = mapped(f"WMTS:{server.url}/service", aoi=aoi["utm"], layer="utm")
    assert {re.search(r"TILEROW=(\d+)", request)[1] for request in server.tiles} == {"2", "3"}
    northern = AREA.intersection(shapely.box(0, 0, SIDE, 512))
    assert result.summary["covered_km2"] == pytest.approx(northern.area * 0.25**2 / 1e6, rel=0.01)


def test_tiles_of_512_pixels_and_rows_from_the_south(server, site, aoi, mapped):
    def doubled(body):
        picture = io.BytesIO()
        Image.open(io.BytesIO(body)).resize((512, 512), Image.NEAREST).save(picture, "PNG", compress_level=1)
        return picture.getvalue()

    server.rewrite = doubled
    template = server.url + "/tiles/web/web_grid/%7Bz%7D/%7Bx%7D/%7B-y%7D.png?origin=sw"
    result = mapped(template, aoi=aoi["web"], zoom=19)
    assert_like_sheet(result, site, "web")
    assert result.summary["assumptions"]["gsd_range"][0] == pytest.approx(0.1, abs=0.005)


def test_a_level_that_the_service_lacks_gives_way_to_the_next(server, site, aoi, mapped, tmp_path):
    model = write_blue_model(tmp_path / "fine")
    card = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(card | {"gsd_range": [0.05, 0.25]}))
    result = mapped(server.url + TEMPLATE, aoi=aoi["web"], model=model)
    assert "/20/" in server.requests[0] and result.summary["service"]["zoom"] == 19
    assert_like_sheet(result, site, "web")


def test_only_the_tiles_along_the_area_are_fetched_and_their_number_is_said_first(server, blue_model, tmp_path, capsys):
    band = write_area(tmp_path / "band.gpkg", shapely.LineString([(120, 120), (900, 900)]).buffer(4), "web")
    arguments = (server.url + TEMPLATE, f"--aoi={band}", f"--model={blue_model}", f"--output={tmp_path / 'map'}")
    assert helpers.call("predict", *arguments) == 0
    assert len(server.tiles) == 10  # of the 16 in its bounds
    assert re.search(r"Fetching 10 of 10 tiles, about \d\.\d MB", capsys.readouterr().err)


@pytest.mark.parametrize("mishap", [500, 404, "exception"])
def test_a_failed_tile_is_unsurveyed_and_named_and_the_same_command_mends_it(
    server, site, aoi, blue_model, tmp_path, mishap
):
    arguments = (server.url + TEMPLATE, f"--aoi={aoi['web']}", f"--model={blue_model}", f"--output={tmp_path}")
    server.mishap = lambda request: mishap if MIDDLE_TILE in request else None
    assert helpers.call("predict", *arguments) == 1
    summary, whole = Map(tmp_path).summary, Map(site[0] / "web_map").summary
    (failure,) = summary["failed"]
    assert "1 tile(s)" in failure["reason"] and {"exception": "No luck"}.get(mishap, str(mishap)) in failure["reason"]
    assert (summary["count"], summary["service"]["failed_tiles"]) == (len(BOXES) - 1, 1)
    assert summary["covered_km2"] == pytest.approx(whole["covered_km2"] * (1 - 256**2 / AREA.area), rel=0.01)
    assert pv_tf.rebuild_map(tmp_path) == summary

    server.reset()
    assert helpers.call("predict", *arguments) == 0
    assert len(server.requests) == 1
    assert_like_sheet(Map(tmp_path), site, "web")


def test_a_failed_tile_outside_the_area_fails_nothing(server, site, aoi, mapped):
    corner = f"/{2**18 + 13100 + 3}/{2**18 - 81600 + 3}."
    server.mishap = lambda request: 500 if corner in request else None
    area = write_area(site[0] / "short.gpkg", shapely.box(150, 150, 750, 765), "web")
    summary = mapped(server.url + TEMPLATE, aoi=area).summary
    assert any(corner in request for request in server.requests)
    assert (summary["failed"], summary["count"]) == ([], len(BOXES))


def blank_tiles():
    notice = np.full((256, 256, 3), 204, np.uint8)
    notice[120:130, 30:220:2] = 30
    return {"white": notice * 0 + 255, "clear": np.zeros((256, 256, 4), np.uint8), "notice": notice, "none": 204}


@pytest.mark.parametrize("kind", blank_tiles())
def test_a_blank_tile_is_unsurveyed(server, site, aoi, mapped, kind):
    server.mishap = lambda request: blank_tiles()[kind] if MIDDLE_TILE in request else None
    summary, whole = mapped(server.url + TEMPLATE, aoi=aoi["web"]).summary, Map(site[0] / "web_map").summary
    assert (summary["failed"], summary["service"]["blank_tiles"]) == ([], 1)
    assert summary["covered_km2"] == pytest.approx(whole["covered_km2"] * (1 - 256**2 / AREA.area), rel=0.01)


def test_white_beyond_the_edge_of_a_flight_is_unsurveyed(mapped, tmp_path):
    pixels = photograph()
    pixels[:, 600:] = 255
    sheet = write_raster(tmp_path / "edge.tif", pixels, *GRIDS["web"])
    area = write_area(tmp_path / "area.gpkg", shapely.box(150, 150, 900, 900), "web")
    with map_server.serving(
        map_server.map_proxy(tmp_path, {"web": map_server.publish(sheet, tmp_path, "web")})
    ) as server:
        summary = mapped(server.url + TEMPLATE, aoi=area, output=tmp_path / "out").summary
    assert summary["covered_km2"] / summary["aoi"]["area_km2"] == pytest.approx(450 / 750, rel=0.01)


def test_a_killed_job_fetches_nothing_twice(server, site, aoi, blue_model, tmp_path):
    arguments = (server.url + TEMPLATE, f"--aoi={aoi['web']}", f"--model={blue_model}", f"--output={tmp_path}")
    gate = threading.Event()
    server.mishap = lambda request: gate if len(server.requests) > 6 else None
    process = helpers.start(*helpers.PV_TF, "predict", *arguments)

    def saved():
        sheets = [tile_sheet.TileSheet(path, None, (0, 0), None) for path in tmp_path.glob("imagery/*/tiles*.gpkg")]
        return sum(len(sheet.held()) for sheet in sheets)

    helpers.wait_for(lambda: len(server.requests) == 6 + client.CONNECTIONS and saved() == 6, process)
    process.kill()
    process.communicate()
    gate.set()
    server.mishap = lambda request: None
    helpers.run(*helpers.PV_TF, "predict", *arguments)
    assert_each_once(server)
    assert_like_sheet(Map(tmp_path), site, "web")


def test_a_moved_map_has_its_imagery_without_the_service(server, site, aoi, mapped, tmp_path):
    address, options = f"{server.url}/service?key={KEY}", {"aoi": aoi["utm"], "layer": "utm"}
    first = mapped(address, output=tmp_path / "first", **options).summary
    moved = shutil.copytree(tmp_path / "first", tmp_path / "else" / "where", copy_function=shutil.copyfile)
    shutil.rmtree(tmp_path / "first")
    server.reset()

    assert pv_tf.rebuild_map(moved) == first
    folder = pv_tf.open_map(moved)
    picture = folder.picture(folder.view((EAST + 50, NORTH - 200, EAST + 200, NORTH - 50)))
    np.testing.assert_array_equal(picture[..., :3], photograph()[200:800, 200:800])
    folder.review.decide("pv", folder.layer()["geometry"])
    assert helpers.call("prepare", moved, f"--output={tmp_path / 'records'}") == 0
    assert any(tile.mask.any() for tile in helpers.tiles_of(tmp_path / "records"))
    (moved / "review.gpkg").unlink()
    with rasterio.open(moved / "qgis" / "imagery_1.vrt") as mosaic:
        assert mosaic.read(3).max() > 240
    blocks = {path: path.stat().st_mtime_ns for path in moved.glob("blocks/*/*.tif")}
    assert mapped(address.replace(KEY, "renewed"), output=moved, **options).summary == first
    assert blocks == {path: path.stat().st_mtime_ns for path in moved.glob("blocks/*/*.tif")}
    other = mapped(address, output=moved, model=write_blue_model(tmp_path / "other", 3), overwrite=True, **options)
    assert other.summary["model"] != first["model"] and other.summary["count"] == first["count"]
    assert server.requests == []

    for path in moved.glob("imagery/*/*.gpkg"):  # a GIS that is zoomed out shows the overviews
        with rasterio.open(path) as raster:
            assert raster.read(2, out_shape=(16, 16)).mean() > 20


def test_a_wider_area_fetches_only_what_it_adds_and_another_layer_replaces_the_tiles(
    server, site, aoi, mapped, tmp_path
):
    small = write_area(tmp_path / "small.gpkg", shapely.box(180, 180, 330, 330), "web")
    assert mapped(server.url + TEMPLATE, aoi=small, output=tmp_path / "map").summary["count"] == 1
    with pytest.raises(pv_tf.PvTfError, match="aoi changed"):
        mapped(server.url + TEMPLATE, aoi=aoi["web"], output=tmp_path / "map")
    assert_like_sheet(
        mapped(server.url + TEMPLATE, aoi=aoi["web"], output=tmp_path / "map", overwrite=True), site, "web"
    )
    assert_each_once(server)
    mapped(f"WMTS:{server.url}/service", aoi=aoi["utm"], layer="utm", output=tmp_path / "map", overwrite=True)
    assert {path.name[:3] for path in tmp_path.glob("map/imagery/*/*.gpkg")} == {"utm"}


def test_a_service_that_goes_down_is_left_alone(server, blue_model, tmp_path):
    wide = write_area(tmp_path / "wide.gpkg", shapely.box(-2000, -2000, 3000, 3000), "web")
    server.mishap = lambda request: 503 if len(server.requests) > 1 else None
    arguments = (server.url + TEMPLATE, f"--aoi={wide}", f"--model={blue_model}", f"--output={tmp_path / 'map'}")
    assert helpers.call("predict", *arguments) == 1
    service = Map(tmp_path / "map").summary["service"]
    assert service["failed_tiles"] == service["tiles"] - 1 > 3 * len(server.requests)


def test_keys_reach_the_service_and_nothing_else(server, aoi, blue_model, tmp_path, capsys, refusal):
    address = f"{server.url.replace('//', f'//ann:{KEY}a@')}/key-{KEY}b/service?SERVICE=WMTS&apikey={KEY}c"
    arguments = (address, "--layer=utm", f"--aoi={aoi['utm']}", f"--model={blue_model}")
    server.mishap = lambda request: "exception" if "TILEROW=2" in request else 403 if "TILECOL=2" in request else None
    assert helpers.call("predict", *arguments, f"--output={tmp_path}") == 1
    assert all(f"apikey={KEY}c" in request for request in server.requests)
    printed = capsys.readouterr().err
    assert "No luck" in printed and KEY not in printed
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    server.mishap = lambda request: 401
    message = refusal("predict", *arguments, f"--output={tmp_path / 'other'}")
    assert "401 Unauthorized" in message and KEY not in message


@pytest.mark.parametrize(
    ("path", "options", "expected"),
    [
        ("/service", "--aoi=web", "has 2 layers; give --layer one of utm, web"),
        ("/service", "", "has 2 layers"),
        ("/service", "--aoi=web --layer=roads", "no single layer roads"),
        ("/service", "--layer=web", "give --aoi"),
        ("/service?service=WMTS", "--aoi=web --layer=utm", "lies on the ground of utm"),
        ("/service?service=WMTS", "--aoi=utm --layer=utm --zoom=7", "zoom levels 0 to 1"),
        ("/service?service=WMTS", "--aoi=utm --layer=utm --crs=EPSG:3857", "only as utm_grid in EPSG:32632"),
        ("/service", "--aoi=utm --layer=utm --gsd=3", "this model takes"),
        ("/nothing/wms", "--aoi=web", "does not answer as a WMS or WMTS (HTTP 404"),
        (TEMPLATE, "--aoi=web --zoom=19 --gsd=0.2", "give only one"),
        (TEMPLATE, "--aoi=web --zoom=21", "gives no picture of the area (HTTP 404"),
        (TEMPLATE, "--aoi=utm", "its tiles there are blank"),
        (TEMPLATE, "--aoi=web other.tif", "map it by itself"),
        ("/tiles/{z}/{x}.png", "--aoi=web", "needs {z}, {x} and {y}"),
        ("/tiles/{Time}/{z}/{x}/{y}.png", "--aoi=web", "fill in its other braces"),
    ],
)
def test_refusals_leave_nothing_behind(server, aoi, blue_model, tmp_path, refusal, path, options, expected):
    options = [f"--aoi={aoi[each[6:]]}" if each.startswith("--aoi") else each for each in options.split()]
    assert expected in refusal(
        "predict", server.url + path, *options, f"--model={blue_model}", f"--output={tmp_path / 'map'}"
    )
    assert not (tmp_path / "map").exists()
