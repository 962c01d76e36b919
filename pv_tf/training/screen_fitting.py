"""Training never changes the screen, so it first checks that the screen lets the labelled PV through."""

import dataclasses
import logging
from collections.abc import Callable, Sequence

import numpy as np

from pv_tf.core.errors import PvTfError
from pv_tf.inference.bundle import Bundle
from pv_tf.inference.card import Card
from pv_tf.inference.runtimes.selection import RuntimeOptions, open_segmenter
from pv_tf.inference.screening import ScreenedSegmenter, candidates
from pv_tf.inference.segmenter import Segmenter
from pv_tf.records.manifest import Records
from pv_tf.records.schema import read_tiles
from pv_tf.records.tile import Tile

LOWER_THRESHOLDS = (0.2, 0.1, 0.05, 0.02, 0.01)
ENOUGH, TOO_LITTLE = 0.95, 0.85  # of the labelled area
ScreenStarter = Callable[[Bundle], Segmenter]
log = logging.getLogger("pv_tf")


def screen_as_in_mapping(screen: Bundle) -> Segmenter:
    return open_segmenter(screen, RuntimeOptions())


def fitted_screen(
    screen: Bundle, start: ScreenStarter, card: Card, sources: Sequence[Records], is_required: bool
) -> Bundle | None:
    """The screen, with a lower threshold if it needs one. One that was not asked for is dropped if it does not suit."""
    own = screen.card.screening_threshold
    thresholds = [own, *(threshold for threshold in LOWER_THRESHOLDS if threshold < own)]
    try:
        for gsd in (gsd for records in sources for gsd in records.manifest.gsd_range or ()):
            screen.card.zoom(gsd, "the screen cannot look at these records: their imagery")
    except PvTfError:
        if is_required:
            raise
        log.info("The screen does not take this pixel size, so the model will have none.")
        return None
    shares = shares_let_through(start(screen), card, sources, thresholds)
    chosen = next((index for index, share in enumerate(shares) if share >= min(ENOUGH, shares[-1] - 0.005)), -1)
    passing = f"The screen lets {shares[chosen]:.1%} of the validation PV through, at threshold {thresholds[chosen]}."
    if shares[chosen] < TOO_LITTLE and not is_required:
        log.info(f"{passing} The model will have none, and so map more slowly.")
        return None
    log.info(passing)
    return Bundle(screen.folder, dataclasses.replace(screen.card, screening_threshold=thresholds[chosen]))


def shares_let_through(
    first: Segmenter, card: Card, sources: Sequence[Records], thresholds: Sequence[float]
) -> list[float]:
    """At each threshold, the share of the labelled area that the second stage sees, as a mean over folders."""
    stages = ScreenedSegmenter(card, first.runtime, first)  # the second stage is never run
    shares = []
    for records in sources:
        seen, labelled = np.zeros(len(thresholds)), 0
        tiles = (tile for tile in read_tiles(records, "val") if tile.mask.any())
        for original, levels in stages.screened(map(stages.tile_piece, tiles)):
            assert isinstance(original.tag, Tile)
            mask = original.tag.mask
            seen += [candidates(original, levels, threshold).covered()[mask].sum() for threshold in thresholds]
            labelled += int(mask.sum())
        if labelled:
            shares.append(seen / labelled)
    return np.mean(shares, axis=0).tolist()
