"""`prepare MAP`: decisions become labels, and undecided ground holds the model to its earlier answers."""

import shutil

import numpy as np
import pytest

import pv_tf
from pv_tf.core.cli import parse
from pv_tf.training.defaults import further_defaults
from pv_tf.training.plan import make_plan
from pv_tf.training.settings import TrainSettings
from tests.drawing import box_mask, ground_box, painted, write_layer, write_raster
from tests.helpers import call, tiles_of

# An array every 60 m. The one at the start of each row is fainter.
BOXES = [(x, y, x + 30, y + 20) for y in range(100, 1500, 300) for x in range(100, 1500, 300)]
FAINT, REJECTED, CONFIRMED, UNDECIDED = BOXES[::5], BOXES[:15:5], BOXES[1], BOXES[2]
DRAWN = (250, 250, 270, 270)


@pytest.fixture
def folder(tmp_path, mapped):
    pixels = painted(box_mask(BOXES, 1600, 1600))
    pixels[box_mask(FAINT, 1600, 1600)] = (20, 40, 110)
    pixels[box_mask(FAINT[3:], 1600, 1600)] = (20, 40, 100)
    return mapped(write_raster(tmp_path / "sheets/sheet.tif", pixels)).folder


def labels_at(records, box):
    """What the tiles that show this box say of it: 1 for PV, 0 for none, and -1 for no label."""
    said = set()
    for tile in tiles_of(records):
        shown = box_mask([box], 1600, 1600)[tile.position[0] :, tile.position[1] :][: len(tile.mask), : len(tile.mask)]
        said |= set(np.where(tile.valid, tile.mask, -1)[shown].tolist())
    return said


def test_decisions_are_labels_and_sure_arrays_are_held(folder, tmp_path):
    review, records = pv_tf.open_map(folder).review, tmp_path / "records"
    review.decide("not_pv", [ground_box(*box) for box in REJECTED])
    review.decide("pv", [ground_box(*CONFIRMED), ground_box(*DRAWN)])
    assert call("prepare", folder, "--split=1,0,0", f"--output={records}") == 0
    assert [labels_at(records, box) for box in (*REJECTED, CONFIRMED, DRAWN, UNDECIDED)] == [{0}] * 3 + [{1}] * 3
    assert all(labels_at(records, box) <= {-1} for box in FAINT[3:])


def test_a_done_square_is_the_whole_truth(folder, tmp_path):
    assert call("audit", folder, "--cells=8", "--seed=1") == 0
    review, records = pv_tf.open_map(folder).review, tmp_path / "records"
    squares = review.squares()
    for square in squares.columns["square"].tolist():
        review.mark_done(square)
    assert call("prepare", folder, "--split=1,0,0", f"--output={records}") == 0
    inside = [box for box in BOXES if any(square.contains(ground_box(*box)) for square in squares.shapes)]
    assert inside and all(labels_at(records, box) == {1} for box in inside)


def test_ground_outside_the_area_of_interest_is_unlabelled(mapped, tmp_path):
    inside, outside = (260, 200, 290, 220), (310, 200, 340, 220)
    sheet = write_raster(tmp_path / "sheet.tif", painted(box_mask([inside, outside], 600, 600)))
    folder = mapped(sheet, aoi=write_layer(tmp_path / "area.gpkg", [ground_box(0, 0, 300, 600)])).folder
    pv_tf.open_map(folder).review.decide("pv", ground_box(*inside))
    assert call("prepare", folder, "--split=1,0,0", f"--output={tmp_path / 'records'}") == 0
    said = [labels_at(tmp_path / "records", box) for box in (inside, (292, 200, 298, 220), outside)]
    assert said == [{1}, {0}, {-1}]


def test_rejections_alone_make_records_that_fine_tuning_takes(folder, tmp_path):
    pv_tf.open_map(folder).review.decide("not_pv", ground_box(0, 0, 1600, 1600))
    assert call("prepare", folder, f"--output={tmp_path / 'records'}") == 0
    train, val = (tiles_of(tmp_path / "records", [split]) for split in ("train", "val"))
    assert not any(tile.mask.any() for tile in train + val)
    assert all(any((tile.image[..., 2] > 90).any() for tile in split) for split in (train, val))
    flags = ["--init_from=default", "--screen=none", f"--data={tmp_path / 'records'}", f"--output={tmp_path / 'model'}"]
    plan = make_plan(parse(TrainSettings, flags, further_defaults)[1])
    assert plan.sources[-1].manifest.pv_share["val"] > 0 and plan.weights[0] == plan.weights[-1]
    assert plan.settings.learning_rate == pytest.approx(0.3 * plan.parent.card.training["recipe"]["learning_rate"])


def test_what_is_missing_is_named(folder, tmp_path, refusal):
    command = ("prepare", folder, "--split=1,0,0", f"--output={tmp_path / 'records'}")
    assert "no decisions" in refusal(*command)
    pv_tf.open_map(folder).review.decide("not_pv", ground_box(*REJECTED[0]))
    moved = shutil.move(tmp_path / "sheets", tmp_path / "archive")
    assert "--imagery" in refusal(*command)
    assert call(*command, f"--imagery={moved}") == 0


def test_options_that_would_do_nothing_are_refused(folder, tmp_path, refusal):
    output, sheets = f"--output={tmp_path / 'records'}", tmp_path / "sheets"
    for option in ("--labels=x", "--labelled_area=all", "--bands=3,2,1", "--flown=2024"):
        assert f"{option.partition('=')[0]} is " in refusal("prepare", folder, option, output)
    for option in ("--where=kwp > 1", "--model=default", "--imagery=x", "--format=coco", "--protocol=duke"):
        assert f"error: {option.partition('=')[0]} " in refusal("prepare", sheets, "--no_pv", option, output)
