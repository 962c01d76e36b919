"""The first pass on a Ray cluster. Imagery, model and output must have the same paths on every node."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pv_tf.core.errors import PvTfError, one_line, require
from pv_tf.core.files import value_hash
from pv_tf.core.ray_start import ray_session
from pv_tf.geo.access import gdal_environment, is_url
from pv_tf.geo.reader import SheetReader, ValueRanges
from pv_tf.inference.bundle import DEFAULT_FOLDER, NO_SCREEN, Bundle, open_bundle
from pv_tf.inference.runtimes.selection import RuntimeOptions, open_segmenter
from pv_tf.inference.segmenter import Segmenter
from pv_tf.mapping.inference import Report, predict_blocks
from pv_tf.mapping.tasks import Task, batches

# Ray starts a new process for each call that takes a GPU, so those calls are longer.
BLOCKS_PER_CALL, RETRIES = {"CPU": 2, "GPU": 32}, 5
# Ray leaves every GPU visible to a call that asked for none, and a process per CPU would crowd onto the first.
CALL_OPTIONS: dict[str, Any] = {
    "CPU": {"runtime_env": {"env_vars": {"CUDA_VISIBLE_DEVICES": ""}}},
    "GPU": {"num_gpus": 1},
}


@dataclass(frozen=True)
class Worker:
    """What a node needs to know. Each of its CPUs, or of its GPUs for TensorRT, runs one of these."""

    model: str
    screen: str
    identity: str  # of both stages
    options: RuntimeOptions
    marker: Path  # a file in the output folder

    @classmethod
    def of(cls, bundle: Bundle, options: RuntimeOptions, marker: Path) -> "Worker":
        def name(stage: Bundle) -> str:
            """The package, and so the default model, may lie elsewhere on each node."""
            return "default" if stage.folder.is_relative_to(DEFAULT_FOLDER) else str(stage.folder)

        screen = name(bundle.screen) if bundle.screen else NO_SCREEN
        return cls(name(bundle), screen, value_hash(bundle.signature), options, marker)


@lru_cache(maxsize=1)
def segmenter_of(worker: Worker) -> Segmenter:
    require(worker.marker.exists(), f"a node cannot see {worker.marker.parent}; put --output on shared storage")
    bundle = open_bundle(worker.model, worker.screen)
    require(
        value_hash(bundle.signature) == worker.identity,
        f"a node has another model at {worker.model}; install the same everywhere",
    )
    return open_segmenter(bundle, worker.options, threads=1)


def run_on_node(worker: Worker, value_ranges: ValueRanges, tasks: list[Task]) -> list[tuple[Task, str | None]]:
    for path in {task.plan.store.sheet.path for task in tasks}:
        require(is_url(path) or Path(path).exists(), f"a node cannot see {path}; put the imagery on shared storage")
    outcomes: list[tuple[Task, str | None]] = []
    with gdal_environment():
        predict_blocks(
            tasks, segmenter_of(worker), SheetReader(value_ranges), lambda *outcome: outcomes.append(outcome)
        )
    return outcomes


def predict_on_cluster(
    tasks: Iterable[Task], address: str, worker: Worker, value_ranges: ValueRanges, report: Report
) -> None:
    """Ray runs a lost worker's blocks again elsewhere. That is safe, since a block appears by rename."""
    with ray_session(address, "cluster") as ray:
        device = "GPU" if worker.options.runtime == "tensorrt" else "CPU"
        require(
            device == "CPU" or "GPU" in ray.cluster_resources(),
            f"--runtime=tensorrt needs a GPU, and Ray at {address} has none; check `ray status`",
        )
        call = ray.remote(num_cpus=1, max_retries=RETRIES, scheduling_strategy="SPREAD", **CALL_OPTIONS[device])(
            run_on_node
        )
        remaining, running = batches(tasks), list[Any]()
        while True:
            room = 2 * max(int(ray.cluster_resources().get(device, 1)), 1)
            while len(running) < room and (chunk := list(islice(remaining, BLOCKS_PER_CALL[device]))):
                running.append(call.remote(worker, value_ranges, list(chain(*chunk))))
            if not running:
                return
            done, running = ray.wait(running)
            try:
                outcomes = ray.get(done[0])
            except ray.exceptions.RayError as error:
                cause = one_line(getattr(error, "cause", error))
                raise PvTfError(f"the cluster failed: {cause}. The same command carries on from here") from None
            for outcome in outcomes:
                report(*outcome)
