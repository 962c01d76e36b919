"""int8 as TensorRT wants it: signed, symmetric Q/DQ pairs, per tensor for activations and per channel for weights."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper
from tqdm import tqdm

from pv_tf.inference.runtimes.onnx_runtime import open_session

LIMIT = 127
OUTPUT_AXES = {"Conv": 0, "ConvTranspose": 1, "MatMul": -1}  # of each layer's weights
SAMPLED_VALUES, SENSITIVITY_WINDOWS = 4096, 8
MOST_DISAGREEMENT = 0.04
log = logging.getLogger("pv_tf")


def to_int8(model: onnx.ModelProto, windows: np.ndarray) -> onnx.ModelProto:
    """Quantise as many layers as keep the probabilities close on `windows`; the most sensitive stay in float32."""
    constants = {tensor.name for tensor in model.graph.initializer}
    layers = [
        node
        for node in model.graph.node
        if node.op_type in OUTPUT_AXES and node.input[1] in constants and "_dct" not in node.name
    ]
    scales = activation_scales(model, {node.input[0] for node in layers}, windows)
    reference = probabilities(model, windows)

    def error(names: Collection[str], count: int) -> float:
        return disagreement(probabilities(with_qdq(model, names, scales), windows[:count]), reference[:count])

    names = [node.name for node in layers]
    errors = {
        name: error([name], SENSITIVITY_WINDOWS) for name in tqdm(names, "Calibrating", disable=None, leave=False)
    }
    names.sort(key=errors.__getitem__)
    fewest, most = 1, len(names)
    while fewest < most:
        middle = (fewest + most + 1) // 2
        fewest, most = (
            (middle, most) if error(names[:middle], len(windows)) <= MOST_DISAGREEMENT else (fewest, middle - 1)
        )
    log.info(f"{fewest} of {len(names)} layers are int8; the others stay in float32 to keep the accuracy.")
    return with_qdq(model, names[:fewest], scales)


def disagreement(first: np.ndarray, second: np.ndarray) -> float:
    """One minus the IoU of two sets of probabilities, eased so that all but empty ones agree."""
    return float(np.abs(first - second).sum() / (np.maximum(first, second).sum() + 1e-3 * first.size))


def run_graph(model: onnx.ModelProto, windows: np.ndarray) -> Iterator[list[np.ndarray]]:
    session = open_session(model.SerializeToString())
    return (session.run(None, {"image": window[None].astype(np.float32)}) for window in windows)


def probabilities(model: onnx.ModelProto, windows: np.ndarray) -> np.ndarray:
    return np.concatenate([outputs[0] for outputs in run_graph(model, windows)])


def inner_values(model: onnx.ModelProto, names: Sequence[str], windows: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
    """For each window, what the named tensors inside the graph hold."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    return (dict(zip(names, outputs, strict=True)) for _, *outputs in run_graph(probe, windows))


def activation_scales(model: onnx.ModelProto, tensors: Collection[str], windows: np.ndarray) -> dict[str, float]:
    """Of the windows' higher peaks, a tensor's range is the one that loses least to rounding and clipping."""
    names, random = sorted(tensors), np.random.default_rng(0)
    samples: dict[str, list[np.ndarray]] = {name: [] for name in names}
    peaks: dict[str, list[float]] = {name: [] for name in names}
    for found in inner_values(model, names, windows):
        for name, values in found.items():
            samples[name].append(np.abs(random.choice(values.ravel(), SAMPLED_VALUES)))
            peaks[name].append(max(float(np.abs(values).max()), 1e-6))
    scales = {}
    for name in names:
        values, candidates = np.concatenate(samples[name]), np.quantile(peaks[name], np.linspace(0.5, 1, 6)) / LIMIT
        losses = [np.square(np.minimum(np.rint(values / scale), LIMIT) * scale - values).sum() for scale in candidates]
        scales[name] = float(candidates[np.argmin(losses)])
    return scales


def with_qdq(source: onnx.ModelProto, layers: Collection[str], scales: Mapping[str, float]) -> onnx.ModelProto:
    """Weights stay float behind their own pair, which TensorRT folds. Biases are not quantised."""
    model = onnx.ModelProto()
    model.CopyFrom(source)
    constants = {tensor.name: tensor for tensor in source.graph.initializer}
    nodes, paired = [], set()

    def pair(name: str, scale: np.ndarray, **axis: int) -> str:
        if name not in paired:
            paired.add(name)
            parameters = {f"{name}_scale": scale.astype(np.float32), f"{name}_zero": np.zeros(scale.shape, np.int8)}
            model.graph.initializer.extend(numpy_helper.from_array(value, key) for key, value in parameters.items())
            for kind, before, after in (
                ("QuantizeLinear", name, f"{name}_q"),
                ("DequantizeLinear", f"{name}_q", f"{name}_dq"),
            ):
                nodes.append(helper.make_node(kind, [before, *parameters], [after], after, None, None, None, **axis))
        return f"{name}_dq"

    for node in model.graph.node:
        if node.name in layers:
            weights = np.abs(numpy_helper.to_array(constants[node.input[1]]))
            axis = OUTPUT_AXES[node.op_type] % weights.ndim
            peaks = np.moveaxis(weights, axis, 0).reshape(weights.shape[axis], -1).max(axis=1)
            node.input[0] = pair(node.input[0], np.array(scales[node.input[0]]))
            node.input[1] = pair(node.input[1], np.maximum(peaks, 1e-8) / LIMIT, axis=axis)
        nodes.append(node)
    graph = model.graph
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    return model
