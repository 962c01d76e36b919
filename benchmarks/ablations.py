"""Every architecture and both papers' ablations, on one budget and several seeds. For a GPU, under JAX.

python -m benchmarks.ablations RECORDS WORK [--rows ROW...] [--seeds 0 1 2] [--jobs 6]

RECORDS holds a records folder for each labelled set. Finished runs are kept. Each is thresholded on validation, and
then scored on the test splits.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.timing import print_row

SHARES = {
    "california": 8,
    "jiangsu_roofs": 2,
    "jiangsu_farms": 2,
    "hongkong": 3,
    "karachi": 2,
    "japan": 1,
    "britain": 2,
}
BUDGET = (
    *("--crop_size=224", "--window_size=224", "--batch_size=16", "--epochs=1", "--steps_per_epoch=800"),
    *("--focus=0.7", "--rotation=0.3", "--brightness=0.2", "--colour=0.15", "--warmup=0.05"),
    f"--data_weights={','.join(map(str, SHARES.values()))}",
)
EFFI = ("--architecture=effi_unet", "--learning_rate=0.001")
SWIN = ("--flagfile=dsfa_swin_imagenet.flags",)
PLAIN = ("--dwa=none", "--nomluh", "--nopar", "--nodsfa", "--norefined_skips")
FROM_RANDOM = ("--encoder_weights=none", "--encoder_rate_share=0.5")
COMPACT = (
    "--architecture=compact",
    "--nogfm",
    "--noedn",
    "--optimizer=muon",
    "--learning_rate=0.002",
    "--weight_decay=0.04",
)
ROWS = {
    "compact": COMPACT,
    "effi_plain": (*EFFI, "--nogfm", "--noedn"),
    "effi_gfm": (*EFFI, "--noedn"),
    "effi_whole": EFFI,
    "swin_plain": (*SWIN, *PLAIN),
    "swin_skips": (*SWIN, "--dwa=none", "--nomluh", "--nopar", "--nodsfa"),
    "swin_dsfa": (*SWIN, "--dwa=none", "--nomluh", "--nopar"),
    "swin_par": (*SWIN, "--dwa=none", "--nomluh"),
    "swin_mluh": (*SWIN, "--dwa=none"),
    "swin_whole": SWIN,
    "swin_wbce_alone": (*SWIN, "--dice_weight=0", "--lovasz_weight=0"),
    "swin_one_head": (*SWIN, "--nomluh"),
    "random_plain": (*SWIN, *FROM_RANDOM, *PLAIN),
    "random_split": (*SWIN, *FROM_RANDOM, "--dwa=split"),
}
# With XLA's own tuning, compiling takes longer than these runs. With none, a step is many times slower.
QUICK_COMPILING = (
    "--xla_gpu_enable_triton_gemm=false --xla_gpu_experimental_enable_fusion_autotuner=false --xla_gpu_autotune_level=1"
)
SHARED_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": QUICK_COMPILING}
SCORES = ("iou", "mean_image_iou", "boundary_f1", "array_f1")


def train(row: str, seed: int, records: Path, work: Path) -> None:
    model, scores = work / f"{row}_{seed}", work / f"{row}_{seed}.json"
    if scores.exists():
        return
    data = ",".join(str(records / name) for name in SHARES)
    flags = (*ROWS[row], *BUDGET, f"--seed={seed}", f"--data={data}", f"--output={model}", f"--scores={scores}")
    with model.with_suffix(".log").open("a") as log:
        command = [sys.executable, "-m", "benchmarks.jax_training", "--workers=1", *flags]
        if subprocess.call(command, stderr=log, env=os.environ | SHARED_GPU):
            print(f"{model.name} did not finish; see {log.name}", file=sys.stderr)


def figures(path: Path) -> dict[str, float]:
    """Each score's mean over the sets, and each set's own `mean_image_iou`."""
    run = json.loads(path.read_text())
    means = {key: statistics.mean(scores[key] or 0 for scores in run["test"].values()) for key in SCORES}
    by_set = {name: scores["mean_image_iou"] for name, scores in run["test"].items()}
    return {"val_score": run["val_score"]} | means | by_set


def print_table(rows: list[str], work: Path) -> None:
    found = {row: runs for row in rows if (runs := [figures(path) for path in work.glob(f"{row}_[0-9].json")])}
    if not found:
        sys.exit(f"No run has finished in {work}.")
    keys = list(next(iter(found.values()))[0])
    print_row("Run", "Seeds", *keys)
    for row, runs in found.items():
        print_row(row, len(runs), *(f"{statistics.mean(run[key] for run in runs):.3f}" for key in keys))
    if repeated := [runs for runs in found.values() if len(runs) > 1]:
        freedom = sum(len(runs) - 1 for runs in repeated)
        squares = (
            sum((len(runs) - 1) * statistics.variance(run[key] for run in runs) for runs in repeated) for key in keys
        )
        print_row("Standard deviation between seeds", "", *(f"{(total / freedom) ** 0.5:.3f}" for total in squares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", nargs="*", type=int, choices=range(10), default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=6, help="runs that share the GPU")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    runs = [(row, seed) for seed in options.seeds for row in options.rows]
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda run: train(*run, options.records, options.work), runs))
    print_table(options.rows, options.work)


if __name__ == "__main__":
    main()
