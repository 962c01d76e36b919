"""ONNX Runtime: on CUDA if its GPU build is installed and works, else on the CPU."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from pv_tf.core.concurrency import cores
from pv_tf.core.errors import PvTfError, one_line, require
from pv_tf.core.libraries import import_onnxruntime
from pv_tf.inference.bundle import ONNX_FILE, Bundle
from pv_tf.inference.runtimes.protocol import batch_size_for, batches

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def open_session(graph: bytes, providers: tuple[str, ...] = (CPU,), threads: int | None = None) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, threads or cores()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # reading and writing need the cores too
    # Without this, int8 graphs are rewritten to kernels that overflow on older processors.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    usable = [provider for provider in providers if provider in onnxruntime.get_available_providers()]
    with redirect_stdout(sys.stderr):  # where it reports a GPU that does not start; stdout is for results
        if CUDA in usable:
            onnxruntime.preload_dlls()  # it does not otherwise look for CUDA and cuDNN among pip's packages
        session = onnxruntime.InferenceSession(graph, options, providers=usable)
    session.disable_fallback()  # or a GPU that fails hands the job to the CPU, under the GPU's name
    return session


class OnnxRuntime:
    def __init__(self, bundle: Bundle, threads: int | None = None, needs_gpu: bool = False) -> None:
        graph = bundle.graph
        try:
            self._session = open_session(graph, (CUDA, CPU), threads)
        except Exception as error:  # its errors have no common base
            raise PvTfError(f"ONNX Runtime cannot load {bundle.file(ONNX_FILE)} ({one_line(error)})") from None
        on_gpu = CUDA in self._session.get_providers()
        require(on_gpu or not needs_gpu, "ONNX Runtime found no usable CUDA device")
        self._input = self._session.get_inputs()[0]
        self._batch_size = batch_size_for(self._input.shape[1]) if on_gpu else 1
        self.description = f"ONNX Runtime on the {'GPU' if on_gpu else 'CPU'}"

    def run(self, windows: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for batch in batches(windows, self._batch_size):
            try:
                probabilities = self._session.run(None, {self._input.name: batch.astype(np.float32)})[0]
            except Exception as error:
                raise PvTfError(f"{self.description} failed ({one_line(error)}); choose another --runtime") from None
            yield from probabilities[..., 0]
