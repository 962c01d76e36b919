"""Hard positives: the labelled arrays in the training tiles that a network does not see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from pv_tf.imaging.pixels import above, resize
from pv_tf.inference.card import Card
from pv_tf.inference.segmenter import Piece, Segmenter, square
from pv_tf.records.manifest import Records
from pv_tf.records.schema import read_tiles
from pv_tf.records.tile import Tile
from pv_tf.training.mining import CUTTING_CROPS, Place, keep_within_memory, rounds_due

MOST_TILES, MOST_PER_TILE = 1000, 3  # looked at in each folder and round
LEAST_M2 = 2.5  # smaller labels are mostly skylights, or slivers at a tile's edge
MOST_BOOST = 2.5  # a set's few misses are more often wrong labels, so they must not fill its share


@dataclass
class Folder:
    cuttings: dict[Place, list[Tile]] = field(default_factory=dict)
    missed: list[Tile] = field(default_factory=list)
    missed_share: float = 0  # of the arrays that were looked at last


class Misses:
    """Keeps a cutting of the tile around each."""

    def __init__(self, crop_size: int, share: float) -> None:
        self._crop_size, self._share = crop_size, share
        self._round = -1
        self._folders: dict[int, Folder] = {}
        self._folder_of: dict[Place, Folder] = {}

    def instead_of(self, tile: Tile, random: np.random.Generator) -> Tile:
        """A tile with PV gives way only to a miss of its own folder, so the mix of folders stays as asked."""
        folder = self._folder_of.get((tile.source, tile.position))
        if folder and folder.missed and random.random() < min(self._share, MOST_BOOST * folder.missed_share):
            return folder.missed[random.integers(len(folder.missed))]
        return tile

    def update(self, progress: float, segmenter: Segmenter, sources: Sequence[Records]) -> None:
        due = rounds_due(progress)
        if due == self._round or progress >= 1 or not self._share:
            return
        self._round, random = due, np.random.default_rng(due)
        alone = Segmenter(segmenter.card, segmenter.runtime)  # what a screen stops is not this network's to learn
        with_pv = [records for records in sources if records.manifest.pv_share["train"]]
        for index, records in enumerate(with_pv):
            folder, looked_at, missed = self._folders.setdefault(index, Folder()), 0, 0
            pieces = (window_of(*each, alone) for each in self._arrays(records, folder, alone.card, random))
            for (tile, point, labelled), levels in alone.stream(pieces, quantised=True):
                looked_at += 1
                found = above(resize(levels, *labelled.shape), 0.5)
                if (labelled & found).sum() < labelled.sum() / 2:
                    missed += 1
                    side = round(CUTTING_CROPS * self._crop_size / alone.card.zoom(tile.gsd))
                    folder.cuttings.setdefault((tile.source, tile.position), []).append(tile.cutting(point, side))
                    keep_within_memory(folder.cuttings, random, share=1 / len(with_pv))
            folder.missed = [cutting for cuttings in folder.cuttings.values() for cutting in cuttings]
            folder.missed_share = missed / max(looked_at, 1)

    def _arrays(
        self, records: Records, folder: Folder, card: Card, random: np.random.Generator
    ) -> Iterator[tuple[Tile, np.ndarray]]:
        """Some of the labelled arrays, each as its tile and its centre."""
        chance = MOST_TILES / records.manifest.counts["train"]
        for tile in map(Tile.trimmed, read_tiles(records, "train")):
            if tile.mask.any():
                self._folder_of[tile.source, tile.position] = folder
            if random.random() < chance:
                for point in random.permutation(array_points(tile, card))[:MOST_PER_TILE]:
                    yield tile, point


def array_points(tile: Tile, card: Card) -> np.ndarray:
    """The centres, as (x, y), of the labelled arrays that are large enough."""
    _, _, statistics, centres = cv2.connectedComponentsWithStats(tile.mask.view(np.uint8))
    return centres[1:][statistics[1:, cv2.CC_STAT_AREA] * (tile.gsd or card.usual_gsd) ** 2 >= LEAST_M2]


def window_of(tile: Tile, point: np.ndarray, segmenter: Segmenter) -> Piece[tuple[Tile, np.ndarray, np.ndarray]]:
    """The one window around a point, tagged with the tile, the point and the PV that is labelled in it."""
    window = tile.cutting(point, int(segmenter.card.window_size / segmenter.card.zoom(tile.gsd)))
    return segmenter.piece((tile, point, window.mask), window.image, None, square(tile.gsd))
