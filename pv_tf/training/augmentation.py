"""A tile to a randomly placed, turned and recoloured crop. Plain NumPy, so that it serves any Keras backend."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from pv_tf.imaging.pixels import edge_of, resize, zoomed
from pv_tf.inference.card import Card
from pv_tf.records.tile import Tile
from pv_tf.training.photometry import change_look
from pv_tf.training.settings import AugmentationOptions

Random = np.random.Generator
UNZOOMED_SHARE = 0.4
COARSENING = (1.25, 3.75)  # in the model's pixels


@dataclass(frozen=True)
class Augmenter:
    options: AugmentationOptions
    card: Card
    size: int
    instead_of: Callable[[Tile, Random], Tile] = lambda tile, _: tile  # where mistakes come in

    def __call__(self, tile: Tile, random: Random) -> tuple[np.ndarray, np.ndarray]:
        """The crop, and its mask, edge and validity stacked as one target."""
        tile = self.instead_of(tile, random)
        zoom = self._zoom(tile.gsd, random)
        angle = random.integers(4) * 90.0 if self.options.quarter_turns else 0.0
        if random.random() < self.options.rotation:
            angle = random.uniform(0, 360)
        turn = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2] * random.choice((-1, 1), 2)
        centre = self._centre(tile, self.size / zoom, random)
        labels = cv2.merge([plane.view(np.uint8) for plane in (tile.mask, tile.edge, tile.valid)]) * np.uint8(255)
        image, labels = (warp(plane, centre, turn, zoom, self.size) for plane in (tile.image, labels))
        target = labels > 127
        mask = np.ascontiguousarray(target[..., 0])
        if zoom != 1:  # an edge is two pixels wide at every scale
            target[..., 1] = edge_of(mask)
        image = change_look(image, mask, self.options, random)
        if self.options.coarsen and random.random() < self.options.coarsen:
            image = coarsened(image, zoom, random)
        return image, target

    def _zoom(self, gsd: float | None, random: Random) -> float:
        usual = self.card.zoom(gsd)
        if self.options.zoom == 1 or random.random() < UNZOOMED_SHARE:
            return usual
        low, high = usual / self.options.zoom, usual * self.options.zoom
        if gsd and self.card.gsd_range and self.card.gsd_range[0] < self.card.gsd_range[1]:
            low, high = max(low, gsd / self.card.gsd_range[1]), min(high, gsd / self.card.gsd_range[0])
        return low * (high / low) ** random.random()

    def _centre(self, tile: Tile, span: float, random: Random) -> np.ndarray:
        """Where the crop's centre lies in the tile, as (x, y). The crop stays inside if it fits."""
        extent = np.array(tile.mask.shape[::-1])
        room = np.maximum(extent - span, 0)
        corner, point = random.uniform(0, room), self._point_of_interest(tile, random)
        if point is not None:
            corner = np.clip(point - random.uniform(0.1, 0.9, 2) * span, 0, room)
        return np.rint(corner) + span / 2

    def _point_of_interest(self, tile: Tile, random: Random) -> np.ndarray | None:
        if random.random() < self.options.focus:
            outlines, _ = cv2.findContours(tile.mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
            if outlines:
                return random.choice(outlines[random.integers(len(outlines))][:, 0])
        # A crop of unlabelled ground would teach nothing.
        if tile.valid.all() or not tile.valid.any():
            return None
        return np.flip(random.choice(np.argwhere(tile.valid)))


def coarsened(image: np.ndarray, zoom: float, random: Random) -> np.ndarray:
    """Shrunk and enlarged again, as coarse imagery is when mapping. `zoom` is how coarse it already is."""
    factor = np.exp(random.uniform(*np.log(COARSENING)))
    if factor <= zoom:
        return image
    side = len(image)
    return resize(resize(image, zoomed(side, 1 / factor), zoomed(side, 1 / factor)), side, side)


def warp(planes: np.ndarray, centre: np.ndarray, turn: np.ndarray, zoom: float, size: int) -> np.ndarray:
    """A square around `centre`, mirrored where it leaves the tile."""
    if planes.shape[2] > 4:
        return np.dstack([warp(planes[..., band, None], centre, turn, zoom, size) for band in range(planes.shape[2])])
    if zoom < 0.75:  # interpolation alone would alias
        height, width = (zoomed(side, zoom) for side in planes.shape[:2])
        planes, centre, zoom = resize(planes, height, width), centre * zoom, 1
    matrix = np.column_stack([turn / zoom, centre - 0.5 - turn / zoom @ np.full(2, (size - 1) / 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(planes, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT).reshape(
        size, size, -1
    )
