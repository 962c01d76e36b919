"""Size, work, speed and agreement of trained models, and their scores on each records folder's test split.

python -m benchmarks.models --models default MODEL... --data RECORDS...
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np

import pv_tf
from benchmarks.timing import print_row
from pv_tf.core.libraries import import_openvino
from pv_tf.evaluation.tiles import evaluate_tiles
from pv_tf.imaging.pixels import above
from pv_tf.inference.bundle import open_bundle
from pv_tf.inference.segmenter import Segmenter
from pv_tf.records.manifest import open_records
from pv_tf.records.schema import read_tiles

SCORES = ("iou", "mean_image_iou", "precision", "recall", "boundary_f1", "array_f1", "area_error")


def multiply_accumulates(model: str) -> float:
    """Of convolutions and matrix products, for 256 x 256 pixels."""
    bundle = open_bundle(model)
    size, graph = bundle.card.window_size, import_openvino().Core().read_model(bundle.graph)
    graph.reshape([1, size, size, bundle.card.bands])
    total = 0
    for operation in graph.get_ops():
        if "Convolution" in operation.get_type_name():
            is_transposed = "Backprop" in operation.get_type_name()
            places = operation.get_input_shape(0) if is_transposed else operation.get_output_shape(0)
            total += math.prod(operation.get_input_shape(1)) * math.prod(list(places)[2:])
        elif operation.get_type_name() == "MatMul":
            total += math.prod(operation.get_output_shape(0)) * list(operation.get_input_shape(0))[-1]
    return total * (256 / size) ** 2


def megapixels_a_second(segmenter: Segmenter, side: int) -> float:
    image = np.random.default_rng(0).integers(0, 256, (side, side, segmenter.card.bands), np.uint8)
    segmenter.predict(image)
    started = time.perf_counter()
    segmenter.predict(image)
    return side**2 / 1e6 / (time.perf_counter() - started)


def compare_runtimes(model: str, folder: Path) -> None:
    fast, reference = (pv_tf.load_model(model, runtime, screen="none") for runtime in ("openvino", "keras"))
    card, tiles = fast.card, list(read_tiles(open_records(folder), "test"))
    first, second = (
        np.concatenate([above(levels, card.threshold).ravel() for _, levels in segmenter.predict_tiles(tiles)])
        for segmenter in (fast, reference)
    )
    speeds = (
        megapixels_a_second(segmenter, 8 * card.window_size - 7 * card.overlap) for segmenter in (fast, reference)
    )
    agreement = f"{(first & second).sum() / (first | second).sum():.4f}"
    print_row(Path(model).name, card.parameters / 1e6, multiply_accumulates(model) / 1e9, *speeds, agreement)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", required=True)
    parser.add_argument("--data", nargs="+", type=Path, required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--runtime", default="auto")
    parser.add_argument("--runtimes", action="store_true", help="compare OpenVINO with Keras instead of scoring")
    options = parser.parse_args()
    if options.runtimes:
        print_row("Model", "M parameters", "G MAC", "OpenVINO Mpx/s", "Keras Mpx/s", "Mask IoU")
        for model in options.models:
            compare_runtimes(model, options.data[0])
        return
    print_row("Model", "Data", *SCORES)
    for model in options.models:
        segmenter = pv_tf.load_model(model, options.runtime)
        for folder in options.data:
            scores = evaluate_tiles(
                segmenter, read_tiles(open_records(folder), options.split), segmenter.card.rule
            ).scores
            print_row(Path(model).name, folder.name, *(f"{scores[key] or 0:.4f}" for key in SCORES))


if __name__ == "__main__":
    main()
