"""The shipped model on real tiles. PV_TF_DATA names the folder that holds the sets of the model card."""

import os
from pathlib import Path

import pytest

import pv_tf
from benchmarks.accuracy import against_the_register, halved, scores_on, tiles_of

pytestmark = pytest.mark.skipif("PV_TF_DATA" not in os.environ, reason="needs real tiles in PV_TF_DATA")


@pytest.fixture(scope="module")
def model():
    return pv_tf.load_model()


@pytest.fixture
def tiles(tmp_path):
    return lambda name: tiles_of(Path(os.environ["PV_TF_DATA"]), tmp_path, name, "test")


@pytest.mark.parametrize(
    ("name", "score", "floor"),
    [
        ("california", "mean_image_iou", 0.59),
        ("jiangsu_roofs", "iou", 0.89),
        ("hongkong", "iou", 0.71),
        ("karachi", "iou", 0.76),
        ("japan", "iou", 0.87),
    ],
)
def test_it_outlines_arrays(model, tiles, name, score, floor):
    assert scores_on(model, tiles(name))[score] > floor


@pytest.mark.parametrize("name", ["jiangsu_roofs", "japan"])
def test_its_total_holds_at_half_the_resolution(model, tiles, name):
    assert abs(scores_on(model, list(map(halved, tiles(name))))["area_error"]) < 0.1


def test_it_finds_little_on_empty_land(model, tiles):
    assert scores_on(model, tiles("land/usa"))["false_m2_per_km2"] < 650


def test_it_agrees_with_a_register(model):
    figures = against_the_register(model, Path(os.environ["PV_TF_DATA"]), "test")
    assert figures["found"] > 0.92 and figures["within_a_quarter"] > 0.5 and abs(figures["total_error"]) < 0.11
