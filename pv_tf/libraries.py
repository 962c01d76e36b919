"""Start the large libraries without start-up noise and without their telemetry."""

import importlib
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import ModuleType

from pv_tf.errors import import_extra, require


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
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    require(find_spec("tensorflow"), "this needs TensorFlow, which an edge install lacks; use a full install of pv-tf")
    with held_back_stderr():
        importlib.import_module("tensorflow").config.list_physical_devices()
    for name in ("tensorflow", "absl", "tf2onnx"):
        logging.getLogger(name).setLevel(logging.ERROR)


def import_openvino() -> ModuleType:
    # The model converter sends a usage event when it loads; reading ONNX does not need it.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    return importlib.import_module("openvino")


def import_onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return import_extra("onnxruntime", "onnx")


def import_huggingface_hub() -> ModuleType:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    return importlib.import_module("huggingface_hub")


def import_ray(extra: str) -> ModuleType:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    return import_extra("ray", extra)
