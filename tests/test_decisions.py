"""Decisions in review.gpkg: what they do to a map, and writing them safely."""

import multiprocessing
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import from_origin

import pv_tf
from pv_tf.core.errors import PvTfError
from pv_tf.register.decisions import accepted_ground
from tests.drawing import (
    BOXES,
    box_mask,
    ground_box,
    painted,
    shaded,
    write_blue_model,
    write_image,
    write_layer,
    write_raster,
)
from tests.helpers import Map, read_csv
from tests.test_jobs import SCENE, write_sheets

IMAGE = painted(box_mask())
FIRST, SECOND, THIRD = (ground_box(*box) for box in BOXES)  # of 100, 144 and 36 m²
BOW = shapely.Polygon(shapely.get_coordinates(ground_box(0, 200, 20, 220))[[0, 2, 1, 3]])


@pytest.fixture
def sheet(tmp_path):
    return write_raster(tmp_path / "a.tif", IMAGE)


def decide_in_gis(folder, *rows, crs="EPSG:4326"):
    verdicts, shapes = zip(*rows, strict=True)
    write_layer(folder / "review.gpkg", shapes, crs, "decisions", verdict=verdicts)


def rebuilt(folder, **options):
    """The status and area of each array, from the smallest."""
    pv_tf.rebuild_map(folder, **options)
    panels = Map(folder).layer()
    return sorted(zip(panels["status"], panels["area_m2"].round(1).tolist(), strict=True), key=lambda row: row[1])


def about(*rows):
    return [(status, pytest.approx(area, rel=0.002, abs=0.06)) for status, area in rows]


def test_decisions_reach_every_output(tmp_path, sheet, mapped):
    halves = write_layer(
        tmp_path / "z.gpkg", [ground_box(0, 0, 100, 224), ground_box(100, 0, 256, 224)], name=["w", "e"]
    )
    result = mapped(sheet, zones=halves, buildings=halves)
    keys = result.layer()["key"]
    decide_in_gis(result.folder, ("pv", FIRST), (" Not_PV", SECOND), ("pv", ground_box(10, 200, 15, 205)))
    assert rebuilt(result.folder) == about(("drawn", 1), ("unreviewed", 36), ("confirmed", 100))
    assert result.summary["review"] == {"decisions": 3, "confirmed": 1, "drawn": 1, "rejected": 1}
    assert result.summary["area_m2"] == pytest.approx(137, rel=0.002)
    assert result.layer()["key"][:2].tolist() == keys[:2].tolist()
    assert np.array_equal(result.mask(), box_mask([BOXES[0], BOXES[2], (10, 200, 15, 205)]))
    assert [row["count"] for row in read_csv(result.folder / "zones.csv")] == ["2", "1"]
    assert [row["status"] for row in read_csv(result.folder / "panels.csv")] == ["unreviewed", "confirmed", "drawn"]
    assert result.layer("installations")["count"].tolist() == [2, 1]
    assert "1 drawn and 1 rejected" in (result.folder / "report.html").read_text()


def test_rows_apply_in_order(sheet, mapped):
    folder, everything = mapped(sheet).folder, ground_box(-9, -9, 300, 300)
    decide_in_gis(folder, ("pv", FIRST), ("not_pv", everything), ("pv", THIRD), ("pv", THIRD))
    assert rebuilt(folder) == about(("confirmed", 36))
    decide_in_gis(folder, ("not_pv", FIRST), ("pv", FIRST), ("not_pv", ground_box(0, 0, 45, 99)))
    assert rebuilt(folder) == about(("unreviewed", 36), ("confirmed", 50), ("unreviewed", 144))


def test_a_part_is_trimmed_and_an_outline_corrected(sheet, mapped):
    folder, corrected = mapped(sheet).folder, ground_box(22, 32, 68, 84)
    trimmed, grazed = ground_box(100, 90, 160, 170), ground_box(229, 0, 240, 12)
    decide_in_gis(folder, ("not_pv", trimmed), ("pv", corrected), ("not_pv", grazed))
    assert rebuilt(folder) == about(("unreviewed", 32), ("unreviewed", 35.9), ("confirmed", corrected.area))
    assert min(shape.symmetric_difference(corrected).area for shape in Map(folder).layer()["shape"]) < 1e-3


def test_no_sliver_comes_back_with_another_threshold_or_model(tmp_path, mapped):
    """At a low threshold each array grows by 0.6 m, and the first two merge."""
    halos = {(17, 27, 113, 83): 0.3, (147, 97, 193, 143): 0.3}
    image = shaded(halos | {(20, 30, 60, 80): 0.95, (66, 30, 110, 80): 0.95, (150, 100, 190, 140): 0.95})
    sheet = write_raster(tmp_path / "a.tif", image)
    folder = mapped(sheet, output=tmp_path / "map", min_area=0).folder
    opened = pv_tf.open_map(folder)
    rejected, _, confirmed = opened.layer()["geometry"]
    opened.review.decide("not_pv", rejected)
    opened.review.decide("pv", confirmed)
    (status, area), (_, neighbour) = rebuilt(folder, threshold=0.2)
    assert (status, area) == ("confirmed", 64.1) and 88 < neighbour < 53 * 56 * 0.04 + 3
    assert not Map(folder).mask()[:, :55].any()
    other = write_blue_model(tmp_path / "other", reach=3)
    again = mapped(sheet, output=folder, model=other, overwrite=True, min_area=0)
    assert sorted(again.layer()["status"]) == ["confirmed", "unreviewed"] and not again.mask()[:, :60].any()


def test_decisions_outlive_another_cut_into_sheets(tmp_path, mapped):
    whole = mapped(write_raster(tmp_path / "whole.tif", SCENE), output=tmp_path / "map")
    drawn = (280, 400, 320, 420)
    rows = ("not_pv", ground_box(280, 260, 340, 330)), ("pv", ground_box(*drawn)), ("pv", ground_box(9000, 0, 9010, 10))
    decide_in_gis(whole.folder, *rows)
    before, mask = rebuilt(whole.folder), whole.mask()
    cut = mapped(write_sheets(tmp_path / "in"), output=whole.folder, overwrite=True)
    assert rebuilt(cut.folder) == before and len(before) == 4 and mask[400:420, 280:320].all()
    assert np.array_equal(np.block([[cut.mask(f"{row}_{column}") for column in (0, 300)] for row in (0, 300)]), mask)


def test_decisions_on_a_map_in_degrees(tmp_path, mapped):
    sheet = write_raster(tmp_path / "a.tif", IMAGE, from_origin(9, 60, 3.6e-6, 1.8e-6), "EPSG:4326")
    opened = pv_tf.open_map(mapped(sheet).folder)
    panels = opened.layer()
    left, bottom, right, top = panels["geometry"][2].bounds
    opened.review.decide("not_pv", shapely.box(left, bottom, right, (top + bottom) / 2))
    opened.review.decide("pv", panels["geometry"][0])
    third, first, second = panels["area_m2"]
    assert rebuilt(opened.path) == about(("confirmed", third), ("unreviewed", second / 2), ("unreviewed", first))


def test_decisions_on_images_without_a_place(tmp_path, mapped):
    result = mapped(*(write_image(tmp_path / f"{name}.png", IMAGE) for name in "ab"), gsd=0.2)
    review = pv_tf.open_map(result.folder).review
    with pytest.raises(PvTfError, match="source"):
        review.decide("pv", shapely.box(0, 0, 9, 9))
    review.decide("not_pv", shapely.box(0, 0, 256, 224), source="a.png")
    review.decide("pv", shapely.box(0, 0, 10, 10), source="b.png")
    assert rebuilt(result.folder) == about(("drawn", 4), *(("unreviewed", area) for area in (36, 100, 144)))
    assert not result.mask("a").any() and np.array_equal(result.mask("b"), box_mask([*BOXES, (0, 0, 10, 10)]))


def test_a_decided_near_miss_is_one_no_longer(tmp_path, mapped):
    image = shaded({(10, 10, 60, 60): 0.3, (100, 100, 120, 130): 0.35})
    opened = pv_tf.open_map(mapped(write_raster(tmp_path / "a.tif", image)).folder)
    opened.review.decide("pv", opened.near_misses()["geometry"][0])
    assert opened.near_misses()["area_m2"].round().tolist() == [24] and rebuilt(opened.path) == about(("drawn", 100))


@given(st.lists(st.tuples(st.booleans(), *[st.integers(0, 11)] * 2, *[st.integers(1, 8)] * 2), min_size=1, max_size=8))
def test_accepted_ground_is_what_painting_the_rows_in_order_gives(rows):
    canvas = np.zeros((20, 20), bool)
    for is_pv, x, y, width, height in rows:
        canvas[y : y + height, x : x + width] = is_pv
    boxes = np.array([shapely.box(x, y, x + width, y + height) for _, x, y, width, height in rows])
    ground = accepted_ground(boxes, np.array([row[0] for row in rows]))
    y, x = np.indices(canvas.shape) + 0.5
    assert np.array_equal(shapely.contains_xy(shapely.union_all(ground), x, y), canvas)
    assert shapely.area(ground).sum() == canvas.sum()


@pytest.mark.parametrize("crs", [None, "EPSG:3857"])
def test_what_is_appended_and_undone_reads_back_in_gdal(sheet, mapped, crs):
    """With a CRS, a GIS made the layer first, with a spatial index."""
    opened = pv_tf.open_map(mapped(sheet).folder)
    if crs:
        decide_in_gis(opened.path, ("pv", FIRST), crs=crs)
    review = opened.review
    undone = review.decide("not_pv", [SECOND, THIRD])
    review.undo(undone)
    (kept,) = review.decide("not_pv", THIRD, note="a skylight'); DROP TABLE decisions; --")
    review.undo(undone)
    assert kept not in undone and review.decisions().ids[-1] == kept
    window = opened.layer()["geometry"][0] if not crs else shapely.box(1_001_000, 6e6, 1_003_000, 7e6)
    header, _, shapes, columns = pyogrio.raw.read(review.path, layer="decisions", bbox=window.bounds)
    assert header["crs"] == (crs or "EPSG:32632") and len(shapes) == 1 + bool(crs)
    assert dict(zip(header["fields"], columns, strict=True))["note"][-1].startswith("a skylight'")
    assert [area for _, area in rebuilt(opened.path)] == pytest.approx([100, 144], rel=0.002)


def decide_often(folder):
    review = pv_tf.open_map(folder).review
    return [review.decide("pv", FIRST)[0] for _ in range(15)]


def test_two_processes_and_an_editing_gis_lose_no_decision(sheet, mapped):
    opened = pv_tf.open_map(mapped(sheet).folder)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        theirs = pool.apply_async(decide_often, [opened.path])
        ids = decide_often(opened.path)
        while not theirs.ready():
            ids += opened.review.decide("pv", FIRST)
            theirs.wait(0.02)
    assert sorted(ids + theirs.get()) == opened.review.decisions().ids.tolist()
    with closing(sqlite3.connect(opened.review.path, isolation_level=None)) as gis:
        gis.execute("PRAGMA journal_mode = WAL")  # as QGIS does while a layer is edited
        gis.execute("UPDATE decisions SET verdict = 'not_pv'")
        gis.execute("BEGIN")
        gis.execute("SELECT * FROM decisions").fetchone()
        opened.review.decide("not_pv", SECOND)
        assert rebuilt(opened.path) == about(("unreviewed", 36))


def test_a_file_that_another_program_keeps_locked_is_named(sheet, mapped, monkeypatch):
    review = pv_tf.open_map(mapped(sheet).folder).review
    monkeypatch.setattr("pv_tf.register.geopackage.PATIENCE_SECONDS", 0.05)
    with closing(sqlite3.connect(review.path, isolation_level=None)) as gis:
        gis.execute("BEGIN IMMEDIATE")
        with pytest.raises(PvTfError, match="save your edits"):
            review.decide("pv", FIRST)
    assert not len(review.decisions().ids)


@pytest.mark.parametrize(
    ("shape", "fields", "layer", "cause"),
    [
        (
            FIRST,
            {"verdict": ["maybe"]},
            "decisions",
            "feature 1 of the layer decisions needs a verdict of pv or not_pv",
        ),
        (FIRST, {"opinion": ["pv"]}, "decisions", "lacks verdict"),
        (FIRST, {"verdict": ["pv"]}, "review", "rename it to decisions"),
        (FIRST, {"done": [True], "out_of": [9]}, "Audit squares", "rename it to audit"),
        (FIRST.centroid, {"verdict": ["pv"]}, "decisions", "is not a polygon"),
    ],
)
def test_a_review_that_cannot_be_applied_is_refused(sheet, mapped, refusal, shape, fields, layer, cause):
    result = mapped(sheet)
    write_layer(result.folder / "review.gpkg", [shape], layer=layer, **fields)
    assert cause in refusal("rebuild", result.folder) and result.summary["count"] == 3


TRIANGLE = struct.pack("<BIII8d", 1, 17, 1, 4, 0, 0, 9, 0, 9, 9, 0, 0)
CURVED = struct.pack("<BIIBII6d", 1, 10, 1, 1, 8, 3, 0, 0, 9, 0, 0, 0)


@pytest.mark.parametrize(
    ("change", "values", "cause"),
    [
        ("decisions SET geom = substr(geom, 1, 40)", [], "feature 1 of decisions is damaged"),
        ("decisions SET geom = ?", [b"GP\0\1\0\0\0\0" + TRIANGLE], "no plain polygon"),
        ("decisions SET geom = ?", [b"GP\0\1\0\0\0\0" + CURVED], "Nonlinear|no plain polygon"),
        ("gpkg_geometry_columns SET srs_id = 4326", [], "feature 1 of the layer decisions has no place"),
    ],
)
def test_no_decision_is_passed_over_for_its_shape(sheet, mapped, change, values, cause):
    review = pv_tf.open_map(mapped(sheet).folder).review
    review.decide("not_pv", FIRST)
    with closing(sqlite3.connect(review.path)) as gis, gis:
        gis.execute(f"UPDATE {change}", values)
    for read in (review.decisions, lambda: review.news(frozenset())):
        with pytest.raises(PvTfError, match=cause):
            read()


def test_a_layer_outlives_a_change_of_the_output_crs(sheet, mapped):
    """The standard wants its CRS as WKT 1. A ring that crosses itself is reprojected into two polygons."""
    folder = mapped(sheet, output_crs="EPSG:3035").folder
    with closing(sqlite3.connect(folder / "review.gpkg")) as gis:
        (definition,) = gis.execute("SELECT definition FROM gpkg_spatial_ref_sys WHERE srs_id = 3035").fetchone()
    assert definition.startswith("PROJCS[")
    pv_tf.rebuild_map(folder, output_crs="none")
    pv_tf.open_map(folder).review.decide("pv", BOW)
    assert rebuilt(folder)[:2] == about(("drawn", 4), ("drawn", 4))


def test_layers_as_people_save_them(sheet, mapped):
    """Capitals in names, heights, a ring that crosses itself, one without an area, and a row without a shape."""
    folder, flat = mapped(sheet).folder, shapely.Polygon(shapely.get_coordinates(FIRST)[[0, 1, 1, 0]])
    shapes = shapely.to_wkb([shapely.force_3d(SECOND, 400), None, BOW, flat])
    verdicts = np.array(["NOT_PV", None, "pv", "pv"], object)
    options = {"layer": "Decisions", "crs": "EPSG:32632", "geometry_type": "Unknown"}
    (folder / "review.gpkg").unlink()
    pyogrio.raw.write(str(folder / "review.gpkg"), shapes, [verdicts], ["Verdict"], **options)
    pv_tf.open_map(folder).review.decide("not_pv", THIRD)
    assert rebuilt(folder) == about(("drawn", 4), ("drawn", 4), ("unreviewed", 100))


def test_a_review_that_is_a_link_or_no_geopackage_is_refused(tmp_path, sheet, mapped, refusal):
    folder = mapped(sheet).folder
    (folder / "review.gpkg").unlink()
    (folder / "review.gpkg").symlink_to(tmp_path / "mine.gpkg")
    assert "outside" in refusal("audit", folder, "--cells=2") and not (tmp_path / "mine.gpkg").exists()
    (folder / "review.gpkg").unlink()
    (folder / "review.gpkg").write_text("not a database, and long enough to be read as one")
    assert "cannot be used as a GeoPackage" in refusal("rebuild", folder)
