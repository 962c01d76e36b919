"""Whole runs: finishing, resuming and diverging."""

import json
import shutil
import signal

import cv2
import numpy as np
import pytest

from pv_tf.imaging.scenes import draw_scene
from pv_tf.inference.bundle import open_bundle
from pv_tf.records.manifest import open_records
from pv_tf.training.checkpoints import RunState
from tests.drawing import grid, write_raster
from tests.helpers import PV_TF, SMALL_RUN, call, read_csv, run, start, wait_for


def test_a_run_stopped_three_times_ends_whole(tmp_path, records):
    output = tmp_path / "model"
    command = (
        *PV_TF,
        "train",
        *SMALL_RUN,
        f"--data={records}",
        f"--output={output}",
        "--epochs=8",
        "--steps_per_epoch=12",
        "--averaging=0.1",
    )
    saved = []
    for stop in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        with start(*command) as process:
            epochs = len(saved[-1].history) if saved else 0
            wait_for(lambda epochs=epochs: len(RunState.load(output).history) > epochs, process)
            process.send_signal(stop)
            assert process.wait() == (130 if stop == signal.SIGTERM else -stop)
        saved.append(RunState.load(output))
    assert saved[-1].step < 96 and not (output / "model.json").exists()
    result = run(*command)
    assert result.stdout == "" and result.stderr.startswith(
        f"Training compact on 1 CPU device(s) with 64 px crops, from step {saved[-1].step}"
    )

    final, history = RunState.load(output), read_csv(output / "history.csv")
    assert [(int(row["epoch"]), int(row["step"])) for row in history] == [(epoch, 12 * epoch) for epoch in range(1, 9)]
    assert all(final.history[: len(state.history)] == state.history for state in saved)
    assert final.best_score == max(row["val_score"] for row in final.history) > final.history[0]["val_score"]
    assert final.optimizer["iterations"] == 96
    assert (np.diff([row["learning_rate"] for row in final.history]) < 0).all()
    assert {"model.keras", "model.onnx", "curves.png", "logs"} <= {path.name for path in output.iterdir()}
    assert (
        "already complete" in run(*PV_TF, "train", f"--flagfile={output / 'train.flags'}", f"--output={output}").stderr
    )


@pytest.mark.usefixtures("tensorflow")
def test_a_non_finite_loss_keeps_the_last_good_model(tmp_path, records, refusal, monkeypatch):
    from pv_tf.training.schedule import Schedule

    monkeypatch.setattr(Schedule, "learning_rate", lambda _, progress: 1e-3 if progress < 0.3 else float("nan"))
    message = refusal(
        "train", *SMALL_RUN, f"--data={records}", f"--output={tmp_path}", "--epochs=4", "--steps_per_epoch=4"
    )
    assert "stopped being finite" in message
    assert open_bundle(tmp_path).card.training["best_epoch"] == 1
    assert call("evaluate", f"--data={records}", f"--model={tmp_path}") == 0


def test_untrained_weights_are_not_frozen(tmp_path, records, refusal):
    command = ("train", f"--data={records}", f"--output={tmp_path}", "--encoder_weights=none", "--frozen_share=0.4")
    assert "would keep untrained weights" in refusal(*command)


def test_bad_shards_are_named_before_training(tmp_path, records, refusal):
    copy = shutil.copytree(records, tmp_path / "records")
    command, shard = (
        ("train", f"--data={copy}", f"--output={tmp_path / 'model'}"),
        copy / "train-00000-of-00001.tfrecord",
    )
    shard.write_bytes(shard.read_bytes()[:-1] + b"?")
    assert f"{shard} is damaged" in refusal(*command)
    shard.unlink()
    assert f"{shard} is missing" in refusal(*command)
    assert not (tmp_path / "model").exists()


def test_four_bands_and_mixed_pixel_sizes_train_together(tmp_path, mapped, capsys):
    for name, gsd, size in (("fine", 0.1, 256), ("coarse", 0.3, 128)):
        image, mask = draw_scene(size, seed=3, gsd=gsd)
        for split in ("train", "val"):
            sheet = write_raster(
                tmp_path / name / split / "images/a.tif", image[..., [0, 1, 2, 1]].astype(np.uint16) * 16, grid(gsd)
            )
            cv2.imwrite(str(sheet.with_name("a_mask.png")), mask * np.uint8(255))
        assert call("prepare", tmp_path / name, "--bands=1,2,3,4", f"--output={tmp_path / name}_records") == 0
    data = f"--data={tmp_path}/fine_records,{tmp_path}/coarse_records"
    assert call("train", *SMALL_RUN, data, "--data_weights=1,2", "--epochs=1", f"--output={tmp_path / 'model'}") == 0
    card = json.loads((tmp_path / "model/model.json").read_text())
    assert (card["bands"], card["gsd_range"]) == (4, pytest.approx([0.1, 0.3], rel=0.01))
    assert mapped(sheet, model=tmp_path / "model").summary["sheets"][0]["bands"] == [1, 2, 3, 4]


@pytest.mark.usefixtures("tensorflow")
def test_batches_follow_their_seed_and_start_no_tuner(records):
    from pv_tf.records.pipeline import training_batches

    def darken(tile, random):
        return tile.image[:32, :32] * random.random(), np.zeros((32, 32, 3))

    streams = [training_batches([open_records(records)], [1], darken, 32, 2, seed) for seed in (0, 0, 1)]
    first, again, other = (np.array([images for images, _ in stream.take(6)]) for stream in streams)
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert streams[0].options().autotune.enabled is False
