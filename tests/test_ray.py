"""Mapping on a cluster, and the search. Each runs in a network that has nothing but loopback."""

import sys

import numpy as np

from pv_tf.cli import parse
from pv_tf.training.settings import TrainSettings
from pv_tf.tuning.settings import search_space, starting_point, with_parameters
from tests.helpers import PV_TF, ROOT, SMALL_RUN, Map, call, on_loopback_only, read_csv, run
from tests.test_jobs import SCENE, write_sheets


def test_a_cluster_that_loses_a_node_gives_the_local_result(tmp_path, mapped, blue_model):
    sheets, output = write_sheets(tmp_path / "in", np.tile(SCENE, (4, 4, 1))), tmp_path / "cluster"
    run(*on_loopback_only(), sys.executable, "-m", "tests.programs.two_nodes", sheets, output, blue_model)
    assert int((tmp_path / "blocks_at_loss").read_text()) < 64
    local = mapped(sheets)
    assert (output / "panels.csv").read_text() == (local.folder / "panels.csv").read_text()
    assert (Map(output).mask("300_300") == local.mask("300_300")).all()


def test_a_search_resumes_and_ends_in_a_flagfile_that_train_accepts(tmp_path, records):
    output, short = tmp_path / "search", ("--epochs=1", "--steps_per_epoch=3")
    command = (
        *on_loopback_only(),
        *PV_TF,
        "tune",
        *SMALL_RUN,
        *short,
        "--batch_sizes=2,4",
        "--sample=8,4",
        f"--data={records}",
        f"--output={output}",
    )
    run(*command, "--trials=1")
    first = read_csv(output / "trials.csv")
    run(*command, "--trials=2")
    trials = read_csv(output / "trials.csv")
    assert trials[:3] == first and [trial["stage"] for trial in trials] == ["grid"] * 2 + ["bayesian"] * 2
    assert len({trial["learning_rate"] for trial in trials}) == 3
    assert (output / "importance.png").exists()
    flags = (f"--flagfile={output / 'best.flags'}", f"--data={records}", f"--output={tmp_path / 'model'}", *short)
    best = max(trials, key=lambda trial: float(trial["val_iou"]))
    assert parse(TrainSettings, flags)[1].learning_rate == float(best["learning_rate"])
    assert call("train", *flags) == 0


def test_the_papers_space_has_its_eleven_bayesian_parameters():
    _, paper = parse(TrainSettings, [f"--flagfile={ROOT}/configs/dsfa_swin.flags", "--data=a", "--output=b"])
    assert len(search_space(paper)) == 11
    assert with_parameters(paper, starting_point(paper)) == paper
    assert with_parameters(paper, {"W2": 0.1}).head_weights == (0, 0.1, 0.418, 1, 1)
