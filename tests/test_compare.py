"""`compare`, on drawn flights. Boxes are in metres."""

import inspect
import shutil
from dataclasses import MISSING, fields

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.warp import calculate_default_transform, reproject

import pv_tf
from pv_tf.analysis.changes.cutouts import Cutter, Frames
from pv_tf.analysis.changes.job import CompareSettings
from pv_tf.analysis.changes.pairing import pair_up
from pv_tf.analysis.matches.job import MatchSettings
from pv_tf.analysis.standing import StandingMap
from tests.drawing import grid, with_core, write_blue_model, write_image, write_layer, write_raster
from tests.helpers import ROOT, call, read_csv
from tests.results import SURE, Result, box, fly

KWP_PER_M2 = 0.154 / np.cos(np.radians(30))
STAYS, GOES, GROWS, COMES = (10, 10, 20, 14), (40, 10, 46, 14), (10, 40, 18, 44), (70, 40, 80, 46)
EARLIER = [STAYS, GOES, GROWS]
LATER = [(12, 12, 22, 16), (8, 41, 22, 45), COMES]
ONE_OF_EACH = {"new": 1, "extended": 1, "removed": 1, "unchanged": 1}


@pytest.fixture
def flight(tmp_path, mapped):
    def make(name, arrays, sheet=None, **options):
        return mapped(fly(tmp_path / f"{name}.tif", arrays, **sheet or {}), output=tmp_path / name, **options).folder

    return make


@pytest.fixture
def compared(tmp_path):
    def run(earlier, later, *flags):
        assert call("compare", earlier, later, f"--output={tmp_path / 'changes'}", *flags) == 0
        return Result(tmp_path / "changes", "changes")

    return run


def test_each_kind_of_change_has_its_status_and_power(flight, compared):
    result = compared(flight("a", EARLIER, {"gsd": 0.25}), flight("b", LATER))
    assert [row["status"] for row in result.rows] == list(ONE_OF_EACH)
    assert result.at(75, 43)["added_kwp"] == pytest.approx(60 * KWP_PER_M2, rel=0.01)
    assert result.at(15, 43)["added_kwp"] == pytest.approx(24 * KWP_PER_M2, rel=0.01)
    assert result.summary["added_kwp"] == pytest.approx(84 * KWP_PER_M2, rel=0.01)
    assert result.summary["removed_kwp"] == pytest.approx(24 * KWP_PER_M2, rel=0.01)
    assert result.summary["compared_km2"] == pytest.approx(0.006, rel=0.01)
    assert (result.at(15, 14)["earlier_ids"], result.at(43, 12)["later_ids"]) == ("1", None)
    assert [row["status"] for row in read_csv(result.folder / "changes.csv")] == list(ONE_OF_EACH)
    assert result.report.count("<img") == 6 and "not at hand" not in result.report
    assert result.header["geometry_type"] == "Polygon"


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32631"])
def test_either_map_may_have_another_crs(tmp_path, mapped, flight, compared, crs):
    with rasterio.open(fly(tmp_path / "utm.tif", EARLIER, 0.1)) as source:
        transform, width, height = calculate_default_transform(source.crs, crs, *source.shape[::-1], *source.bounds)
        pixels = np.zeros((3, height, width), np.uint8)
        reproject(rasterio.band(source, [1, 2, 3]), pixels, dst_transform=transform, dst_crs=crs)
    warped = mapped(write_raster(tmp_path / "a.tif", pixels.transpose(1, 2, 0), transform, crs, nodata=0)).folder
    plain = flight("b", dict.fromkeys(LATER, SURE) | {(41, 11, 47, 15): 0.2})
    assert compared(warped, plain).counts == {"new": 1, "extended": 1, "unsure": 1, "unchanged": 1}
    backwards = compared(plain, warped, "--overwrite")
    assert backwards.counts == {"removed": 2, "unsure": 1, "unchanged": 2}
    assert backwards.summary["removed_kwp"] == pytest.approx(84 * KWP_PER_M2, rel=0.03)
    assert backwards.header["crs"] == crs


def test_faint_evidence_in_either_flight_is_unsure(flight, compared):
    earlier = flight("a", {(12, 12, 22, 16): 0.1, GOES: SURE, GROWS: SURE, (18, 40, 26, 44): 0.3})
    later = flight("b", {STAYS: SURE, (38, 11, 44, 15): 0.3, (10, 40, 26, 44): SURE})
    result = compared(earlier, later)
    assert result.counts == {"unsure": 2, "unchanged": 1}
    assert (result.at(15, 12)["reason"], result.at(15, 12)["evidence"]) == ("faint", pytest.approx(0.1, abs=0.02))
    assert (result.summary["added_kwp"], result.summary["removed_kwp"]) == (0, 0)
    assert compared(earlier, later, "--faint=0.4").counts == {"new": 1, "extended": 1, "unsure": 1}


def test_without_imagery_a_trace_counts_where_the_model_hesitates(tmp_path, flight, compared):
    trace = {STAYS: 0.1, GOES: 0.1, GROWS: 0.95, (18, 40, 26, 44): 0.1}
    blank, full = flight("a", trace), flight("b", {STAYS: 0.75, GOES: 0.93, (10, 40, 26, 44): 0.95, COMES: 0.75})
    (tmp_path / "a.tif").unlink()
    places = ((15, 12), (43, 12), (20, 42), (75, 43))
    forwards = compared(blank, full, "--faint=0.4")
    assert [forwards.at(*place)["reason"] for place in places] == ["trace", None, "trace", None]
    assert forwards.counts == {"new": 2, "unsure": 2} and "larger in the later map" in forwards.report
    backwards = compared(full, blank, "--faint=0.4", "--overwrite")
    assert {row["reason"] for row in backwards.rows} == {"trace", "weak", None} and "removed" not in backwards.counts
    pv_tf.open_map(full).review.decide("pv", box(*COMES))
    assert compared(full, blank).at(75, 43)["status"] == "removed"


def textured(path, paint=(), gsd=0.2, shift=0, gain=1.0):
    """Grey ground with a grain. `paint` gives boxes their colours."""
    grain = cv2.resize(np.random.default_rng(0).uniform(60, 160, (30, 50)), (1000, 600))
    image = np.repeat(grain[..., None], 3, axis=2)
    for (left, top, right, bottom), colour in dict(paint).items():
        image[top * 10 : bottom * 10, left * 10 : right * 10] = colour
    image = np.roll(image, round(shift * 10), axis=1) * gain
    return write_raster(path, cv2.resize(image, None, fx=0.1 / gsd, fy=0.1 / gsd).astype(np.uint8), grid(gsd))


def with_probabilities(tmp_path, mapped, name, chances, **imagery):
    """A map whose probabilities are drawn apart from its imagery."""
    folder = mapped(fly(tmp_path / f"{name}.tif", chances, imagery.get("gsd", 0.2)), output=tmp_path / name).folder
    (tmp_path / f"{name}_seen").mkdir()
    textured(tmp_path / f"{name}_seen" / f"{name}.tif", **imagery)
    (tmp_path / f"{name}.tif").unlink()
    return folder


@pytest.mark.parametrize(("shift", "gsd", "gain"), [(0, 0.2, 1), (2.5, 0.4, 0.7)])
def test_the_imagery_settles_what_the_maps_leave_in_doubt(tmp_path, mapped, compared, shift, gsd, gain):
    road, old, fresh, traced, gone = ((left, 20, left + 8, 26) for left in (6, 24, 42, 60, 78))
    dark, trace = (20, 25, 45), 0.03
    before = {"paint": dict.fromkeys((old, gone), dark), "shift": shift, "gsd": gsd, "gain": gain}
    earlier = with_probabilities(tmp_path, mapped, "a", {traced: trace, gone: SURE}, **before)
    chances = dict.fromkeys((road, old, fresh), 0.85) | {traced: 0.85, gone: trace}
    later = with_probabilities(tmp_path, mapped, "b", chances, paint=dict.fromkeys((old, fresh, traced), dark))

    def verdicts(result):
        rows = [result.at(left + 4, 23) for left, *_ in (road, old, fresh, gone)]
        return [row["reason"] or row["status"] for row in rows]

    blind = compared(earlier, later)
    assert verdicts(blind) == ["new", "new", "new", "trace"] and blind.summary["judged_without_imagery"] == 5
    assert "For 5 such change(s) the imagery was missing" in blind.report
    places = (f"--earlier_imagery={tmp_path / 'a_seen'}", f"--later_imagery={tmp_path / 'b_seen'}")
    seen = compared(earlier, later, *places)
    assert verdicts(seen) == ["alike", "alike", "new", "removed"] and seen.summary["judged_without_imagery"] == 0
    assert seen.summary["added_kwp"] == pytest.approx(2 * 48 * KWP_PER_M2, rel=0.02) and "looks alike" in seen.report


def test_a_large_addition_is_looked_at_however_sure_the_model_is(tmp_path, mapped, compared):
    roof, fresh, dark = (10, 20, 25, 26), (50, 20, 65, 26), (20, 25, 45)
    earlier = with_probabilities(tmp_path, mapped, "a", {}, paint={roof: dark})
    later = with_probabilities(tmp_path, mapped, "b", {roof: SURE, fresh: SURE}, paint={roof: dark, fresh: dark})
    places = (f"--earlier_imagery={tmp_path / 'a_seen'}", f"--later_imagery={tmp_path / 'b_seen'}")
    result = compared(earlier, later, *places)
    assert (result.at(15, 23)["reason"], result.at(55, 23)["status"]) == ("alike", "new")


def test_frames_that_are_read_together_are_as_if_read_alone_and_miss_only_their_own_sheet(tmp_path, mapped):
    random = np.random.default_rng(0)
    for number in range(2):
        transform = grid(0.2) * Affine.translation(500 * number, 0)
        write_raster(tmp_path / f"sheets/{number}.tif", random.integers(40, 200, (300, 500, 3), np.uint8), transform)
    folder = mapped(tmp_path / "sheets").folder
    shapes = np.array([box(left, top, left + 6, top + 4) for left, top in ((5, 5), (30, 40), (60, 8), (93, 20))])
    frames = Frames.around(shapes, 3)

    cutter = Cutter(StandingMap(folder, None), frames.outlines, frames.sizes)
    (cell,) = cutter.cells()
    together = cutter.cut(cell)
    assert len({id(piece.picture.base) for piece in together.values()}) == 1
    for row in range(4):
        assert np.array_equal(together[row].upright().light, cutter.cut(np.array([row]))[row].upright().light)

    (tmp_path / "sheets/1.tif").unlink()
    assert set(Cutter(StandingMap(folder, None), frames.outlines, frames.sizes).cut(cell)) == {0, 1, 2}


def test_an_array_that_lacked_a_core_is_not_new(tmp_path, flight, compared):
    model = with_core(write_blue_model(tmp_path / "model"))
    assert compared(flight("a", {STAYS: 0.7}, model=model), flight("b", [STAYS], model=model)).counts == {"unsure": 1}


def test_a_probability_that_all_ground_has_is_no_evidence(flight, compared):
    assert compared(flight("a", {(0, 0, 100, 60): 0.06}), flight("b", [STAYS])).counts == {"new": 1}


def test_a_new_array_beside_an_old_one_is_new(flight, compared):
    result = compared(flight("a", [STAYS]), flight("b", [(11, 10, 21, 14), (11, 15, 16, 18)]))
    assert (result.at(15, 12)["status"], result.at(13, 16)["status"]) == ("unchanged", "new")


def test_pieces_and_fatter_outlines_are_no_change(flight, compared):
    earlier = [(10, 10, 30, 14), (50, 10, 56, 14), (57, 10, 63, 14), (10, 40, 20, 44)]
    later = [(12, 12, 24, 16), (25, 12, 32, 16), (47, 10, 60, 14), (9.6, 39.6, 20.4, 44.4)]
    assert compared(flight("a", earlier), flight("b", later)).counts == {"unchanged": 4}


def test_the_part_of_an_array_that_has_gone_is_removed(flight, compared):
    result = compared(flight("a", [(10, 10, 40, 16)]), flight("b", [(10, 10, 20, 16)]))
    assert (result.at(15, 12)["status"], result.at(35, 12)["status"]) == ("unchanged", "removed")
    assert result.summary["removed_kwp"] == pytest.approx(120 * KWP_PER_M2, rel=0.01)


@given(st.floats(0, 2 * np.pi), st.floats(0, 3), st.floats(0, 180), st.integers(1, 8), st.floats(0.3, 3))
def test_like_rows_that_shift_onto_each_other_keep_their_partners(direction, length, slant, count, gap):
    rows = shapely.MultiPolygon([shapely.box(0, row * (2 + gap), 30, row * (2 + gap) + 2) for row in range(count)])
    earlier = shapely.get_parts(shapely.affinity.rotate(rows, slant))
    later = shapely.transform(
        earlier, lambda points: points + length * np.array([np.cos(direction), np.sin(direction)])
    )
    before, after = pair_up(earlier, later, 3.5)
    assert (before.group == after.group).all()


def test_only_ground_that_both_cover_is_judged(flight, compared):
    earlier = flight("a", [(5, 10, 15, 14), (90, 30, 100, 34)])
    arrays = [(90, 30, 115, 34), (120, 10, 130, 14), (98, 50, 101, 54), COMES]
    result = compared(earlier, flight("b", arrays, {"left": 40}))
    assert result.counts == {"new": 1, "unsure": 1, "unchanged": 1}
    assert result.at(99, 52)["reason"] == "edge"
    assert [result.summary[name]["not_compared"] for name in ("earlier", "later")] == [1, 1]
    assert result.summary["compared_km2"] == pytest.approx(0.0036, rel=0.01)


def test_evidence_is_read_across_sheets(tmp_path, mapped, flight, compared):
    sheets = [fly(tmp_path / f"{left}.tif", {(50, 10, 60, 14): 0.2}, size=(50, 60), left=left) for left in (0, 50)]
    assert compared(mapped(*sheets).folder, flight("b", [(44, 10, 54, 14), (46, 40, 56, 44)])).counts == {
        "new": 1,
        "unsure": 1,
    }


def test_a_large_array_is_judged_like_a_small_one(flight, compared):
    sheet, rows = {"size": (260, 60)}, [(10, 10, 250, 20), (10, 40, 250, 50)]
    result = compared(flight("a", {rows[0]: 0.2}, sheet), flight("b", rows, sheet))
    assert (result.at(99, 15)["evidence"], result.at(99, 45)["status"]) == (pytest.approx(0.2, abs=0.02), "new")


def test_decisions_count_without_a_rebuild(flight, compared):
    earlier, later = flight("a", {STAYS: 0.3}), flight("b", [STAYS, GOES, COMES])
    assert compared(earlier, later).counts == {"new": 2, "unsure": 1}
    pv_tf.open_map(earlier).review.decide("not_pv", box(*STAYS))
    pv_tf.open_map(earlier).review.decide("pv", box(*GOES))
    rejection = pv_tf.open_map(later).review.decide("not_pv", box(*COMES))
    result = compared(earlier, later)
    assert [row["status"] for row in result.rows] == ["new", "unchanged"] and result.at(15, 12)["status"] == "new"
    pv_tf.rebuild_map(later)
    pv_tf.open_map(later).review.undo(rejection)
    assert compared(earlier, later).counts == {"new": 2, "unchanged": 1}


def test_zones_come_from_either_map_or_the_option(tmp_path, flight, compared):
    shapes, names = [box(0, 0, 50, 60), box(50, 0, 150, 60), box(200, 0, 300, 60)], ["<b>west", "=east", "far"]
    zones = write_layer(tmp_path / "zones.gpkg", shapes, "EPSG:4326", name=names)
    earlier, later = flight("a", EARLIER, zones=zones), flight("b", LATER)
    pv_tf.rebuild_map(earlier, output_crs="EPSG:3035")
    result = compared(earlier, later)
    west, east, far = read_csv(result.folder / "zones.csv")
    assert (west["new"], west["removed"], east["new"], east["zone"], far["new"]) == ("0", "1", "1", "'=east", "")
    assert (float(east["added_kwp"]), float(east["covered_share"])) == pytest.approx((60 * KWP_PER_M2, 0.5), rel=0.01)
    assert "&lt;b&gt;west" in result.report
    pv_tf.rebuild_map(earlier, zones="none")
    assert not (compared(earlier, later).folder / "zones.csv").exists()
    assert (compared(earlier, later, f"--zones={zones}", "--csv=semicolon").folder / "zones.csv").read_text()[4] == ";"


def test_maps_without_arrays(flight, compared):
    empty, full = flight("a", []), flight("b", LATER)
    for earlier, later, counts in ((empty, empty, {}), (empty, full, {"new": 3}), (full, empty, {"removed": 3})):
        result = compared(earlier, later, "--overwrite")
        assert result.counts == counts and "status" in result.header["fields"]


def test_moved_maps_need_no_imagery(tmp_path, flight, compared):
    earlier, later = (shutil.move(each, f"{each} moved") for each in (flight("a", EARLIER), flight("b", LATER)))
    (tmp_path / "elsewhere").mkdir()
    shutil.move(tmp_path / "a.tif", tmp_path / "elsewhere")
    result = compared(earlier, later)
    assert result.counts == ONE_OF_EACH and result.report.count("<img") == 6 and "not at hand" in result.report
    assert "not at hand" not in compared(earlier, later, f"--earlier_imagery={tmp_path / 'elsewhere'}").report


def test_maps_of_the_first_release(tmp_path, flight, compared):
    shutil.unpack_archive(ROOT / "tests/first_release/written_by_0.2.0.zip", tmp_path / "old")
    later = flight("b", [(2, 2, 12, 8), (24, 30, 30, 34), (4, 24, 10, 28)], {"size": (40, 40)})
    result = compared(tmp_path / "old/map_with_zones", later)
    assert result.counts == {"new": 1, "removed": 1, "unsure": 1, "unchanged": 1}


def test_refusals(tmp_path, mapped, flight, compared, refusal):
    here, output = flight("a", EARLIER), f"--output={tmp_path / 'changes'}"
    pixels = np.full((64, 64, 3), 90, np.uint8)
    overseas = mapped(write_raster(tmp_path / "far.tif", pixels, crs="EPSG:32755")).folder
    assert "share no ground" in refusal("compare", overseas, here, output)
    assert "no place on Earth" in refusal(
        "compare", mapped(write_image(tmp_path / "i.tif", pixels)).folder, here, output
    )
    assert "not a finished map" in refusal("compare", tmp_path / "a.tif", here, output)
    assert "the earlier and the later" in refusal("compare", here, output)
    assert not (tmp_path / "changes").exists()
    assert "output of `predict`" in refusal("compare", here, here, f"--output={here}")
    assert compared(here, here).counts == {"unchanged": 3}
    assert "different job" in refusal("compare", here, flight("b", LATER), output)
    assert "output of `compare`" in refusal("compare", tmp_path / "changes", here, f"--output={tmp_path / 'other'}")


def test_the_python_function_returns_the_summary(tmp_path, flight):
    summary = pv_tf.compare_maps(flight("a", EARLIER), str(flight("b", LATER)), tmp_path / "out", max_shift=2)
    assert summary == Result(tmp_path / "out", "changes").summary and summary["assumptions"]["max_shift"] == 2


@pytest.mark.parametrize(("function", "kind"), [("compare_maps", CompareSettings), ("match_register", MatchSettings)])
def test_each_option_is_a_typed_and_documented_keyword(function, kind):
    function = getattr(pv_tf, function)
    parameters = list(inspect.signature(function).parameters.values())
    defaults = {each.name: MISSING if each.default is each.empty else each.default for each in parameters[2:]}
    assert defaults == {field.name: field.default for field in fields(kind)}
    for each in parameters:
        assert each.annotation is not each.empty and f"\n    {each.name}: " in inspect.getdoc(function)
