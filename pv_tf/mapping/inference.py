"""Blocks through the network. Reading, inference and writing overlap in time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from pv_tf.core.concurrency import cores, map_ahead
from pv_tf.geo.reader import SheetReader
from pv_tf.imaging.pixels import resize
from pv_tf.inference.segmenter import Piece, Segmenter
from pv_tf.mapping.loading import Image, Loaded, Loader
from pv_tf.mapping.tasks import Task, batches

MOST_READERS = 4
type Report = Callable[[Task, str | None], None]  # a finished task, and why it failed if it did


def predict_blocks(tasks: Iterable[Task], segmenter: Segmenter, reader: SheetReader, report: Report) -> None:
    def pieces() -> Iterator[Piece[Image]]:
        threads = min(max(cores() // 2, 1), MOST_READERS)
        for outcome in chain.from_iterable(map_ahead(Loader(segmenter, reader).load, batches(tasks), threads)):
            if isinstance(outcome, Piece):
                yield outcome
            else:
                report(*outcome)

    def save(result: tuple[Image, np.ndarray]) -> list[Loaded]:
        image, levels = result
        levels = resize(levels, *image.shape)
        for block in image.blocks:
            block.save(levels)
        return image.blocks

    for block in chain.from_iterable(map_ahead(save, segmenter.stream(pieces(), quantised=True), 1)):
        report(block.task, None)
