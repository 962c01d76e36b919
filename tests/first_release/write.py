"""Writes written_by_RELEASE.zip: python tests/first_release/write.py RELEASE WORK

It ran once for each release, with a checkout of that release as PYTHONPATH. WORK is a new folder, which is removed.
"""

import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pvlib
import shapely
from affine import Affine

import pv_tf
from tests import drawing

FAINT = (20, 40, 70)  # about 0.3 to the blue model
MODEL = "--model=kept/model"
KEPT = Path("kept")


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "pv_tf", *arguments], stdout=subprocess.PIPE, text=True).stdout


def write_sheets():
    """The two southern sheets have equal, empty masks. Only one of them has a faint array."""
    scene = drawing.painted(drawing.box_mask([(10, 10, 60, 40), (80, 50, 130, 70)], 200, 200))
    scene[150:170, 120:150] = FAINT
    for row, column in ((0, 0), (0, 100), (100, 0), (100, 100)):
        part, place = scene[row : row + 100, column : column + 100], drawing.grid(0.2, column, row)
        drawing.write_raster(KEPT / f"sheets/{row}_{column}.tif", part, place, compress="deflate")
    halves = [drawing.ground_box(0, 0, 70, 200), drawing.ground_box(70, 0, 200, 200)]
    drawing.write_layer(KEPT / "halves.geojson", halves, name=["west", "east"])
    return scene


def release_0_2_0(scene):
    drawing.write_blue_model(Path("blue"), reach=3)
    command("export", "onnx", "--model=blue", "--output=kept/model")
    weather = Path(pvlib.__file__).parent / "data" / "703165TY.csv"
    command("predict", "kept/sheets", MODEL, "--output=kept/map", "--tilt=20", f"--weather={weather}")
    sides = ("--zones=kept/halves.geojson", "--buildings=kept/halves.geojson")
    command("predict", "kept/sheets", MODEL, "--output=kept/map_with_zones", *sides)

    noise = np.random.default_rng(0).integers(0, 255, (100, 100, 3), np.uint8)
    cut = drawing.write_raster(Path("cut.tif"), noise, drawing.grid(0.2, 200, 0))
    cut.write_bytes(cut.read_bytes()[:20_000])
    command("predict", "kept/sheets", "cut.tif", MODEL, "--output=kept/map_with_a_failure")
    drawing.write_image(Path("plain.tif"), scene.astype(np.uint16) * 257)
    drawing.write_image(Path("more/plain.tif"), scene[::-1, :150].copy())
    command("predict", "plain.tif", "more/plain.tif", MODEL, "--gsd=0.5", "--output=kept/map_of_images")

    labels = drawing.box_mask([(10, 10, 60, 50), (80, 50, 130, 70)], 200, 200)
    for split in ("train", "val", "test"):
        drawing.write_image(Path(f"tiles/{split}/images/a.png"), scene)
        drawing.write_image(Path(f"tiles/{split}/masks/a.png"), labels.astype(np.uint8))
    command("prepare", "tiles", "--gsd=0.2", "--tile_size=128", "--output=kept/records")


def release_0_3_0(scene):
    """Its model has a screen and a core rule, and its records come from its reviewed map."""
    from tests.test_side_files import nsrdb
    from tests.test_two_stages import changed_card

    blue = changed_card(drawing.with_core(drawing.write_blue_model(Path("blue"))), has_screen=True)
    changed_card(drawing.write_blue_model(blue / "screen"), gsd_range=[0.4, 0.4])
    command("export", "onnx", "--model=blue", "--output=kept/model")
    model, halves = KEPT / "model", KEPT / "halves.geojson"
    pv_tf.map_imagery(KEPT / "sheets", KEPT / "map", model=model)

    Path("weather.csv").write_text(nsrdb(30, "h"))
    options = {"zones": halves, "buildings": halves, "weather": Path("weather.csv"), "output_crs": "EPSG:25832"}
    pv_tf.map_imagery(KEPT / "sheets", KEPT / "reviewed_map", model=model, csv="excel", **options)
    review_and_audit(pv_tf.open_map(KEPT / "reviewed_map"))
    command("prepare", "kept/reviewed_map", "--output=kept/records")

    images = [drawing.write_image(Path(f"{name}.tif"), scene) for name in "ab"]
    pv_tf.map_imagery(images, KEPT / "map_of_images", model=model, gsd=0.2)
    pv_tf.open_map(KEPT / "map_of_images").review.decide("not_pv", shapely.box(0, 0, 70, 50), source="b.tif")
    pv_tf.rebuild_map(KEPT / "map_of_images")
    map_a_service(scene, model)


def review_and_audit(found):
    """One array is confirmed, one trimmed and one drawn. Of two draws, the second is half done."""
    found.review.decide("pv", found.layer()["geometry"][0], note="a carport")
    found.review.decide("not_pv", drawing.ground_box(110, 40, 140, 80))
    for cells, done in ((20, 20), (6, 3)):
        earlier = len(found.review.squares().shapes)
        pv_tf.audit_map(found.path, cells=cells, side=5)
        if not earlier:
            found.review.decide("pv", drawing.ground_box(120, 150, 150, 170))
        for square in found.review.squares().columns["square"][earlier : earlier + done]:
            found.review.mark_done(square)
    pv_tf.rebuild_map(found.path)


def map_a_service(scene, model):
    """The scene is the corner of the only tile, and the area of interest lies within it."""
    from pv_tf.geo.ground import reproject
    from tests import map_server, range_server

    zoom, column, row = 19, 2**18 + 13100, 2**18 - 81600
    tile = np.pad(scene, ((0, 56), (0, 56), (0, 0)), "edge")
    drawing.write_image(Path(f"tiles/{zoom}/{column}/{row}.png"), tile, driver="PNG")
    place = Affine.scale(2 * map_server.HALF_WORLD / 2**27) * Affine(1, 0, 13100 * 256, 0, -1, 81600 * 256)
    area = reproject(shapely.box(*place * (5, 150), *place * (150, 5)), "EPSG:3857", drawing.UTM)
    with range_server.serving(Path("tiles").absolute()) as server:
        template = f"http://{server.host}/{{z}}/{{x}}/{{y}}.png"
        aoi = drawing.write_layer(Path("area.gpkg"), [area])
        pv_tf.map_imagery(template, KEPT / "map_of_a_service", model=model, aoi=aoi, zoom=zoom)


def main(release, work):
    archive = Path(__file__).resolve().with_name(f"written_by_{release}")
    write, split = {"0.2.0": (release_0_2_0, "test"), "0.3.0": (release_0_3_0, "train")}[release]
    Path(work).mkdir()
    with contextlib.chdir(work):
        write(write_sheets())
        scores = command("evaluate", "--data=kept/records", f"--split={split}", MODEL, "--runtime=onnxruntime")
        (KEPT / "scores.json").write_text(json.dumps(json.loads(scores)))
        shutil.make_archive(str(archive), "zip", KEPT)
    shutil.rmtree(work)


if __name__ == "__main__":
    main(*sys.argv[1:])
