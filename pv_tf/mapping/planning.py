"""How each sheet is scaled and cut into blocks, and which sheets lend it context."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from pv_tf.core.files import value_hash
from pv_tf.geo.blocks import most_rows
from pv_tf.geo.ground import shared_crs
from pv_tf.geo.sheets import Sheet
from pv_tf.inference.bundle import Bundle
from pv_tf.inference.card import Card
from pv_tf.inference.lattice import Axis
from pv_tf.mapping.quilts import LONGEST_PATCH, Quilt, quilts_among
from pv_tf.mapping.survey import Survey
from pv_tf.register.layout import BLOCKS_FOLDER
from pv_tf.register.store import BLOCK_UNIT, BlockStore

MOST_MODEL_PIXELS, MOST_SOURCE_PIXELS, MOST_SOURCE_BYTES = 2560, 4096, 48 << 20
MOST_SCREENED_PIXELS = 3072  # with the halo: these blocks stay in memory at full size while the screen works
OVERVIEW_PIXELS = 1500
ORIGIN_ROUNDING = 0.4321  # grids start on whole or half pixels, where rounding errors would tip the result


@dataclass(frozen=True)
class SheetPlan:
    store: BlockStore
    neighbours: tuple[Sheet, ...]
    halo: int
    thumbnail_step: int
    quilt: Quilt | None


@dataclass(frozen=True)
class Cut:
    """A sheet's blocks, in its own pixels."""

    size: tuple[int, int]
    halo: int
    longest: int  # the side that memory would allow

    @classmethod
    def of(cls, sheet: Sheet, bundle: Bundle) -> "Cut":
        card = (bundle.screen or bundle).card  # of the network that sees whole blocks
        zoom, halo = card.zooms(sheet.gsd, sheet.name), halo_of(sheet, bundle)
        most = min(MOST_SOURCE_PIXELS, math.isqrt(MOST_SOURCE_BYTES * sheet.width // sheet.row_bytes))
        if bundle.screen:
            most = min(most, max(MOST_SCREENED_PIXELS - 2 * halo, MOST_SCREENED_PIXELS // 2))
        size = (
            block_side(sheet.width, zoom[0], card, most, halo),
            block_side(sheet.height, zoom[1], card, most_rows(sheet, most + 2 * halo) - 2 * halo, halo),
        )
        return cls(size, halo, min(most, int(MOST_MODEL_PIXELS / max(zoom))))


def plan_sheets(survey: Survey, bundle: Bundle, output: Path) -> list[SheetPlan]:
    """In rows from the north. A sheet outside the area of interest has no plan, and only lends context."""
    sheets = sorted(survey.sheets, key=lambda sheet: (-sheet.grid.transform.f, sheet.grid.transform.c, sheet.path))
    cuts = {sheet.path: Cut.of(sheet, bundle) for sheet in sheets}
    found = find_neighbours(sheets, [cut.halo for cut in cuts.values()])
    neighbours = dict(zip(cuts, found, strict=True))
    quilts = quilts_among(patches_by_cell(survey, sheets, cuts), neighbours)
    identities = {quilt: identity_of(survey, *quilt.sheets, *quilt.neighbours) for quilt in set(quilts.values())}
    step = math.ceil(math.sqrt(sum(map(survey.pixels_in_view, sheets))) / OVERVIEW_PIXELS)
    plans = []
    for sheet in sheets:
        cut, quilt = cuts[sheet.path], quilts.get(sheet.path)
        # All that a block's content depends on, so that a stale block is never taken for a current one.
        inputs: list[object] = [survey.identity(each) for each in (sheet, *neighbours[sheet.path])]
        inputs += [identities[quilt]] if quilt else []
        folder = output / BLOCKS_FOLDER / value_hash([inputs, cut.size, survey.value_ranges])
        store = BlockStore(sheet, folder, cut.size, survey.grounds.get(sheet.path))
        if store.ground is None or store.only:
            plans.append(SheetPlan(store, neighbours[sheet.path], cut.halo, step, quilt))
    return plans


def identity_of(survey: Survey, *sheets: Sheet) -> str:
    return value_hash([survey.identity(sheet) for sheet in sheets])


def patches_by_cell(survey: Survey, sheets: Sequence[Sheet], cuts: Mapping[str, Cut]) -> list[list[Sheet]]:
    """The small sheets that are mapped whole. Cells are fixed to the ground, so a new sheet upsets only its own."""
    cells: dict[object, list[Sheet]] = defaultdict(list)
    for sheet in sheets:
        cut, ground = cuts[sheet.path], survey.grounds.get(sheet.path)
        side = (cut.longest - LONGEST_PATCH) // BLOCK_UNIT * BLOCK_UNIT  # a cell's last patches reach beyond it
        is_patch = sheet.is_placed and max(sheet.width, sheet.height) <= min(LONGEST_PATCH, *cut.size, side)
        if is_patch and (ground is None or ground.covers(shapely.box(0, 0, sheet.width, sheet.height))):
            row, column = ground_origin(sheet)
            cells[sheet.grid.crs, side, row // side, column // side].append(sheet)
    return list(cells.values())


def halo_of(sheet: Sheet, bundle: Bundle) -> int:
    """How far a block's windows reach beyond it. Those behind a screen are fixed to the ground."""
    card, zoom = bundle.card, min(bundle.card.zooms(sheet.gsd))
    if bundle.screen is None:
        return math.ceil(card.overlap / 2 / zoom)
    return Axis.of(card, zoom).window


def ground_origin(sheet: Sheet) -> tuple[int, int]:
    """The sheet's first row and column, counted from the origin of its CRS."""
    column, row = sheet.grid.inverse * (0, 0)
    return math.floor(ORIGIN_ROUNDING - row), math.floor(ORIGIN_ROUNDING - column)


def block_side(length: int, zoom: float, card: Card, most: int, halo: int) -> int:
    """The block size that covers `length` source pixels with the fewest windows."""
    most = min(most, int(MOST_MODEL_PIXELS / zoom))

    def windows(side: int) -> int:
        starts = np.arange(0, length, side)
        spans = np.minimum(starts + side + halo, length) - np.maximum(starts - halo, 0)
        return int(np.ceil((spans * zoom - card.overlap) / (card.window_size - card.overlap)).clip(1).sum())

    sides = range(max(most // BLOCK_UNIT, 1) * BLOCK_UNIT, 0, -BLOCK_UNIT)
    return min(sides[: len(sides) // 2 + 1], key=windows)


def find_neighbours(sheets: Sequence[Sheet], halos: Sequence[int]) -> list[tuple[Sheet, ...]]:
    if len(sheets) == 1 or not sheets[0].is_placed:
        return [()] * len(sheets)
    crs = shared_crs([sheet.grid for sheet in sheets])
    index = shapely.STRtree([sheet.footprint(crs) for sheet in sheets])
    return [
        tuple(
            sheets[other] for other in np.sort(index.query(sheet.footprint(crs, halo), "intersects")) if other != number
        )
        for number, (sheet, halo) in enumerate(zip(sheets, halos, strict=True))
    ]
