"""A model on a runtime: images of any size in, probabilities out. Mapping and scoring both go through it."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pv_tf.core.errors import require
from pv_tf.core.recycling import Recycler
from pv_tf.imaging.arrays import kept_mask
from pv_tf.imaging.pixels import quantise, resize, zoomed
from pv_tf.inference.blending import Canvas
from pv_tf.inference.card import Card, PixelSize
from pv_tf.inference.runtimes.protocol import Runtime
from pv_tf.records.tile import Tile

Resize = Callable[[np.ndarray, int, int], np.ndarray]


@dataclass(frozen=True)
class Piece[Tag]:
    """An image at the model's scale. The tag comes back with its probabilities."""

    tag: Tag
    image: np.ndarray
    valid: np.ndarray | None = None


def square(gsd: float | None) -> PixelSize | None:
    return (gsd, gsd) if gsd else None


class Segmenter:
    def __init__(self, card: Card, runtime: Runtime, to_scale: Resize = resize) -> None:
        self.card, self.runtime, self._to_scale = card, runtime, to_scale

    def predict(self, image: np.ndarray, gsd: float | None = None) -> np.ndarray:
        """PV probabilities [rows, columns] for pixels [rows, columns, bands] in 0..255, or for a batch of such images.

        With `gsd`, the pixel size in metres, the image is resampled to what the model was trained for.
        """
        image = np.asarray(image)
        require(
            image.ndim in (3, 4) and image.shape[-1] == self.card.bands and image.size,
            f"expected pixels of shape [rows, columns, {self.card.bands}], got {list(image.shape)}",
        )
        require(gsd is None or 0 < gsd < math.inf, f"gsd must be a pixel size in metres, got {gsd}")
        if image.dtype != np.uint8:
            low, high = image.min(), image.max()
            in_range = low >= 0 and high <= 255 and not 0 < high <= 1
            require(in_range, f"expected pixel values on the scale 0 to 255, got {low:g} to {high:g}; rescale them")
            image = np.rint(image).astype(np.uint8)
        pieces = (self.piece(None, one, None, square(gsd)) for one in image.reshape(-1, *image.shape[-3:]))
        results = [resize(probability, *image.shape[-3:-1]) for _, probability in self.stream(pieces)]
        probabilities = np.ascontiguousarray(results[0]) if image.ndim == 3 else np.stack(results)
        return np.minimum(probabilities, 1, out=probabilities)  # blending weights can sum to a little more

    def mask(self, image: np.ndarray, gsd: float | None = None) -> np.ndarray:
        """What `pv-tf predict` would mask: the pixels above the card's threshold, in arrays that have a sure core."""
        probabilities = self.predict(image, gsd)
        planes = probabilities.reshape(-1, *probabilities.shape[-2:])
        masks = [kept_mask(quantise(plane), self.card.rule, self.card.core_pixels(gsd)) for plane in planes]
        return np.reshape(masks, probabilities.shape)

    def predict_tiles(self, tiles: Iterable[Tile]) -> Iterator[tuple[Tile, np.ndarray]]:
        """Each tile with its quantised probabilities, on the tile's own grid."""
        for tile, levels in self.stream(map(self.tile_piece, tiles), quantised=True):
            yield tile, resize(levels, *tile.mask.shape)

    def tile_piece(self, tile: Tile) -> Piece[Tile]:
        self.card.zoom(tile.gsd, tile.source)  # so that a refusal names it
        return self.piece(tile, tile.image, tile.valid, square(tile.gsd))

    def piece[Tag](
        self,
        tag: Tag,
        image: np.ndarray,
        valid: np.ndarray | None,
        size: PixelSize | None,
        origin: tuple[int, int] = (0, 0),
        wanted: tuple[slice, slice] | None = None,
    ) -> Piece[Tag]:
        """An image made ready for `stream`, in any thread.

        `origin` is its first row and column on the ground. Outside `wanted` it is only context, with no sure result.
        """
        across, down = self.card.zooms(size)
        height, width = zoomed(image.shape[0], down), zoomed(image.shape[1], across)
        if valid is None or valid.all():
            return Piece(tag, self._to_scale(image, height, width))
        # A window is skipped only if no valid pixel feeds into it.
        reach = valid if valid.shape == (height, width) else resize(valid * np.uint8(255), height, width) > 0
        return Piece(tag, self._to_scale(image, height, width), reach)

    def probabilities(self, windows: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for probability in self.runtime.run(windows):
            require(
                cv2.checkRange(probability, minVal=-0.01, maxVal=1.01)[0],
                f"the model gives values that are no probabilities, such as NaN, on {self.runtime.description}; "
                "its weights are unusable, so restore or retrain it",
            )
            yield probability

    def stream[Tag](self, pieces: Iterable[Piece[Tag]], quantised: bool = False) -> Iterator[tuple[Tag, np.ndarray]]:
        """The runtime sees one unbroken run of windows, so it never idles between pieces.

        With `quantised`, probabilities come as bytes in 0..LEVELS.
        """
        pending: deque[tuple[Tag, Canvas]] = deque()
        memory = Recycler()

        def windows() -> Iterator[np.ndarray]:
            for piece in pieces:
                canvas = Canvas(piece.image, piece.valid, self.card.window_size, self.card.overlap, quantised, memory)
                pending.append((piece.tag, canvas))
                yield from canvas.windows()

        def finished() -> Iterator[tuple[Tag, np.ndarray]]:
            while pending and not pending[0][1].awaited:
                tag, canvas = pending.popleft()
                yield tag, canvas.result()

        for probability in self.probabilities(windows()):
            next(canvas for _, canvas in pending if canvas.awaited).add(probability)
            yield from finished()
        yield from finished()
