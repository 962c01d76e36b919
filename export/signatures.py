"""The signatures of a SavedModel, in stock TensorFlow ops."""

from collections.abc import Callable
from pathlib import Path

import keras
import tensorflow as tf

from pv_tf.inference.bundle import KERAS_FILE, Bundle
from pv_tf.inference.card import Card
from pv_tf.models.networks import inference_network, load_network
from pv_tf.models.tensorflow_kernels import rebuilt, single_kernel

MOST_SIDE, MOST_BYTES = 2048, 16 << 20
PNG_START = b"\x89PNG\r\n\x1a\n"
Network = Callable[[tf.Tensor], tf.Tensor]


def write_saved_model(bundle: Bundle, folder: Path) -> keras.Model:
    """Returns the source network."""
    card, source = bundle.card, load_network(bundle.file(KERAS_FILE))
    model = rebuilt(inference_network(source), single_kernel)
    windows = tf.TensorSpec((None, card.window_size, card.window_size, card.bands), tf.uint8, "image")
    network = tf.function(lambda image: model(tf.cast(image, tf.float32)), [windows], autograph=False)

    def serving_default(image: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"probability": network(image)}

    def encoded(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        return {
            "mask_bytes": tf.map_fn(
                lambda content: mask_png(content, network, card), image_bytes, parallel_iterations=1
            )
        }

    def identity(anything: tf.Tensor) -> dict[str, tf.Tensor]:
        """A server that batches needs a batch axis on every input and output."""
        return {"sha256": tf.fill(tf.shape(anything), bundle.identity)}

    endpoints = {serving_default: windows, identity: tf.TensorSpec((None,), tf.int32, "any")}
    if card.bands == 3:
        endpoints[encoded] = tf.TensorSpec((None,), tf.string, "image_bytes")
    archive = keras.export.ExportArchive()
    archive.track(model)
    for function, spec in endpoints.items():
        archive.add_endpoint(function.__name__, tf.function(function, autograph=False), [spec])
    archive.write_out(str(folder), verbose=False)
    return source


def mask_png(content: tf.Tensor, network: Network, card: Card) -> tf.Tensor:
    mask = blended(decoded(content), network, card) > card.threshold
    return tf.io.encode_png(tf.cast(mask, tf.uint8)[..., None] * 255)


def decoded(content: tf.Tensor) -> tf.Tensor:
    """The size is read from the header first: a small file can hold a huge image."""
    is_png = tf.strings.substr(content, 0, len(PNG_START)) == PNG_START
    acceptable = (is_png | tf.io.is_jpeg(content)) & (tf.strings.length(content) <= MOST_BYTES)
    with tf.control_dependencies([tf.Assert(acceptable, [f"send a PNG or JPEG of at most {MOST_BYTES >> 20} MiB"])]):
        sides = tf.cond(
            is_png,
            lambda: tf.io.decode_raw(tf.strings.substr(content, 16, 8), tf.int32, little_endian=False),
            lambda: tf.image.extract_jpeg_shape(content)[:2],
        )
    fits = tf.reduce_all((sides > 0) & (sides <= MOST_SIDE))
    with tf.control_dependencies([tf.Assert(fits, [f"send an image of at most {MOST_SIDE} px a side"])]):
        return tf.cond(
            is_png,
            lambda: tf.io.decode_png(content, channels=3),
            lambda: tf.io.decode_jpeg(content, channels=3, dct_method="INTEGER_ACCURATE"),
        )


def blended(image: tf.Tensor, network: Network, card: Card) -> tf.Tensor:
    """What pv_tf.inference.blending does, as a graph. The export checks one against the other."""
    size, overlap = card.window_size, card.overlap
    offsets = tf.range(size)
    fade = tf.square(tf.cast(tf.minimum(offsets, offsets[::-1]), tf.float32) + 0.5)

    def along(length: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Per window and pixel: its place in the result, the mirrored place that it reads, and its weight."""
        padded = tf.maximum(length, size)
        count = -(-(padded - overlap) // (size - overlap))
        places = (tf.range(count) * (padded - size) // tf.maximum(count - 1, 1))[:, None] + offsets
        folded = places % (2 * length)
        total = tf.math.unsorted_segment_sum(tf.broadcast_to(fade, tf.shape(places)), places, padded)
        return places, tf.minimum(folded, 2 * length - 1 - folded), fade / tf.gather(total, places)

    def added(parts: tf.Tensor, places: tf.Tensor, weights: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(parts * weights[..., None], places, tf.maximum(length, size))[:length]

    height, width = tf.shape(image)[0], tf.shape(image)[1]
    (rows, read_rows, row_weights), (columns, read_columns, column_weights) = along(height), along(width)

    def strip(read: tf.Tensor) -> tf.Tensor:
        windows = tf.transpose(tf.gather(tf.gather(image, read), read_columns, axis=1), (1, 0, 2, 3))
        return tf.transpose(added(tf.transpose(network(windows)[..., 0], (0, 2, 1)), columns, column_weights, width))

    return added(
        tf.map_fn(strip, read_rows, fn_output_signature=tf.float32, parallel_iterations=1), rows, row_weights, height
    )
