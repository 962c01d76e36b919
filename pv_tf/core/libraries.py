"""Start the large libraries without start-up noise and without their telemetry."""

import importlib
import io
import logging
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from pv_tf.core.errors import require

CONVERTER = "openvino.tools.ovc"


@contextmanager
def held_back_stderr() -> Iterator[None]:
    """Native code logs before any setting can stop it; show what it wrote only if the block fails."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except BaseException:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)


def start_tensorflow() -> None:
    """Call before importing any module that imports TensorFlow or Keras."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    if sys.platform == "linux" and platform.machine() == "x86_64":
        # TensorFlow itself turns these kernels on only for the newest processors, but they are faster on AVX2 too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    require(find_spec("tensorflow"), "this needs TensorFlow, which an edge install lacks; use a full install of pv-tf")
    ours = "keras" not in sys.modules
    if ours:  # the environment and ~/.keras/keras.json may be set for other projects
        os.environ["KERAS_BACKEND"] = "tensorflow"
    with held_back_stderr():
        importlib.import_module("tensorflow").config.list_physical_devices()
        keras = importlib.import_module("keras")
    if ours:
        keras.config.set_image_data_format("channels_last")
        keras.config.set_floatx("float32")
    for name in ("tensorflow", "absl", "tf2onnx"):
        logging.getLogger(name).setLevel(logging.ERROR)


def import_openvino() -> ModuleType:
    """Without its model converter, which sends a usage event when it loads. A host program can still call that."""
    if CONVERTER in sys.modules or "openvino" in sys.modules:
        return importlib.import_module("openvino")
    with hidden_modules(CONVERTER):
        openvino = importlib.import_module("openvino")
    vars(openvino)["convert_model"] = convert_model
    return openvino


def convert_model(*arguments: Any, **options: Any) -> Any:
    """OpenVINO's `convert_model`, which is loaded when it is first called."""
    return importlib.import_module(CONVERTER).convert_model(*arguments, **options)


@contextmanager
def hidden_modules(*names: str) -> Iterator[None]:
    """Within the block, importing one of these fails, unless it is loaded already."""
    hidden = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            sys.modules.pop(name, None)


def import_pyogrio_without_dataframes() -> None:
    """pyogrio loads pandas if it can, which is a third of a small job's time. Only for a process of our own."""
    with hidden_modules("pandas", "geopandas", "pyarrow"):
        importlib.import_module("pyogrio")


def import_gdal() -> None:
    """TensorFlow exports its own SQLite and TLS, which a GDAL that loads later would use in place of its own."""
    flags = sys.getdlopenflags() if hasattr(os, "RTLD_DEEPBIND") and "tensorflow" in sys.modules else None
    if flags is not None:
        sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
    try:
        for name in ("rasterio", "pyproj", "pyogrio", "sqlite3"):
            importlib.import_module(name)
    finally:
        if flags is not None:
            sys.setdlopenflags(flags)


@cache
def can_index_geopackages() -> bool:
    """False where a host program loaded pyogrio after TensorFlow, whose SQLite has no R-tree."""
    import numpy as np
    import pyogrio

    if "tensorflow" not in sys.modules:
        return True
    trial = io.BytesIO()
    pyogrio.raw.write(trial, np.array([None]), [], [], driver="GPKG", geometry_type="Point", crs="EPSG:4326", layer="a")
    return b"rtree_a_geom_node" in trial.getvalue()


def import_onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return importlib.import_module("onnxruntime")


def import_huggingface_hub() -> ModuleType:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    return importlib.import_module("huggingface_hub")
