"""Records, models and maps that earlier releases wrote open, and give the same figures. first_release/ made them."""

import json
import shutil

import numpy as np
import pytest
import shapely

import pv_tf
from pv_tf.core.errors import PvTfError
from pv_tf.inference.screening import ScreenedSegmenter
from tests.drawing import box_mask, painted, write_image
from tests.helpers import ROOT, Map, call, read_csv


def written_by(release, folder):
    shutil.unpack_archive(ROOT / f"tests/first_release/written_by_{release}.zip", folder)
    return folder


@pytest.fixture
def old(tmp_path):
    return written_by("0.2.0", tmp_path)


def results(folder, release="0.2.0"):
    """All that the release delivered. 0.2.0 named buildings by feature ids, where a text field is now preferred."""
    newer = {"key", "status", "building_id"} if release == "0.2.0" else set()
    rows = [{key: row[key] for key in row.keys() - newer} for row in read_csv(folder / "panels.csv")]
    masks = {path.stem: Map(folder).mask(path.stem).tobytes() for path in folder.glob("masks/*.tif")}
    shapes = [shapely.to_wkt(Map(folder).layer(name)["shape"], 4).tolist() for name in ("panels", "coverage")]
    summary = Map(folder).summary
    if "audited" in summary:  # a later release may give the same squares a better interval
        summary["audited"] = {key: summary["audited"][key] for key in ("area_m2", "kwp", "cells", "cells_drawn")}
    return summary, rows, masks, shapes


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_its_records_and_model_give_the_same_scores(tmp_path, capsys, release):
    then = json.loads((written_by(release, tmp_path) / "scores.json").read_text())
    options = (f"--data={tmp_path}/records", f"--model={tmp_path}/model", f"--split={then['split']}")
    assert call("evaluate", *options, "--runtime=onnxruntime") == 0
    now = json.loads(capsys.readouterr().out)
    assert now["counts"].items() >= then.pop("counts").items()
    assert {key: now[key] for key in then} == pytest.approx(then)


@pytest.mark.parametrize(("release", "name"), [("0.2.0", "map_with_a_failure"), ("0.3.0", "map")])
def test_its_model_gives_the_same_map(tmp_path, mapped, release, name):
    old = written_by(release, tmp_path / "old")
    assert results(mapped(old / "sheets", model=old / "model").folder, release)[1:] == results(old / name, release)[1:]


@pytest.mark.parametrize(
    ("release", "name"),
    [
        *(("0.2.0", name) for name in ("map", "map_with_a_failure", "map_of_images")),
        *(("0.3.0", name) for name in ("reviewed_map", "map_of_images", "map_of_a_service")),
    ],
)
def test_its_maps_open_and_rebuild_to_the_same_results(tmp_path, release, name):
    folder = written_by(release, tmp_path) / name
    before, opened = results(folder, release), pv_tf.open_map(folder)
    assert opened.summary == Map(folder).summary and len(opened.layer()["geometry"]) == before[0]["count"]
    for _ in range(2):  # the second time from the map.json that the first wrote
        assert call("rebuild", folder) == 0
        assert results(folder, release) == before
    assert [path.name for path in folder.rglob("*edited*")] == ["panels.edited.gpkg"] * (release == "0.2.0")


def test_the_model_of_0_3_0_keeps_its_screen_and_core_rule(tmp_path):
    model = pv_tf.load_model(written_by("0.3.0", tmp_path) / "model", "onnxruntime")
    assert isinstance(model, ScreenedSegmenter) and model.card.core_threshold == 0.9


def test_the_review_of_0_3_0_can_be_carried_on(tmp_path):
    folder = written_by("0.3.0", tmp_path) / "reviewed_map"
    opened, zones = pv_tf.open_map(folder), read_csv(folder / "zones.csv")
    assert opened.review.decisions().is_pv.tolist() == [True, False, True]
    assert opened.review.squares().columns["done"].tolist() == [True] * 23 + [False] * 3
    assert opened.picture(opened.window("0_0.tif", 20, 20, 1, 1)).tolist() == [[[20, 40, 240, 255]]]

    pv_tf.rebuild_map(folder, tilt=20)  # which needs its copy of the weather
    for now, then in zip(read_csv(folder / "zones.csv"), zones, strict=True):
        assert all(now[key] == then[key] for key in ("zone", "area_m2", "audited_cells", "audited_area_m2"))
    opened.review.undo(opened.review.decisions().ids[-1:])
    opened.review.mark_done(24)
    pv_tf.audit_map(folder, cells=2, side=5)
    summary = pv_tf.rebuild_map(folder)
    assert (summary["count"], summary["audited"]["cells"], summary["audited"]["cells_drawn"]) == (2, 24, 28)


@pytest.mark.parametrize("name", ["map", "map_with_a_failure"])
def test_sheets_with_equal_masks_keep_their_own_probabilities(old, name):
    opened = pv_tf.open_map(old / name)
    peaks = [opened.probabilities(opened.window(sheet, 0, 0, 100, 100)).max() for sheet in ("100_0.tif", "100_100.tif")]
    assert peaks == pytest.approx([0, 0.31], abs=0.02)
    assert pv_tf.rebuild_map(old / name, threshold=0.2)["count"] == 3


def test_side_files_that_it_did_not_keep_are_asked_for(old):
    folder, layer = old / "map_with_zones", old / "halves.geojson"
    before, zones = results(folder), (folder / "zones.csv").read_text()
    with pytest.raises(PvTfError, match="give --zones again"):
        pv_tf.rebuild_map(folder)
    with pytest.raises(PvTfError, match="give --weather again"):
        pv_tf.rebuild_map(old / "map", tilt=40)
    assert results(folder) == before
    pv_tf.rebuild_map(folder, zones=layer, buildings=layer)
    assert (results(folder), (folder / "zones.csv").read_text()) == (before, zones)


def test_its_imagery_can_be_pointed_to(old):
    opened = pv_tf.open_map(old / "map", imagery=old / "sheets")
    assert np.array_equal(opened.picture(opened.window("0_0.tif", 20, 20, 1, 1)), [[[20, 40, 240, 255]]])


def test_options_that_it_did_not_have_do_not_make_a_different_job(old, refusal):
    """Its tiles were not kept, so the inputs differ, but nothing else may."""
    for split in ("train", "val", "test"):
        write_image(old / f"tiles/{split}/images/a.png", painted(box_mask([])))
        write_image(old / f"tiles/{split}/masks/a.png", box_mask([(5, 5, 20, 20)]).astype(np.uint8))
    command = ("prepare", old / "tiles", "--gsd=0.2", "--tile_size=128", f"--output={old / 'records'}")
    assert "(inputs changed)" in refusal(*command)
    assert "(encoding, inputs changed)" in refusal(*command, "--encoding=cp1252")
