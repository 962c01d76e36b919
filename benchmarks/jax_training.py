"""`pv-tf train --engine=jax`, and then a score of the result, for a GPU machine that has no TensorFlow.

Usage: python -m benchmarks.jax_training [--scores=FILE] TRAIN_OPTIONS
"""

import dataclasses
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from pv_tf.core.cli import run_command
from pv_tf.core.files import write_json
from pv_tf.core.settings import option
from pv_tf.evaluation.tiles import evaluate_tiles
from pv_tf.imaging.arrays import Rule
from pv_tf.inference.segmenter import Segmenter
from pv_tf.records.schema import read_tiles
from pv_tf.training.backends import EngineSettings, open_engine
from pv_tf.training.checkpoints import RunState
from pv_tf.training.defaults import further_defaults


@dataclass(frozen=True, kw_only=True)
class ScoredRunSettings(EngineSettings):
    scores: Path | None = option(None, "Afterwards, score each folder's test split into this JSON file.")


def run(settings: ScoredRunSettings) -> None:
    started = time.monotonic()
    with open_engine(settings) as engine:
        from pv_tf.training.run import train

        train(engine, started)
        if settings.scores:
            plan, state, network = engine.plan, RunState.load(settings.output), engine.starting_network()
            network.set_weights(state.best)
            best = next(row for row in state.history if row["epoch"] == state.best_epoch)
            rule = Rule(best["threshold"], best.get("core_threshold") or None)
            segmenter = Segmenter(dataclasses.replace(plan.card, window_size=plan.crop_size), engine.runtime(network))
            scores = {
                records.folder.name: evaluate_tiles(segmenter, read_tiles(records, "test"), rule).scores
                for records in plan.sources
                if records.manifest.counts["test"]
            }
            write_json(settings.scores, {"test": scores, "val_score": best["val_score"], "history": state.history})


if __name__ == "__main__":
    sys.exit(run_command(__doc__, ScoredRunSettings, run, ["--engine=jax", *sys.argv[1:]], defaults=further_defaults))
