"""The networks' equations, against NumPy and SciPy."""

import math

import numpy as np
import pytest
import scipy.fft
from scipy.special import expit, softmax

from pv_tf.core.errors import PvTfError
from pv_tf.models.options import NetworkOptions

pytestmark = pytest.mark.usefixtures("tensorflow")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def randomised(model):
    model.set_weights(
        [
            abs(value) + 0.5 if "variance" in weight.name else value
            for seed, weight in enumerate(model.weights)
            for value in [0.3 * noise(*weight.shape, seed=seed)]
        ]
    )
    return model


def build(size=128, bands=3, **options):
    from pv_tf.models.networks import build_network

    return build_network(NetworkOptions(**options), size, bands)


def parameters(network):
    return sum(math.prod(weight.shape) for weight in network.trainable_weights)


def test_gated_fusion_is_equation_2():
    import keras

    from pv_tf.models.gated_fusion import gated_fusion

    inputs = keras.Input((4, 4, 3)), keras.Input((2, 2, 5))
    model, shallow, deep = (
        randomised(keras.Model(inputs, gated_fusion(*inputs, "g"))),
        noise(1, 4, 4, 3),
        noise(1, 2, 2, 5),
    )

    def pointwise(name, features):
        kernel, bias = model.get_layer(name).get_weights()
        return features @ kernel[0, 0] + bias

    up = pointwise("g_project", deep).repeat(2, axis=1).repeat(2, axis=2)
    keep, admit = expit(pointwise("g_keep", shallow)), expit(pointwise("g_admit", up))
    assert np.asarray(model((shallow, deep))) == pytest.approx((1 + keep) * shallow + (1 - keep) * admit * up, abs=1e-5)


def test_effi_unet_has_the_papers_sizes():
    plain, full = parameters(build(gfm=False, edn=False)), build()
    fusion = sum(layer.count_params() for layer in full.layers if layer.name.startswith("gfm"))
    assert (round(plain / 1e6, 2), fusion, round(parameters(full) / 1e6, 2)) == (8.34, 42_680, 10.63)
    assert full.output_shape == (None, 128, 128, 2)


def test_dsfa_swin_has_the_papers_size_and_each_switch_removes_its_part():
    full = build(architecture="dsfa_swin", dwa="split")
    assert parameters(full) == pytest.approx(25.88e6, rel=0.03)
    assert full.output_shape == (None, 128, 128, 5)
    for switch, prefix in (("refined_skips", "x0"), ("dsfa", "dsfa_"), ("par", "par_"), ("mluh", "head")):
        ablated = build(architecture="dsfa_swin", dwa="split", **{switch: False})
        assert [any(layer.name.startswith(prefix) for layer in network.layers) for network in (full, ablated)] == [
            True,
            False,
        ]
    with pytest.raises(PvTfError, match="from 128"):
        build(96, architecture="dsfa_swin")


@pytest.mark.parametrize("side", [8, 16, 30])
def test_dct_pooling_matches_scipy(side):
    from pv_tf.models.dct_pooling import FREQUENCIES, DctPooling

    maps = noise(2, side, side, 32)
    spectrum = scipy.fft.dctn(maps, axes=(1, 2), norm="ortho")
    expected = [
        spectrum[:, u, v, channel] for channel, (u, v) in enumerate(np.repeat(FREQUENCIES, 2, axis=0) * (side // 7))
    ]
    assert np.asarray(DctPooling()(maps)) == pytest.approx(np.transpose(expected), abs=1e-4)


@pytest.mark.parametrize(("side", "shifted"), [(8, False), (8, True), (10, True), (3, True)])
def test_window_attention_matches_a_loop_over_pixels(side, shifted):
    from pv_tf.models.window_attention import WindowAttention

    layer, maps = WindowAttention([4, 8], [2, 1], shifted), noise(2, side, side, 6)
    layer.build(maps.shape)
    randomised(layer)
    rows, columns = np.divmod(np.arange(side * side), side)
    heads = []
    for window, count, dense, table in zip((4, 8), (2, 1), layer.qkv, layer.bias_tables, strict=True):
        shift = window // 2 if shifted and window < side else 0
        cell = (rows - shift) // window * 99 + (columns - shift) // window
        query, key, value = np.asarray(dense(maps)).reshape(2, -1, 3, count, 2).transpose(2, 3, 0, 1, 4)
        for head in range(count):
            result = np.empty((2, side * side, 2))
            for pixel in range(side * side):
                near = cell == cell[pixel]
                offset = (
                    (rows[pixel] - rows[near] + window - 1) * (2 * window - 1)
                    + columns[pixel]
                    - columns[near]
                    + window
                    - 1
                )
                scores = (
                    np.einsum("bd,bnd->bn", query[head][:, pixel], key[head][:, near]) / 2**0.5
                    + table.numpy()[offset, head]
                )
                result[:, pixel] = np.einsum("bn,bnd->bd", softmax(scores, axis=1), value[head][:, near])
            heads.append(result)
    expected = layer.project(np.concatenate(heads, axis=-1).reshape(maps.shape))
    assert np.asarray(layer(maps)) == pytest.approx(np.asarray(expected), abs=1e-4)


def test_dsfa_fuses_its_two_paths_as_described():
    import keras

    from pv_tf.models.dsfa import dsfa

    inputs = keras.Input((8, 8, 16))
    model = randomised(keras.Model(inputs, dsfa(inputs, "a")))
    probe = keras.Model(inputs, [model.get_layer(f"a_{kind}").output for kind in ("spatial", "frequency", "fused")])
    spatial, frequency, fused = map(np.asarray, probe(noise(2, 8, 8, 16)))
    four = np.stack([pool(path, axis=-1, keepdims=True) for path in (spatial, frequency) for pool in (np.max, np.mean)])
    assert fused == pytest.approx(
        (expit(four.max(axis=0)) * spatial + expit(four.mean(axis=0)) * frequency) / 2, abs=1e-5
    )


@pytest.mark.parametrize("architecture", ["compact", "convnext"])
def test_a_widened_stem_starts_by_ignoring_the_new_band(architecture):
    from pv_tf.models.pretrained import copy_weights

    three, four = build(32, architecture=architecture), build(32, 4, architecture=architecture)
    copy_weights(three, four, NetworkOptions(architecture=architecture).specification)
    pixels = np.abs(noise(1, 32, 32, 4)) * 80
    expected = np.asarray(three(pixels[..., :3], training=True))
    assert expected.std() > 0.1
    assert np.asarray(four(pixels, training=True)) == pytest.approx(expected, abs=1e-3)


def test_missing_or_unfit_imagenet_weights_stop_the_run(tmp_path, monkeypatch):
    from safetensors.numpy import save_file

    from pv_tf.core.libraries import import_huggingface_hub
    from pv_tf.models.pretrained import load_encoder

    def offline(*_, **__):
        raise ConnectionError("no route")

    network, options = build(32, architecture="compact"), NetworkOptions(architecture="compact")
    monkeypatch.setattr(import_huggingface_hub(), "hf_hub_download", offline)
    save_file({"conv_stem.weight": noise(16, 3, 3, 3)}, tmp_path / "part.safetensors")
    for source, cause in (
        ("nobody/nothing", "cannot download .*no route"),
        ("gone.safetensors", "does not exist"),
        (tmp_path / "part.safetensors", "does not fit"),
    ):
        with pytest.raises(PvTfError, match=cause):
            load_encoder(network, options, str(source))


def test_a_model_that_holds_code_is_not_loaded(tmp_path):
    import keras

    from pv_tf.models.networks import load_network

    keras.Sequential([keras.Input((1,)), keras.layers.Lambda(lambda x: x + 1)]).save(tmp_path / "model.keras")
    with pytest.raises(PvTfError, match=r"cannot be loaded .*[Ll]ambda"):
        load_network(tmp_path / "model.keras")


@pytest.mark.parametrize("architecture", ["compact", "convnext", "effi_unet"])
def test_the_packed_head_gives_the_same_logits(architecture):
    import keras

    from pv_tf.models.packed_head import with_packed_head

    network, pixels = build(32, architecture=architecture), np.abs(noise(2, 32, 32, 3)) * 80
    randomised(network.get_layer("mask_logit_conv"))
    packed = with_packed_head(network)
    # One pass gives the features for both heads, since blocks drop out at random.
    head = network.get_layer("mask_logit_conv").input
    features, logits = keras.Model(network.input, [head, network.output])(pixels, training=True)
    found, expected = np.asarray(keras.Model(head, packed.output)(features)), np.asarray(logits)[..., :1]
    assert packed.get_layer("mask_logit_conv").filters == 16 and expected[:, ::4, ::4].std() > 0.1
    assert found == pytest.approx(expected, abs=1e-4)
