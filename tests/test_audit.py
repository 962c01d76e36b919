"""The audit: its draw, its estimate, and both on a map whose truth is known."""

import sqlite3
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import from_origin

import pv_tf
from pv_tf.geo.ground import ground_area
from pv_tf.register.audit.estimate import Draw, estimate
from pv_tf.register.audit.sampling import chances_of, pick, sizes
from pv_tf.register.folder import MapFolder
from tests.drawing import box_mask, grid, ground_box, painted, write_blue_model, write_image, write_layer, write_raster
from tests.helpers import Map, call, read_csv

SIDE = "--side=10"  # so the scene has 12 by 12 squares


@given(st.lists(st.floats(1e-4, 1e4), min_size=1, max_size=60), st.integers(2, 70), st.integers(0, 99))
def test_a_draw_has_as_many_squares_as_were_asked_for_and_none_twice(values, count, seed):
    chances = chances_of(np.array(values), count)
    assert chances.min() > 0 and chances.max() <= 1 and chances.sum() == pytest.approx(min(count, len(values)))
    picked = pick(chances, np.random.default_rng(seed))
    assert len(picked) == len(set(picked)) == min(count, len(values))


def test_each_square_is_picked_with_its_chance():
    chances, random = chances_of(np.array([1, 1, 2, 3, 5, 8, 13, 60.0]), 4), np.random.default_rng(0)
    counts = np.bincount(np.concatenate([pick(chances, random) for _ in range(4000)]))
    assert counts / 4000 == pytest.approx(chances, abs=0.025)


@pytest.fixture(scope="module")
def valley():
    """600 squares in a row. The map overstates arrays, invents some and misses some, mostly in the village."""
    random = np.random.default_rng(0)
    in_village = np.arange(600) < 200
    true = random.lognormal(3.5, 1.1, 600) * (random.random(600) < np.where(in_village, 0.5, 0.01))
    mapped = true * random.normal(1.2, 0.15, 600) * ((random.random(600) > 0.15) | (true > 60))
    mapped += random.lognormal(3.5, 1, 600) * (random.random(600) < 0.05)
    neighbours = np.convolve(mapped > 0, np.ones(9), "same")
    return mapped, true, sizes(mapped, 0 * mapped, 0.1 * mapped, neighbours)


def simulate(valley, plan, seed):
    """`plan` gives the squares drawn and done in each draw."""
    (mapped, true, size), random, draws = valley, np.random.default_rng(seed), []
    left = np.arange(len(true))
    for cells, done in plan:
        chances = chances_of(size[left], cells)
        picked = pick(chances, random)
        rows = left[picked[:done]]
        draws.append(Draw(cells, len(left), mapped.sum(), chances[picked[:done]], mapped[rows], true[rows]))
        left = np.delete(left, picked)
    return estimate(draws)


@pytest.mark.parametrize("plan", [[(60, 60)], [(100, 40)], [(30, 30), (60, 60)], [(40, 25), (50, 20), (30, 30)]])
def test_the_estimate_is_unbiased_and_its_interval_holds_the_truth(valley, plan):
    mapped, true, _ = valley
    results = [simulate(valley, plan, seed) for seed in range(500)]
    areas = np.array([result.area for result in results])
    assert mapped.sum() > 1.25 * true.sum()
    assert abs(areas.mean() - true.sum()) < 3 * areas.std() / 500**0.5
    assert np.mean([result.low <= true.sum() <= result.high for result in results]) >= 0.9


def test_intervals_are_half_those_of_plain_squares_and_halve_as_foretold(valley):
    true = valley[1]
    first = [simulate(valley, [(60, 60)], seed) for seed in range(200)]
    width = np.mean([result.high - result.low for result in first])
    assert width < 0.5 * (2 * 1.96 * 600 * true.std() * (1 / 60 - 1 / 600) ** 0.5)
    more = int(np.median([result.cells_to_halve for result in first]))
    second = [simulate(valley, [(60, 60), (more, more)], seed) for seed in range(200)]
    assert 0.25 < np.mean([result.high - result.low for result in second]) / width < 0.6


def test_finding_nothing_does_not_prove_that_there_is_nothing():
    result = estimate([Draw(20, 2000, 0, np.full(20, 0.01), np.zeros(20), np.zeros(20))])
    assert (result.area, result.low) == (0, 0) and result.high > 1000


@pytest.fixture
def town(tmp_path, mapped):
    """A map with false and missed arrays, its zones, and the true arrays."""
    random = np.random.default_rng(1)
    corners = random.permutation([(x, y) for x in range(5, 560, 45) for y in range(5, 330, 45)])[:60]
    boxes = [(x, y, x + random.integers(12, 36), y + random.integers(12, 36)) for x, y in corners.tolist()]
    sheet = write_raster(tmp_path / "a.tif", painted(box_mask(boxes[6:], 600, 600)))
    parts = [ground_box(0, 0, 280, 600), ground_box(280, 0, 600, 550), ground_box(280, 550, 600, 600)]
    zones = write_layer(tmp_path / "zones.gpkg", parts, name=["west", "east", "corner"])
    opened = pv_tf.open_map(mapped(sheet, zones=zones, output=tmp_path / "map").folder)
    return opened, np.array([ground_box(*box) for box in boxes[:45]]), parts


def check_squares(opened, truth, count=None):
    squares = opened.review.squares()
    waiting = squares[~squares.columns["done"]]
    for square, number in zip(waiting.shapes[:count], waiting.columns["square"], strict=False):
        opened.review.mark_done(number, standing=truth[shapely.intersects(square, truth)])


def test_an_audit_of_every_square_gives_the_truth_for_the_job_and_its_zones(town):
    opened, truth, zones = town
    for cells, drawn in ((20, 20), (500, 124)):
        assert pv_tf.audit_map(opened.path, cells=cells, side=10)["cells"] == drawn
        check_squares(opened, truth)
    assert shapely.union_all(opened.review.squares().shapes).area == 120 * 120
    audited, areas = pv_tf.rebuild_map(opened.path)["audited"], ground_area(truth, opened.crs)
    assert audited["area_m2_interval"] == pytest.approx([areas.sum()] * 2, abs=0.1)
    assert (audited["cells"], audited["cells_to_halve"]) == (144, 0)
    for row, zone in zip(read_csv(opened.path / "zones.csv")[:2], zones, strict=False):
        inside = shapely.contains(zone, shapely.centroid(truth))
        assert float(row["audited_area_m2"]) == pytest.approx(areas[inside].sum(), abs=0.1)


def test_the_report_leads_with_the_estimate_which_other_changes_leave_alone(town, tmp_path, mapped):
    opened, truth, _ = town
    opened.review.decide("pv", truth[0])
    assert call("audit", opened.path, "--cells=50", SIDE, "--seed=3") == 0
    assert "audited" not in pv_tf.rebuild_map(opened.path)
    check_squares(opened, truth, 40)
    summary = pv_tf.rebuild_map(opened.path)
    audited, (low, high) = summary["audited"], summary["audited"]["area_m2_interval"]
    assert low < shapely.area(truth).sum() < high and (audited["cells"], audited["cells_drawn"]) == (40, 50)
    assert audited["kwp"] / audited["area_m2"] == pytest.approx(summary["kwp"] / summary["area_m2"], rel=1e-3)
    west, east, corner = zones = read_csv(opened.path / "zones.csv")
    assert float(west["audited_kwp"]) + float(east["audited_kwp"]) == pytest.approx(audited["kwp"], abs=0.05)
    assert corner["audited_kwp"] == "" and sum(int(zone["audited_cells"]) for zone in zones) == 40
    report = (opened.path / "report.html").read_text()
    assert report.index(f"{audited['kwp']:,.0f} kWp</b>95% interval") < report.index("</b>arrays")

    squares = opened.review.squares()
    elsewhere = ground_box(0, 0, 600, 600).difference(shapely.union_all(squares.shapes[squares.columns["done"]]))
    opened.review.decide("not_pv", elsewhere)
    assert pv_tf.rebuild_map(opened.path)["audited"] == audited
    other = write_blue_model(tmp_path / "other", reach=5)
    assert mapped(tmp_path / "a.tif", output=opened.path, model=other, overwrite=True).summary["audited"] == audited


def test_a_square_that_is_finished_during_a_rebuild_waits_for_the_next(town, monkeypatch):
    opened, truth, _ = town
    pv_tf.audit_map(opened.path, cells=10, side=10)
    check_squares(opened, truth, 4)
    reviewed = MapFolder.reviewed

    def while_the_analyst_works(*arguments):
        result = reviewed(*arguments)
        check_squares(opened, truth, 3)
        return result

    monkeypatch.setattr(MapFolder, "reviewed", while_the_analyst_works)
    assert [pv_tf.rebuild_map(opened.path)["audited"]["cells"] for _ in range(2)] == [4, 7]


def test_squares_that_a_gis_marks_done(town, caplog):
    """Nothing is corrected, so the map is the truth. The layer is written anew, in another CRS and order."""
    opened, _, _ = town
    pv_tf.audit_map(opened.path, cells=30, side=10)
    header, _, shapes, columns = pyogrio.raw.read(opened.review.path, layer="audit")
    fields = {name: column[::-1].tolist() for name, column in zip(header["fields"], columns, strict=True)}
    write_layer(
        opened.review.path, shapely.from_wkb(shapes)[::-1], "EPSG:4326", "audit", **fields | {"done": ["Yes"] * 30}
    )
    summary = pv_tf.rebuild_map(opened.path)
    assert summary["audited"]["area_m2"] == pytest.approx(summary["area_m2"], rel=1e-3)
    assert pv_tf.audit_map(opened.path, cells=5, side=10) == {"draw": 2, "cells": 5, "out_of": 114}
    assert pv_tf.rebuild_map(opened.path, min_area=20)["audited"]["cells_to_check"] == 30
    assert "look at 30 done square(s) again" in caplog.text


def test_the_same_seed_draws_the_same_squares_and_pv_draws_more(town):
    opened, drawn = town[0], []
    for seed in (5, 5, 6):
        opened.review.path.unlink(missing_ok=True)
        pv_tf.audit_map(opened.path, cells=40, seed=seed, side=10)
        drawn.append(opened.review.squares())
    assert (drawn[0].shapes == drawn[1].shapes).all() and (drawn[0].shapes != drawn[2].shapes).any()
    chance, holds_pv = drawn[0].columns["chance"], drawn[0].columns["mapped_m2"] > 0
    assert chance[holds_pv].mean() > 1.5 * chance[~holds_pv].mean()


def test_an_audit_of_other_ground_does_not_count(town, tmp_path, mapped, caplog):
    opened, truth, _ = town
    pv_tf.audit_map(opened.path, cells=5, side=10)
    check_squares(opened, truth)
    more = write_raster(tmp_path / "b.tif", painted(box_mask()), grid(column=1000))
    assert "audited" not in mapped(tmp_path / "a.tif", more, output=opened.path, overwrite=True).summary
    assert "made on other ground" in caplog.text
    assert pv_tf.audit_map(opened.path, cells=5, side=10)["out_of"] == 144 + 30


@pytest.mark.parametrize(
    ("crs", "place"), [("EPSG:4326", (9, 60, 3.6e-6, 1.8e-6)), ("EPSG:3857", (1e6, 8.4e6, 0.4, 0.4))]
)
def test_squares_have_their_true_size_in_any_crs(tmp_path, mapped, crs, place):
    result = mapped(write_raster(tmp_path / "a.tif", painted(box_mask()), from_origin(*place), crs))
    pv_tf.audit_map(result.folder, cells=100, side=10)
    squares = pv_tf.open_map(result.folder).review.squares()
    assert ground_area(squares.shapes, crs) == pytest.approx(100, rel=0.01)
    assert squares.columns["mapped_m2"].sum() == pytest.approx(result.summary["area_m2"], rel=1e-3)


@pytest.mark.parametrize(
    ("change", "verb", "cause"),
    [
        (
            "UPDATE audit SET chance = NULL WHERE square = 2",
            "rebuild",
            "feature 2 of the layer audit has lost its `chance`",
        ),
        ("UPDATE audit SET chance = 0", "rebuild", "impossible"),
        ("UPDATE audit SET done = 'half'", "rebuild", "neither true nor false"),
        ("UPDATE audit SET square = 1", "rebuild", "repeats a square"),
        ("DELETE FROM audit WHERE square = 2", "audit", "squares were deleted"),
        ("SELECT 1", "audit", "give their --side"),
    ],
)
def test_damaged_squares_are_refused(town, refusal, change, verb, cause):
    opened = town[0]
    pv_tf.audit_map(opened.path, cells=5, side=10)
    with closing(sqlite3.connect(opened.review.path, isolation_level=None)) as database:
        database.execute(change)
    assert cause in refusal(verb, opened.path, *["--cells=5"] * (verb == "audit"))
    assert Map(opened.path).summary["count"] == 54


def test_an_image_without_a_place_cannot_be_audited(tmp_path, mapped, refusal):
    assert "no CRS" in refusal(
        "audit", mapped(write_image(tmp_path / "a.png", painted(box_mask()))).folder, "--cells=5"
    )
