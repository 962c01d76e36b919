"""Several devices, and several workers."""

import json
import os
import sys

import numpy as np
import pytest

from tests.helpers import SMALL_RUN, free_port, read_csv, run, start


@pytest.mark.parametrize("loss", ["effi_unet", "dsfa_swin"])
def test_two_devices_step_like_one(loss):
    result = json.loads(run(sys.executable, "-m", "tests.programs.two_devices", loss).stdout)
    assert result["replicas"] == 2
    assert result["difference"] < 1e-4 < result["moved"] / 100
    assert result["last"] < result["first"]  # which 200 steps with a non-finite one among them cannot be


def test_two_workers_end_with_identical_weights(tmp_path, records):
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    flags = (
        *SMALL_RUN,
        f"--data={records}",
        "--epochs=2",
        "--steps_per_epoch=3",
        "--max_minutes=60",
        "--optimizer=muon",
    )
    workers = [
        start(
            *(
                sys.executable,
                "-m",
                "tests.programs.worker",
                tmp_path / f"{index}.npy",
                *flags,
                f"--output={tmp_path}/model{index}",
            ),
            env=os.environ
            | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})},
        )
        for index in range(2)
    ]
    try:
        for worker in workers:
            errors = worker.communicate(timeout=400)[1]
            assert worker.returncode == 0, errors[-3000:]
            assert "on 2 CPU device(s)" in errors
    finally:
        for worker in workers:
            worker.kill()
    assert (np.load(tmp_path / "0.npy") == np.load(tmp_path / "1.npy")).all()
    assert len(read_csv(tmp_path / "model0/history.csv")) == 2
    assert (tmp_path / "model0/model.json").exists() and not (tmp_path / "model1").exists()
