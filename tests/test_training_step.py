"""The parts of one training step: optimisers, precision and BatchNorm."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pv_tf.training.settings import TrainSettings

pytestmark = pytest.mark.usefixtures("tensorflow")


def test_muon_evens_out_singular_values():
    from pv_tf.training.muon import orthogonalised

    matrix = np.float32(np.random.default_rng(0).standard_normal((48, 16)) * np.geomspace(1, 30, 16))
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    in_its_basis = left.T @ np.asarray(orthogonalised(matrix)) @ right.T
    assert in_its_basis == pytest.approx(np.diag(np.diag(in_its_basis)), abs=1e-3)
    assert np.diag(in_its_basis) == pytest.approx(1, abs=0.35)


def test_fused_adam_is_keras_adam():
    import keras

    from pv_tf.training.acceleration import FusedAdam

    results = []
    for kind in (FusedAdam, keras.optimizers.Adam):
        optimiser, weight = kind(0.1), keras.Variable(np.float32([1, -2, 3]))
        for _ in range(5):
            optimiser.apply([weight * weight - 2], [weight])
        results.append(weight.numpy())
    assert results[0] == pytest.approx(results[1], abs=1e-5)


def test_batch_norm_statistics_are_measured_anew():
    import keras

    from pv_tf.training.statistics import measure_statistics

    norm = keras.layers.BatchNormalization(momentum=0.9)
    network, batches = keras.Sequential([keras.Input((1,)), norm]), np.float32([[[0], [2]], [[3], [7]]])
    measure_statistics(network, lambda batch: network(batch, training=True), batches)
    assert (norm.moving_mean.numpy()[0], norm.moving_variance.numpy()[0]) == pytest.approx((3, 2.5), rel=1e-4)


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "muon"])
def test_weight_decay_follows_the_encoders_rate_and_spares_biases(optimizer):
    import keras

    from pv_tf.training.optimisers import make_optimiser

    layers = [keras.layers.Dense(16, bias_initializer="ones", name=name) for name in ("blocks.0", "decoder")]
    network = keras.Sequential([keras.Input((16,)), *layers])
    recipe = {"architecture": "compact", "learning_rate": 0.5, "weight_decay": 0.2, "encoder_rate_share": 0.1}
    settings, before = TrainSettings(data=(), output=Path(), optimizer=optimizer, **recipe), network.get_weights()
    optimiser = make_optimiser(network, settings, keras.optimizers.Adam)
    optimiser.apply([keras.ops.zeros_like(weight) for weight in before], network.trainable_variables)
    for after, earlier, kept in zip(network.get_weights(), before, (0.99, 1, 0.9, 1), strict=True):
        assert after == pytest.approx(earlier * kept, rel=1e-5)


def test_frozen_layers_stay_as_they_are_and_all_others_learn():
    import keras

    from pv_tf.training.acceleration import compiled_copy
    from pv_tf.training.distribution import Devices

    features = pixels = keras.Input((8, 8, 3))
    for name in ("blocks.0", "blocks.1", "blocks.2", "blocks.3", "decoder"):
        features = keras.layers.Conv2D(1 if name == "decoder" else 4, 1, name=name)(features)
    network, devices = keras.Model(pixels, features), Devices()
    settings = TrainSettings(data=(), output=Path(), architecture="compact", frozen_share=0.5, weight_decay=0.2)
    before, trained = network.get_weights(), compiled_copy(network, settings, devices)
    images = np.random.default_rng(0).random((2, 8, 8, 3), np.float32)
    devices.training_step(trained)((images, np.ones_like(images)))
    unchanged = [np.array_equal(*pair) for pair in zip(before, trained.get_weights(), strict=True)]
    assert unchanged == [True] * 4 + [False] * 6


def test_a_gpus_step_compiles_with_bilinear_upsampling_in_float16(monkeypatch):
    import keras

    from pv_tf.models import networks
    from pv_tf.models.blocks import concatenate, conv_bn_relu, logit_head, upsample
    from pv_tf.training.acceleration import compiled_copy
    from pv_tf.training.distribution import Devices

    def miniature(pixels, _):
        features = conv_bn_relu(pixels, 1, 4, "first")
        paths = [upsample(features, "bilinear"), upsample(conv_bn_relu(features, 1, 4, "second"))]
        return keras.Model(pixels, logit_head(keras.layers.MaxPooling2D()(concatenate(paths)), "mask"))

    monkeypatch.setitem(networks.BUILDERS, "compact", miniature)
    settings, devices = (
        TrainSettings(data=(), output=Path(), architecture="compact", precision="mixed_float16"),
        Devices(),
    )
    devices.has_gpu = True
    model = compiled_copy(networks.build_network(settings, 32, 3), settings, devices)
    batch = np.random.default_rng(0).random((2, 32, 32, 3), np.float32), np.ones((2, 32, 32, 3), np.float32)
    train_on = devices.training_step(model)
    losses = [float(train_on(batch)) for _ in range(10)]
    assert model.jit_compile and model.compute_dtype == "float16" and losses[-1] < losses[0]


@pytest.mark.parametrize("has_skip", [False, True])
def test_the_copy_for_a_cpu_has_the_gradients_of_the_stock_layers(tensorflow, has_skip):
    import keras

    from pv_tf.models.blocks import concatenate, conv_bn_relu, upsample
    from pv_tf.models.convnext import convnext_block
    from pv_tf.models.options import NetworkOptions
    from pv_tf.training.acceleration import training_copy
    from pv_tf.training.distribution import Devices

    pixels, devices = keras.Input((12, 10, 3)), Devices()
    features = convnext_block(conv_bn_relu(pixels, 3, 8, "first"), "stages.0.blocks.0")
    joined = concatenate([upsample(features), *[upsample(pixels, "bilinear")] * has_skip])
    network, devices.has_gpu = keras.Model(pixels, upsample(conv_bn_relu(joined, 3, 8, "folded"), "bilinear")), False
    copy = training_copy(network, NetworkOptions(), "float32", devices)
    swapped = sum(type(ours) is not type(stock) for ours, stock in zip(copy.layers, network.layers, strict=True))
    assert swapped == 7 + has_skip and type(copy.get_layer("folded_conv")).__name__ == "FoldedConv2D"
    random, results = np.random.default_rng(0), []
    images, upstream = (random.standard_normal((2, *shape), np.float32) for shape in ((12, 10, 3), (48, 40, 8)))
    for model in (network, copy):
        with tensorflow.GradientTape() as tape:
            loss = tensorflow.reduce_sum(model(images, training=True) * upstream)
        results.append([*tape.gradient(loss, model.trainable_weights), *model.non_trainable_weights])
    for stock, ours in zip(*results, strict=True):
        assert ours.numpy() == pytest.approx(stock.numpy(), abs=1e-3 * float(np.abs(stock.numpy()).max()))


def test_keras_settings_for_other_projects_are_overruled(tmp_path):
    (tmp_path / "keras.json").write_text(json.dumps({"image_data_format": "channels_first", "floatx": "float16"}))
    program = (
        "from pv_tf.core.libraries import start_tensorflow; start_tensorflow(); import keras;"
        "layer = keras.layers.Conv2D(1, 1); print(keras.config.backend(), layer.data_format, layer.compute_dtype)"
    )
    environment = os.environ | {"KERAS_HOME": str(tmp_path), "KERAS_BACKEND": "torch"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.split() == ["tensorflow", "channels_last", "float32"]
