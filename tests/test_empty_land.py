"""Land without PV: its records, the false alarms mined on it, and its say in scores and thresholds."""

import json

import numpy as np
import pytest

import pv_tf
from pv_tf.imaging.arrays import Rule
from pv_tf.imaging.pixels import edge_of
from pv_tf.metrics.choice import RULES, best_rule, validation_figures
from pv_tf.metrics.pixels import PixelCounts
from pv_tf.records.manifest import open_records
from pv_tf.records.tile import Tile
from pv_tf.training.augmentation import Augmenter
from pv_tf.training.mining import FalseAlarms, false_alarms
from pv_tf.training.plan import usual_weights
from pv_tf.training.settings import AugmentationOptions
from tests.drawing import box_mask, painted, write_image
from tests.helpers import call, tiles_of
from tools.default_model.crop_rows import RowSettings, write_fields

POOL = (200, 100, 210, 110)  # blue, and no PV


@pytest.fixture
def land(tmp_path):
    for split in ("train", "val", "test"):
        write_image(tmp_path / f"land/{split}/pool.png", painted(box_mask([POOL])))
        for number in range(7):
            write_image(tmp_path / f"land/{split}/field{number}.png", painted(box_mask([])))
    assert call("prepare", tmp_path / "land", "--no_pv", "--gsd=0.2", f"--output={tmp_path / 'records'}") == 0
    return tmp_path / "records"


def test_it_becomes_records_of_valid_background(land, tmp_path, refusal):
    tiles = tiles_of(land)
    assert len(tiles) == 24 and all(tile.valid.all() and not tile.mask.any() for tile in tiles)
    assert "--labels" in refusal("prepare", tmp_path / "land", "--no_pv", "--labels=x", f"--output={tmp_path / 'b'}")


def test_evaluate_counts_false_area_and_arrays(land, blue_model, capsys):
    capsys.readouterr()
    assert call("evaluate", f"--data={land}", f"--model={blue_model}") == 0
    scores, km2 = json.loads(capsys.readouterr().out), 8 * 256 * 224 * 0.04 / 1e6
    assert scores["scored_km2"] == pytest.approx(km2)
    assert (scores["false_m2_per_km2"], scores["false_arrays_per_km2"]) == pytest.approx((4 / km2, 1 / km2))


def test_a_sure_false_alarm_takes_the_place_of_dull_tiles(land, blue_model):
    segmenter, mined = pv_tf.load_model(blue_model), FalseAlarms(64, share=1)
    field = next(tile for tile in tiles_of(land, ["train"]) if tile.source.startswith("field"))
    augment = Augmenter(AugmentationOptions(), segmenter.card, 64, mined.instead_of)
    random = np.random.default_rng(0)
    assert not (augment(field, random)[0][..., 2] > 200).any()
    mined.update(0.3, segmenter, [open_records(land)])
    for _ in range(20):
        image, target = augment(field, random)
        assert (image[..., 2] > 200).sum() == 100 and not target[..., 0].any()


def test_beside_labelled_arrays_a_sure_detection_is_taken_for_a_gap_in_the_labels():
    mask = box_mask([(10, 10, 30, 30)])
    levels = box_mask([(8, 8, 33, 33), (200, 100, 205, 105), (90, 90, 92, 92)]) * np.uint8(150)
    levels[150:160, 50:60] = 254
    assert false_alarms(Tile(painted(mask), mask, edge_of(mask), mask | True), levels).tolist() == [[202, 102]]


def test_empty_ground_has_a_say_in_the_rule():
    roof, everywhere = box_mask([(10, 10, 60, 60)]), box_mask([]) | True
    roofs, fields = PixelCounts(RULES), PixelCounts(RULES)
    levels = roof * np.uint8(0.52 * 254)
    levels[20:40, 20:40] = 250
    roofs.add(levels, roof, everywhere, 0.2, core_pixels=25)
    fields.add(roof * np.uint8(0.75 * 254), ~everywhere, everywhere, 0.2, core_pixels=25)
    assert best_rule([roofs]) == Rule(0.5)
    assert best_rule([roofs, fields]) == Rule(0.5, 0.8)
    figures = validation_figures([roofs, fields], Rule(0.5))
    assert figures["iou"] == 1 > figures["score"]
    assert figures["false_m2_per_km2"] == pytest.approx(roof.mean() * 1e6)


def test_empty_land_does_not_drown_the_labels(land, records):
    labelled, empty = open_records(records).manifest, open_records(land).manifest
    assert usual_weights([labelled, empty]) == pytest.approx((16, 8))
    assert usual_weights([labelled, empty, empty]) == pytest.approx((16, 4, 4))


def test_evaluate_refuses_options_that_would_do_nothing(land, refusal):
    assert "--classes is only for --map" in refusal("evaluate", f"--data={land}", "--classes=solar")
    assert "--screen is only for --data" in refusal("evaluate", "--map=map", "--labels=x", "--screen=none")


def test_drawn_crop_rows_become_training_land(tmp_path):
    write_fields(RowSettings(output=tmp_path / "fields", count=5))
    options = ("--no_pv", "--gsd=0.16", "--tile_size=224", "--split=1,0,0", f"--output={tmp_path / 'records'}")
    assert call("prepare", tmp_path / "fields", *options) == 0
    tiles = tiles_of(tmp_path / "records", ["train"])
    assert len({tile.image.tobytes() for tile in tiles}) == 5
    assert not any(tile.mask.any() for tile in tiles) and max(tile.image[..., 1].std() for tile in tiles) > 5
