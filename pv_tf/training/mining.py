"""Hard negatives: the places in the training tiles where a network sees PV that is not there."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from pv_tf.imaging.pixels import above
from pv_tf.inference.screening import ScreenedSegmenter
from pv_tf.inference.segmenter import Segmenter
from pv_tf.records.manifest import Records
from pv_tf.records.schema import read_tiles
from pv_tf.records.tile import Tile

ROUNDS = (0.25, 0.5, 0.65, 0.8)  # shares of the run at which the first search is repeated
MOST_PIXELS = 1e8  # looked at in each folder and round
SCREENED_PV_SHARE = 0.05  # of those, in tiles with PV, where a screen saves little
SUSPECT, LEAST_PIXELS = 0.25, 6
LIKELY_UNLABELLED = 0.95
CUTTING_CROPS = 1.75  # a cutting's side: any crop of it holds the false alarm
MOST_PER_TILE, MOST_BYTES = 8, 1 << 29
Place = tuple[str, tuple[int, int]]


class FalseAlarms:
    """Keeps a cutting of the tile around each."""

    def __init__(self, crop_size: int, share: float) -> None:
        self._crop_size, self._share = crop_size, share
        self._round = -1
        self._cuttings: dict[Place, list[Tile]] = {}
        self._on_empty_ground: list[list[Tile]] = []

    def instead_of(self, tile: Tile, random: np.random.Generator) -> Tile:
        """Most empty tiles teach nothing, so one may give way to the false alarms of another."""
        cuttings, others = self._cuttings.get((tile.source, tile.position)), self._on_empty_ground
        if not cuttings and others and not tile.mask.any():
            cuttings = others[random.integers(len(others))]
        return cuttings[random.integers(len(cuttings))] if cuttings and random.random() < self._share else tile

    def update(self, progress: float, segmenter: Segmenter, sources: Sequence[Records]) -> None:
        due = rounds_due(progress)
        if due == self._round or progress >= 1 or not self._share:
            return
        self._round, random = due, np.random.default_rng(due)
        is_screened = isinstance(segmenter, ScreenedSegmenter)
        found: dict[Place, list[Tile]] = {}
        for records in sources:
            tiles = sampled(records, SCREENED_PV_SHARE if is_screened else 1, random)
            for tile, levels in segmenter.predict_tiles(tiles):
                if len(points := false_alarms(tile, levels)):
                    side = round(CUTTING_CROPS * self._crop_size / segmenter.card.zoom(tile.gsd))
                    chosen = random.permutation(points)[:MOST_PER_TILE]
                    found[tile.source, tile.position] = [tile.cutting(point, side) for point in chosen]
                    keep_within_memory(found, random)
        # What was mended in an earlier round stays, or it would come back.
        self._cuttings = keep_within_memory(self._cuttings | found, random)
        self._on_empty_ground = [each for each in self._cuttings.values() if not any(one.mask.any() for one in each)]


def rounds_due(progress: float) -> int:
    return sum(progress >= start for start in ROUNDS)


def keep_within_memory(
    cuttings: dict[Place, list[Tile]], random: np.random.Generator, share: float = 1
) -> dict[Place, list[Tile]]:
    sizes = {place: sum(2 * tile.image.nbytes for tile in tiles) for place, tiles in cuttings.items()}
    while sum(sizes.values()) > share * MOST_BYTES:
        place = list(sizes)[random.integers(len(sizes))]
        del sizes[place], cuttings[place]
    return cuttings


def sampled(records: Records, pv_share: float, random: np.random.Generator) -> Iterator[Tile]:
    chance = MOST_PIXELS / (records.manifest.counts["train"] * records.manifest.tile_size**2)
    for tile in read_tiles(records, "train"):
        if random.random() < chance * (pv_share if tile.mask.any() else 1):
            yield tile


def false_alarms(tile: Tile, levels: np.ndarray) -> np.ndarray:
    """The centres, as (x, y), of suspect patches that touch no label."""
    found = above(levels, SUSPECT) & tile.valid
    count, patches, statistics, centres = cv2.connectedComponentsWithStats(found.view(np.uint8))
    sizes = statistics[:, cv2.CC_STAT_AREA]
    is_false = sizes >= LEAST_PIXELS
    if tile.mask.any():
        on_label, sure = (
            np.bincount(patches[where & found], minlength=count)
            for where in (tile.mask, above(levels, LIKELY_UNLABELLED))
        )
        # Among labelled arrays, what a network is sure of is more often one that the labels missed.
        is_false &= (on_label == 0) & (sure < sizes / 2)
    return centres[1:][is_false[1:]]
