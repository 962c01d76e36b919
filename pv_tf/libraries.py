"""Start the large libraries without start-up noise and without their telemetry."""

import importlib
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from types import ModuleType

from pv_tf.concurrency import cores
from pv_tf.errors import PvTfError, import_extra, one_line, require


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
    # The model converter sends a usage event when it loads; reading ONNX does not need it.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    return importlib.import_module("openvino")


def import_pyogrio_without_dataframes() -> None:
    """pyogrio loads pandas if it can, which is a third of a small job's time. Only for a process of our own."""
    hidden = [name for name in ("pandas", "geopandas", "pyarrow") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module("pyogrio")
    finally:
        for name in hidden:
            del sys.modules[name]


def import_gdal() -> None:
    """TensorFlow exports its own SQLite and TLS, which a GDAL that loads later would use in place of its own."""
    flags = sys.getdlopenflags() if hasattr(os, "RTLD_DEEPBIND") and "tensorflow" in sys.modules else None
    if flags is not None:
        sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
    try:
        for name in ("rasterio", "pyproj", "pyogrio"):
            importlib.import_module(name)
    finally:
        if flags is not None:
            sys.setdlopenflags(flags)


def import_onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return importlib.import_module("onnxruntime")


def import_huggingface_hub() -> ModuleType:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    return importlib.import_module("huggingface_hub")


def import_ray(extra: str) -> ModuleType:
    """`extra` is `cluster`, or `tune` for Ray with Tune."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Under `uv run`, Ray would upload the working directory, and have each worker install its packages again.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    os.environ.setdefault("RAY_AIR_NEW_OUTPUT", "0")
    if extra == "tune":
        import_extra("ray.tune", extra)
    return import_extra("ray", extra)


@contextmanager
def ray_session(address: str | None, extra: str) -> Iterator[ModuleType]:
    """Join a cluster, or start a private one on loopback. A session that the caller already has is used as it is."""
    if address in (None, "local") or str(address).startswith(("127.0.0.1:", "localhost:", "[::1]:")):
        # Despite its name, this keeps Ray on 127.0.0.1 on every system, where it would look for its route to 8.8.8.8
        # and take that interface instead. It is read on import.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    if address:
        # One attempt to join takes 40 seconds, and Ray makes twenty. This too is read on import.
        os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "1")
    ray = import_ray(extra)
    if ray.is_initialized():
        yield ray
        return
    from unittest import mock

    private = {"address": "local", "include_dashboard": False, "num_cpus": cores()}
    try:
        # Ray's API server probes the clouds' metadata addresses even with usage statistics off. We do not need it.
        with mock.patch("ray._private.node.Node.start_api_server"):
            ray.init(**({"address": address} if address else private), logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        failure = f"cannot join Ray at {address}" if address else "Ray cannot start on this machine"
        reason = one_line(error).partition(" Last connection error")[0]  # what follows is a traceback
        raise PvTfError(f"{failure} ({reason}); check `ray status`") from None
    try:
        with redirect_stdout(sys.stderr):  # where Ray prints its news
            yield ray
    finally:
        ray.shutdown()
