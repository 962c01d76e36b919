"""One contract that every architecture passes, and each export's own behaviour."""

import dataclasses
import json
import sys

import numpy as np
import onnx
import pytest

import pv_tf
from export.checking import MOST_DISAGREEMENT
from export.int8 import disagreement, probabilities
from pv_tf.imaging.scenes import draw_scene
from pv_tf.inference.bundle import open_bundle, open_screen
from pv_tf.models.specifications import SPECIFICATIONS
from tests.drawing import write_blue_model
from tests.helpers import ROOT, call, run
from tests.tensorrt_rules import check_graph

SMALL_MODEL = open_screen("default").folder


@pytest.mark.parametrize("architecture", SPECIFICATIONS)
def test_every_architecture_trains_loads_and_exports(tmp_path, records, capsys, monkeypatch, tensorflow, architecture):
    from tests.miniature import shorten_encoders

    shorten_encoders(monkeypatch.setattr)
    model, windows = tmp_path / "model", np.stack([draw_scene(128, seed)[0] for seed in range(2)])
    # Averaging measures BatchNorm's statistics, without which so young a network gives one value everywhere.
    flags = ("--encoder_weights=none", "--batch_size=2", "--epochs=1", "--steps_per_epoch=2", "--averaging=0.5")
    flags += ("--dwa=split",) if architecture == "dsfa_swin" else ()
    assert call("train", f"--architecture={architecture}", *flags, f"--data={records}", f"--output={model}") == 0
    np.save(tmp_path / "windows.npy", windows)
    program = (
        "import sys, numpy, pv_tf; _, model, source, target = sys.argv; "
        "numpy.save(target, pv_tf.load_model(model, 'keras').predict(numpy.load(source)))"
    )
    run(sys.executable, "-c", program, model, tmp_path / "windows.npy", tmp_path / "keras.npy")
    expected = np.load(tmp_path / "keras.npy")
    assert expected.std() > 0.01
    assert pv_tf.load_model(model, "onnxruntime").predict(windows) == pytest.approx(expected, abs=1e-4)
    in_bfloat16 = pv_tf.load_model(model, "openvino").predict(windows)
    assert np.abs(in_bfloat16 - expected).mean() < expected.std() / 4

    graph = onnx.load(model / "model.onnx")
    check_graph(graph, "fp32")
    if architecture != "dsfa_swin":
        transposes = {name for node in graph.graph.node if node.op_type == "Transpose" for name in node.output}
        assert len(transposes & {node.input[0] for node in graph.graph.node if node.op_type == "Conv"}) <= 1

    # Random weights magnify rounding, by an amount that depends on the processor.
    monkeypatch.setitem(MOST_DISAGREEMENT, "fp16", 0.1)
    assert (
        call("export tensorrt", f"--model={model}", "--precision=fp16", "--step=graph", f"--output={tmp_path / 'edge'}")
        == 0
    )
    halved = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / "edge/model.onnx"))
    check_graph(halved, "fp16")
    types = {value.name: value.type.tensor_type.elem_type for value in halved.graph.value_info}
    in_norms = {types[node.output[0]] for node in halved.graph.node if "/moments/" in node.name}
    assert in_norms == ({onnx.TensorProto.FLOAT} if architecture in ("dsfa_swin", "convnext") else set())
    assert call("export saved_model", f"--model={model}", f"--output={tmp_path / 'serving'}") == 0
    assert [json.loads(line)["export"] for line in capsys.readouterr().out.splitlines()] == ["fp16 graph", "SavedModel"]
    run(
        sys.executable,
        ROOT / "tests/programs/session_loader.py",
        tmp_path / "serving/1",
        tmp_path / "windows.npy",
        tmp_path / "served.npy",
    )
    assert np.load(tmp_path / "served.npy")[..., 0] == pytest.approx(expected, abs=1e-4)

    attention = ("--attention", f"--model={model}", f"--data={records}", f"--output={tmp_path / 'scores'}")
    assert call("evaluate", *attention) == (0 if architecture == "dsfa_swin" else 2)
    assert (tmp_path / "scores/attention.png").exists() == (architecture == "dsfa_swin")


def test_int8_is_calibrated_without_tensorflow_and_maps(tmp_path, records, refusal):
    assert "--calibration_data" in refusal("export tensorrt", "--precision=int8", f"--output={tmp_path}")
    flags = ["--precision=int8", "--step=graph", f"--calibration_data={records}", f"--output={tmp_path}"]
    flags.append(f"--model={SMALL_MODEL}")
    run(
        sys.executable,
        "-c",
        f"import sys, export.to_tensorrt as it; assert not it.main({flags}) and 'tensorflow' not in sys.modules",
    )
    check_graph(onnx.load(tmp_path / "model.onnx"), "int8")
    image = draw_scene(320, seed=9)[0]
    exported, source = (pv_tf.load_model(each, "onnxruntime").predict(image) for each in (tmp_path, SMALL_MODEL))
    assert source.max() > 0.9 and 0 < disagreement(exported, source) < 0.1
    assert "already int8" in refusal(
        "export onnx", f"--model={tmp_path}", "--precision=fp16", f"--output={tmp_path / 'again'}"
    )


def test_deepness_layout(tmp_path):
    assert call("export onnx", "--layout=deepness", f"--output={tmp_path}") == 0
    graph, card = onnx.load(tmp_path / "model.onnx"), open_bundle("default").card
    metadata = {entry.key: json.loads(entry.value) for entry in graph.metadata_props}
    assert (metadata["model_type"], metadata["tiles_size"], metadata["seg_thresh"]) == (
        "Segmentor",
        card.window_size,
        card.threshold,
    )
    assert 10 < metadata["resolution"] < 35
    image, deciding = draw_scene(card.window_size)[0], pv_tf.load_model(runtime="onnxruntime", screen="none")
    result = probabilities(graph, image.transpose(2, 0, 1)[None] / 255)
    assert result[0, 0] == pytest.approx(deciding.predict(image), abs=1e-3)
    assert metadata["seg_small_segment"] == 0


def test_the_default_model_exports_in_half_precision_from_its_stored_weights(tmp_path):
    assert call("export onnx", "--precision=fp16", f"--output={tmp_path}") == 0
    check_graph(onnx.load(tmp_path / "model.onnx"), "fp16")
    assert open_bundle(tmp_path).screen.identity == open_bundle("default").screen.identity


def test_an_export_that_disagrees_is_not_kept(tmp_path, refusal, monkeypatch):
    def with_a_wrong_weight(source):
        graph = onnx.load_from_string(source.SerializeToString())
        largest = max(graph.graph.initializer, key=lambda tensor: len(tensor.raw_data))
        largest.raw_data = (-4 * onnx.numpy_helper.to_array(largest)).tobytes()
        return graph

    monkeypatch.setattr("export.graphs.to_float16", with_a_wrong_weight)
    assert "not kept" in refusal("export onnx", f"--model={SMALL_MODEL}", "--precision=fp16", f"--output={tmp_path}")
    assert not (tmp_path / "model.onnx").exists()


def test_a_plain_export_is_a_model_folder(tmp_path):
    assert call("export onnx", f"--output={tmp_path}") == 0
    assert dataclasses.asdict(open_bundle(tmp_path).card) == dataclasses.asdict(open_bundle("default").card)
    assert open_bundle(tmp_path).identity == open_bundle("default").identity


def test_a_graph_that_would_overflow_on_a_gpu_is_refused(tmp_path, refusal):
    model = write_blue_model(tmp_path / "model")
    graph = onnx.load(model / "model.onnx")
    weights = graph.graph.initializer[0]
    weights.raw_data = (1e5 * onnx.numpy_helper.to_array(weights)).tobytes()
    onnx.save(graph, model / "model.onnx")
    flags = (f"--model={model}", "--precision=fp16", f"--output={tmp_path / 'edge'}")
    assert "logit overflows in float16" in refusal("export onnx", *flags)
