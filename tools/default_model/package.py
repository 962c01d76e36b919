"""Make a trained two-stage model the default one, with its large weights stored in half precision.

Usage: python -m tools.default_model.package --model=MODEL [--output=FOLDER]

Both files still compute in float32, and give the same results as each other.
"""

import dataclasses
import io
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pv_tf.core.cli import run_command
from pv_tf.core.files import write_bytes
from pv_tf.core.settings import REQUIRED, option
from pv_tf.inference.bundle import DEFAULT_FOLDER, KERAS_FILE, ONNX_FILE, SCREEN_FOLDER, Bundle, open_bundle

# Smaller tensors save little, and the graph folds norms into some of them, so the files would round them differently.
LEAST_HALVED = 100_000
ACCEPTED_GSD = [0.1 / 16, 0.35 * 2.5]


@dataclass(frozen=True, kw_only=True)
class PackageSettings:
    model: Path = option(REQUIRED, "A model folder with a screen.")
    output: Path = option(DEFAULT_FOLDER, "The folder to write.")
    threshold: float | None = option(None, "Else the model's own.", least=0.01, most=0.99)
    core_threshold: float | None = option(None, "Else the model's own.", least=0.01, most=0.99)
    screening_threshold: float | None = option(None, "Else the screen's own.", least=0.01, most=0.99)


def halved_graph(content: bytes) -> bytes:
    model = onnx.load_from_string(content)
    for tensor in model.graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.size >= LEAST_HALVED:
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}_stored"))
            model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], name, to=TensorProto.FLOAT))
    onnx.checker.check_model(model)
    return model.SerializeToString()


def halved_weights(content: bytes) -> bytes:
    result = io.BytesIO()
    with h5py.File(io.BytesIO(content)) as source, h5py.File(result, "w") as target:

        def copy(name: str, item: h5py.Group | h5py.Dataset) -> None:
            if isinstance(item, h5py.Group):
                target.require_group(name).attrs.update(item.attrs)
            else:
                target[name] = item[()].astype(np.float16) if item.size >= LEAST_HALVED else item[()]

        source.visititems(copy)
    return result.getvalue()


def halved_network(path: Path) -> bytes:
    result = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(result, "w") as target:
        for member in source.infolist():
            content = source.read(member)
            target.writestr(member, halved_weights(content) if member.filename.endswith(".h5") else content)
    return result.getvalue()


def write_stage(stage: Bundle, folder: Path) -> None:
    write_bytes(folder / ONNX_FILE, halved_graph(stage.graph))
    write_bytes(folder / KERAS_FILE, halved_network(stage.file(KERAS_FILE)))
    # Fine-tuning takes a lower rate from a model that it did not make itself.
    training = stage.card.training | {"init_from": None}
    data = list({entry["name"]: entry for entry in reversed(stage.card.data)}.values())[::-1]
    dataclasses.replace(stage.card, accepted_gsd=ACCEPTED_GSD, training=training, data=data).write(folder)


def package(settings: PackageSettings) -> None:
    bundle = open_bundle(settings.model)
    card = dataclasses.replace(
        bundle.card,
        threshold=settings.threshold or bundle.card.threshold,
        core_threshold=settings.core_threshold or bundle.card.core_threshold,
    )
    write_stage(dataclasses.replace(bundle, card=card), settings.output)
    if bundle.screen:
        threshold = settings.screening_threshold or bundle.screen.card.screening_threshold
        card = dataclasses.replace(bundle.screen.card, screening_threshold=threshold)
        write_stage(dataclasses.replace(bundle.screen, card=card), settings.output / SCREEN_FOLDER)


if __name__ == "__main__":
    sys.exit(run_command(__doc__, PackageSettings, package, None))
