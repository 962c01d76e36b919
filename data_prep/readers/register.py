"""Georeferenced sheets, labelled from a register of plants with a model's help."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from rasterio.windows import Window
from tqdm import tqdm

from data_prep.labels import LabelledImage, LabelSource, PolygonLabels, unlabelled_sheets
from data_prep.settings import PrepareSettings
from data_prep.site_labels import label_site, own_ground
from data_prep.sites import SiteIndex, Sites
from pv_tf.core.errors import require
from pv_tf.core.files import value_hash
from pv_tf.geo.blocks import clip
from pv_tf.geo.ground import shared_crs
from pv_tf.geo.plants import read_plants
from pv_tf.geo.reader import SheetReader
from pv_tf.geo.scaling import choose_value_ranges
from pv_tf.geo.sheets import Sheet
from pv_tf.imaging.pixels import resize, zoomed
from pv_tf.inference.bundle import NO_SCREEN, Bundle, open_bundle
from pv_tf.inference.runtimes.selection import RuntimeOptions, open_segmenter
from pv_tf.inference.segmenter import Piece, Segmenter
from pv_tf.register.tracing import trace

VIEWS = ((0, 1.0), (1, 0.8), (2, 0.8), (3, 1.15))  # quarter turns and zoom; their probabilities are averaged
CONTEXT_METRES = 4
MOST_REACH_METRES = 100  # about 1.5 MWp; a larger plant's point says too little about where it lies
log = logging.getLogger("pv_tf")


@dataclass(frozen=True)
class Visit:
    """The pixels around one site."""

    sheet: Sheet
    gsd: float
    sites: Sites
    index: int
    window: Window
    pixels: np.ndarray


def read_register(sources: Sequence[str], settings: PrepareSettings) -> LabelSource:
    require(settings.flown, "--register needs --flown, the date of the imagery, such as 2024-06")
    sheets, splits = zip(*unlabelled_sheets(sources, settings), strict=True)
    bundle = open_bundle(settings.model or "default", NO_SCREEN)
    for sheet in sheets:
        require(sheet.grid.crs, f"{sheet.path} has no CRS, so a register cannot be placed on it; give --crs")
        require(sheet.band_count >= bundle.card.bands, f"{sheet.path} has fewer bands than --model takes")
        bundle.card.zoom(sheet.mean_gsd, sheet.name)
    register = SiteIndex(read_plants(str(settings.register), settings), shared_crs([sheet.grid for sheet in sheets]))
    imagery = [(sheet.name, sheet.fingerprint) for sheet in sheets]
    identity = value_hash([imagery, splits, register.fingerprint, bundle.signature])
    return LabelSource(identity, partial(label_sheets, sheets, splits, register, bundle, settings))


def label_sheets(
    sheets: Sequence[Sheet],
    splits: Sequence[str | None],
    register: SiteIndex,
    bundle: Bundle,
    settings: PrepareSettings,
) -> list[LabelledImage]:
    reader = SheetReader(choose_value_ranges(sheets, settings.value_range))
    outcomes: Counter[str] = Counter()
    visits = (visit for sheet in sheets for visit in visits_on(sheet, register, reader, outcomes))
    arrays: dict[str, list[shapely.Geometry]] = defaultdict(list)
    known: dict[str, list[shapely.Geometry]] = defaultdict(list)
    answers = averaged(open_segmenter(bundle, RuntimeOptions()), visits)
    for visit, levels in tqdm(answers, "Labelling", unit=" sites", disable=None):
        ground = own_ground(visit.sites, visit.index, visit.window, visit.gsd)
        labels = label_site(levels, ground, visit.sites.area[visit.index], visit.gsd)
        outcomes[labels.outcome] += 1
        arrays[visit.sheet.path].extend(polygons_of(labels.mask, visit.window))
        known[visit.sheet.path].extend(polygons_of(labels.known, visit.window))
    report(outcomes, str(settings.register))
    images = []
    for sheet, split in zip(sheets, splits, strict=True):
        if known[sheet.path]:
            area = shapely.union_all(known[sheet.path])
            images.append(LabelledImage(sheet, PolygonLabels(arrays[sheet.path], area), split, labelled_area=area))
    return images


def visits_on(sheet: Sheet, register: SiteIndex, reader: SheetReader, outcomes: Counter[str]) -> Iterator[Visit]:
    """The sites that cannot be judged are only counted. Those beside the sheet only claim their ground."""
    gsd = float(sheet.mean_gsd or 1)
    sites = register.sites_in(sheet.footprint(register.crs, MOST_REACH_METRES / gsd), sheet.grid, gsd)
    is_on_sheet = ((sites.points >= 0) & (sites.points < (sheet.width, sheet.height))).all(axis=1)
    for index in np.flatnonzero(is_on_sheet).tolist():
        if np.isnan(sites.area[index]) or sites.reach[index] > MOST_REACH_METRES:
            outcomes["not judged"] += 1
            continue
        radius = round((sites.reach[index] + CONTEXT_METRES) / gsd)
        left, top = (sites.points[index].astype(int) - radius).tolist()
        window = clip(Window(left, top, 2 * radius, 2 * radius), sheet.width, sheet.height)
        pixels, valid = reader.read(sheet, window)
        if valid.any():
            yield Visit(sheet, gsd, sites, index, window, pixels.copy())


def averaged(segmenter: Segmenter, visits: Iterable[Visit]) -> Iterator[tuple[Visit, np.ndarray]]:
    """Quantised probabilities. One view's mistakes are seldom those of another."""

    def views(visit: Visit) -> Iterator[Piece[Visit]]:
        across, down = segmenter.card.zooms(visit.sheet.gsd)
        for turns, zoom in VIEWS:
            height, width = zoomed(visit.window.height, down * zoom), zoomed(visit.window.width, across * zoom)
            image = resize(visit.pixels[..., : segmenter.card.bands], height, width)
            yield Piece(visit, np.ascontiguousarray(np.rot90(image, turns)))

    results = segmenter.stream((piece for visit in visits for piece in views(visit)), quantised=True)
    for seen in zip(*[results] * len(VIEWS), strict=True):
        visit = seen[0][0]
        upright = [np.rot90(levels, -turns) for (_, levels), (turns, _) in zip(seen, VIEWS, strict=True)]
        mean = np.mean([resize(levels, *visit.pixels.shape[:2]) for levels in upright], axis=0)
        yield visit, np.rint(mean).astype(np.uint8)


def polygons_of(mask: np.ndarray, window: Window) -> np.ndarray:
    corner = np.array([window.col_off, window.row_off])
    return shapely.transform(trace(mask, mask)[0], lambda points: points + corner)


def report(outcomes: Counter[str], register: str) -> None:
    require(outcomes.total(), f"no plant of {register} lies on the imagery; check --register_crs and the columns")
    log.info(
        f"Of {outcomes.total():,} sites on the imagery, {outcomes['labelled']:,} are labelled with PV and "
        f"{outcomes['empty']:,} as still empty. Unlabelled are {outcomes['too little']:,} where the model finds "
        f"too little, {outcomes['too much']:,} where it finds too much, and {outcomes['not judged']:,} that are "
        "very large, lack a power or a date, or started around the flight."
    )
    require(
        outcomes["labelled"], "no site's outlines fit its power; check --kwp_unit and --flown, or try another --model"
    )
