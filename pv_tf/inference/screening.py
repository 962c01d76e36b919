"""Two stages: a small network looks at every pixel, and the deciding one only around what that flags."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pv_tf.imaging.pixels import LEVELS, LOWEST_THRESHOLD, above, resize, resize_roughly
from pv_tf.inference.card import Card, PixelSize
from pv_tf.inference.lattice import Axis, Lattice
from pv_tf.inference.runtimes.protocol import Runtime
from pv_tf.inference.segmenter import Piece, Segmenter
from pv_tf.inference.shared_windows import SharedWindows

FAINT_LEVEL = int(LOWEST_THRESHOLD * LEVELS)  # the highest that no allowed threshold takes for PV
REACH = np.ones((5, 5), np.uint8)  # the screen's outlines are rough


@dataclass(frozen=True)
class Original:
    """An image as it was given, which waits while the screen looks at a resampled copy."""

    tag: object
    image: np.ndarray
    down: Axis
    across: Axis
    wanted: tuple[slice, slice] | None


class ScreenedSegmenter(Segmenter):
    """Its probabilities come on the image's own grid."""

    def __init__(self, card: Card, runtime: Runtime, screen: Segmenter) -> None:
        super().__init__(card, runtime)
        self.screen = Segmenter(screen.card, screen.runtime, resize_roughly)

    def piece[Tag](
        self,
        tag: Tag,
        image: np.ndarray,
        valid: np.ndarray | None,
        size: PixelSize | None,
        origin: tuple[int, int] = (0, 0),
        wanted: tuple[slice, slice] | None = None,
    ) -> Piece:
        across, down = self.card.zooms(size)
        axes = Axis.of(self.card, down, origin[0]), Axis.of(self.card, across, origin[1])
        original = Original(tag, image, *axes, wanted)
        if size is None and self.card.gsd_range:
            size = self.card.usual_gsd, self.card.usual_gsd
        return self.screen.piece(original, image[..., : self.screen.card.bands], valid, size)

    def screened(self, pieces: Iterable[Piece]) -> Iterator[tuple[Original, np.ndarray]]:
        """The screen's quantised probabilities, at its own pixel size."""
        return self.screen.stream(pieces, quantised=True)

    def stream[Tag](self, pieces: Iterable[Piece[Tag]], quantised: bool = False) -> Iterator[tuple[Tag, np.ndarray]]:
        shared = SharedWindows(self._decided)
        for original, levels in self.screened(pieces):
            lattice = candidates(original, levels, self.screen.card.screening_threshold)
            # Ground that is screened out keeps a trace of the screen's doubt.
            result = resize(np.minimum(levels, FAINT_LEVEL), *lattice.shape)
            if not quantised:
                result = np.divide(result, LEVELS, dtype=np.float32)
            if lattice.cells:
                image, wanted = original.image, original.wanted
                decided = (
                    shared.probabilities(lattice, image, wanted) if wanted else self._decided(lattice.windows(image))
                )
                lattice.blend((resize(each, original.down.window, original.across.window) for each in decided), result)
            yield original.tag, result  # type: ignore[misc]

    def _decided(self, windows: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        side = self.card.window_size
        return self.probabilities(resize(window, side, side) for window in windows)


def candidates(original: Original, levels: np.ndarray, threshold: float) -> Lattice:
    flagged = cv2.dilate(above(levels, threshold).view(np.uint8), REACH).view(bool)
    lattice = Lattice.around(flagged, original.down, original.across, original.image.shape[:2])
    return lattice.reaching(*original.wanted) if original.wanted else lattice
