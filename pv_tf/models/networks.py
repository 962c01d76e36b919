"""Building, loading and copying any of the networks.

A network takes float32 [N, S, S, bands] in 0..255 and returns a channel of logits per head, the predicting one first.
"""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras

from pv_tf.core.errors import PvTfError, one_line
from pv_tf.models import compact, convnext, dsfa_swin, effi_unet
from pv_tf.models.blocks import MASK_LOGIT
from pv_tf.models.options import NetworkOptions

# Importing them also lets Keras load their layers.
BUILDERS = {
    each.__name__: each for each in (compact.compact, convnext.convnext, dsfa_swin.dsfa_swin, effi_unet.effi_unet)
}


def build_network(options: NetworkOptions, size: int, bands: int) -> keras.Model:
    options.check_size(size)
    return BUILDERS[options.specification.builder](keras.Input((size, size, bands), name="image"), options)


@contextmanager
def dtype_policy(precision: str) -> Iterator[None]:
    earlier = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(earlier)


def with_precision(network: keras.Model, options: NetworkOptions, precision: str) -> keras.Model:
    """A copy with the same weights that computes under another Keras dtype policy."""
    with dtype_policy(precision):
        copy = build_network(options, *network.input_shape[2:])
    copy.set_weights(network.get_weights())
    return copy


def load_network(path: Path) -> keras.Model:
    """Safe mode refuses files that hold code."""
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (ValueError, TypeError, OSError, KeyError) as error:
        remedy = "give a network that pv-tf trained" if zipfile.is_zipfile(path) else "restore it from a good copy"
        raise PvTfError(f"{path} cannot be loaded ({one_line(error)}); {remedy}") from None


def inference_network(network: keras.Model) -> keras.Model:
    """Pixels to one probability map, without the heads that only training uses. Weights are shared."""
    logit = network.get_layer(MASK_LOGIT).output
    return keras.Model(network.input, keras.layers.Activation("sigmoid", dtype="float32", name="probability")(logit))
