"""Blocks from their files to the network's door, and their results to disk."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.windows import Window

from pv_tf.core.errors import UnreadableInputError
from pv_tf.geo.blocks import slices_within
from pv_tf.geo.reader import SheetReader
from pv_tf.geo.sheets import Sheet
from pv_tf.imaging.pictures import as_rgb
from pv_tf.imaging.pixels import NEUTRAL_GREY, NODATA
from pv_tf.inference.segmenter import Piece, Segmenter
from pv_tf.mapping.context import read_with_context, with_context
from pv_tf.mapping.planning import ground_origin
from pv_tf.mapping.quilts import Quilt
from pv_tf.mapping.tasks import Task
from pv_tf.register.detection import burnt


@dataclass(frozen=True)
class Loaded:
    task: Task
    place: tuple[slice, slice]  # of its part, in the image that was read
    valid: np.ndarray
    thumbnail: np.ndarray

    @classmethod
    def of(cls, task: Task, place: tuple[slice, slice], pixels: np.ndarray, valid: np.ndarray) -> "Loaded":
        step = task.plan.thumbnail_step
        return cls(task, place, valid[place], as_rgb(task.padded(pixels[place], NEUTRAL_GREY)[::step, ::step]))

    def save(self, levels: np.ndarray) -> None:
        """`levels` are those of the whole image."""
        levels = levels[self.place] if self.valid.all() else np.where(self.valid, levels[self.place], np.uint8(NODATA))
        self.task.plan.store.write(self.task.window, self.task.padded(levels, NODATA), self.thumbnail)


@dataclass(frozen=True)
class Image:
    """The blocks that go through the network together."""

    shape: tuple[int, int]
    blocks: list[Loaded]


type Outcome = Piece[Image] | tuple[Task, str | None]


class Loader:
    def __init__(self, segmenter: Segmenter, reader: SheetReader) -> None:
        self._segmenter, self._reader = segmenter, reader

    def load(self, batch: list[Task]) -> list[Outcome]:
        if quilt := batch[0].plan.quilt:
            with suppress(UnreadableInputError):  # each sheet then goes alone, so that only the faulty one fails
                return self._load_quilt(quilt, batch)
        outcomes: list[Outcome] = []
        for task in batch:
            try:
                outcomes += self._load_block(task)
            except UnreadableInputError as error:
                outcomes.append((task, str(error)))
        return outcomes

    def _load_block(self, task: Task) -> list[Outcome]:
        plan, sheet = task.plan, task.plan.store.sheet
        pixels, valid, window = read_with_context(self._reader, sheet, plan.neighbours, task.part, plan.halo)
        if task.ground is not None:  # what lies outside stays in the picture, as context
            valid = valid & burnt(shapely.get_parts(task.ground), window, np.zeros(valid.shape, np.uint8), 1).view(bool)
        return self._outcomes(sheet, pixels, valid, window, task.part, [(task, task.part)])

    def _load_quilt(self, quilt: Quilt, batch: list[Task]) -> list[Outcome]:
        """All of it, even if a run that was stopped has saved some of its sheets, or the result would differ."""
        whole, halo = quilt.whole, batch[0].plan.halo
        core = Window(0, 0, whole.width, whole.height)
        image = with_context(self._reader, whole, quilt.neighbours, core, halo, *quilt.read(self._reader))
        return self._outcomes(whole, *image, core, [(task, quilt.places[task.plan.store.sheet.path]) for task in batch])

    def _outcomes(
        self,
        sheet: Sheet,
        pixels: np.ndarray,
        valid: np.ndarray,
        window: Window,
        core: Window,
        parts: list[tuple[Task, Window]],
    ) -> list[Outcome]:
        """The pixels are those of `window`, on the sheet's grid. Beyond `core` they are context."""
        blocks = [Loaded.of(task, slices_within(part, window), pixels, valid) for task, part in parts]
        wanted = slices_within(core, window)
        if not valid[wanted].any():
            for block in blocks:
                block.save(np.zeros(valid.shape, np.uint8))
            return [(block.task, None) for block in blocks]
        row, column = ground_origin(sheet)
        origin, image = (row + window.row_off, column + window.col_off), Image(pixels.shape[:2], blocks)
        return [self._segmenter.piece(image, pixels, None if valid[wanted].all() else valid, sheet.gsd, origin, wanted)]
