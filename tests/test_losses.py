"""The losses, against values worked out independently."""

import math

import numpy as np
import pytest
from scipy.special import logit

from pv_tf.training.settings import LossOptions, TrainSettings

LABEL, CHANCE, VALID = (
    np.float32([[1, 1, 0, 0, 0, 1]]),
    np.float32([[0.9, 0.4, 0.3, 0.2, 0.1, 0.01]]),
    np.float32([[1, 1, 1, 1, 1, 0]]),
)


@pytest.fixture
def losses(tensorflow):
    from pv_tf.training import losses

    return losses


def maps(*channels):
    return np.stack(channels, axis=-1).reshape(1, 2, 3, -1)


def test_mask_and_edge_loss(losses):
    entropy = -sum(map(math.log, (0.9, 0.4, 0.7, 0.8, 0.9))) / 5
    dice = 1 - (2 * 1.3 + 1) / (2 + 0.81 + 0.16 + 0.09 + 0.04 + 0.01 + 1)
    edge = math.log(2) + 1 - 1 / (5 * 0.25 + 1)
    target = maps(LABEL, 0 * LABEL, VALID)
    assert losses.mask_and_edge_loss(target, maps(logit(CHANCE))).numpy() == pytest.approx([entropy + dice], rel=1e-5)
    assert losses.mask_and_edge_loss(target, maps(logit(CHANCE), 0 * CHANCE)).numpy() == pytest.approx(
        [entropy + dice + edge], rel=1e-5
    )


def test_landscape_loss_pools_half_of_the_dice(losses):
    target = np.concatenate([maps(LABEL, LABEL, VALID), maps(0 * LABEL, LABEL, VALID)])
    logits, squares = np.concatenate([maps(logit(CHANCE))] * 2), 0.81 + 0.16 + 0.09 + 0.04 + 0.01
    own = np.array([1 - (2 * 1.3 + 1) / (2 + squares + 1), 1 - 1 / (squares + 1)])
    pooled = 1 - (2 * 1.3 / 2 + 1) / (2 / 2 + squares + 1)
    entropies = -np.log([[0.9, 0.4, 0.7, 0.8, 0.9], [0.1, 0.6, 0.7, 0.8, 0.9]]).mean(axis=1)
    assert losses.landscape_loss()(target, logits).numpy() == pytest.approx(entropies + (own + pooled) / 2, rel=1e-5)


def test_mistakes_count_by_the_area_that_is_labelled_or_found(losses):
    target, logits = maps(LABEL, LABEL, VALID), maps(logit(CHANCE))
    missed, alarms, area = -math.log(0.9 * 0.4), -math.log(0.7 * 0.8 * 0.9), 2 + 0.6 + 100
    required = {"data": (), "output": "unused", "architecture": "compact"}
    plain, weighted = (
        losses.loss_for(TrainSettings(**required, **weights), False)(target, logits).numpy()
        for weights in ({}, {"miss_weight": 30, "alarm_weight": 10})
    )
    assert weighted - plain == pytest.approx([(30 * missed + 10 * alarms) / area], rel=1e-4)


def test_deep_supervision_loss(losses):
    def entropy(target, chances):
        return np.mean([-target * math.log(chance) - (1 - target) * math.log(1 - chance) for chance in chances])

    wbce = entropy(0.95, (0.9, 0.4)) + entropy(0.05, (0.3, 0.2, 0.1))
    dice = 1 - (2 * 1.3 + 1) / (2 + 1.9 + 1)
    # The errors in order are 0.6 (PV), 0.3, 0.2 (background), and 0.1 twice. Each weighs what it adds to 1 - IoU.
    pv = 0.6 * 1 / 2 + 0.3 * (2 / 3 - 1 / 2) + 0.2 * (3 / 4 - 2 / 3) + 0.1 * (1 - 3 / 4)
    background = 0.6 * 1 / 4 + 0.3 * (2 / 4 - 1 / 4) + 0.2 * (3 / 4 - 2 / 4) + 0.1 * (1 - 3 / 4)
    head = 0.0419 * wbce + 0.6464 * dice + 0.6866 * (pv + background) / 2
    loss, target, good = losses.deep_supervision_loss(LossOptions()), maps(LABEL, LABEL, VALID), logit(CHANCE)
    assert loss(target, maps(good)).numpy() == pytest.approx([head], rel=1e-5)
    assert loss(target, maps(good, -good, good, good, good)).numpy() == pytest.approx(
        [head * (1 + 0.6626 + 0.418 + 1)], rel=1e-5
    )


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_lovasz_is_one_minus_iou_on_hard_predictions(losses, share):
    label, found, valid = np.random.default_rng(0).random((3, 1, 200)) < np.reshape([share, 0.4, 0.8], (3, 1, 1))
    ious = [(a & b & valid).sum() / ((a | b) & valid).sum() for a, b in ((label, found), (~label, ~found)) if a.any()]
    assert losses.lovasz_softmax(*np.float32([label, found, valid])).numpy() == pytest.approx(
        [1 - np.mean(ious)], abs=1e-5
    )


@pytest.mark.parametrize(
    ("values", "flooded", "direction"), [([0.1, 0.5], [0.1, 0.5], 1), ([0.0, 0.3], [0.4, 0.1], -1)]
)
def test_flooding_follows_the_batch_mean(losses, tensorflow, values, flooded, direction):
    values = tensorflow.Variable(values)
    with tensorflow.GradientTape() as tape:
        result = losses.flood(values * 1, 0.2)
    assert result.numpy() == pytest.approx(flooded)
    assert tape.gradient(result, values).numpy().tolist() == [direction] * 2


@pytest.mark.parametrize("architecture", ["effi_unet", "dsfa_swin", "convnext"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_finite_on_empty_full_and_invalid_tiles(losses, tensorflow, architecture, dtype):
    target = np.ones((3, 272, 272, 3), np.float32) * np.float32([[0, 0, 1], [1, 0, 1], [1, 1, 0]])[:, None, None]
    logits = tensorflow.cast(np.random.default_rng(0).normal(0, 40, (3, 272, 272, 2)), dtype)
    with tensorflow.GradientTape() as tape:
        tape.watch(logits)
        values = losses.loss_for(TrainSettings(architecture=architecture, data=(), output=None), False)(target, logits)
    gradient = tensorflow.cast(tape.gradient(values, logits), "float32").numpy()
    assert np.isfinite(values).all() and np.isfinite(gradient).all()
    assert not gradient[2].any() and gradient[0].any()
    assert values[2] == 0 or architecture == "convnext"  # whose every image has a share in the pooled Dice
