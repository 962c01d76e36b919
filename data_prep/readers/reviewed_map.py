"""A reviewed map: tiles around its decisions, and as many that hold the model to its own earlier answers."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from rasterio.windows import Window

from data_prep.labels import LabelledImage, PolygonLabels
from data_prep.settings import PrepareSettings
from pv_tf.core.errors import PvTfError, require
from pv_tf.core.outputs import recorded_job
from pv_tf.geo.blocks import bounds_of, clip
from pv_tf.geo.sheets import Sheet
from pv_tf.register.arrays import UNREVIEWED, Arrays
from pv_tf.register.decisions import apply_decisions, overlaps, touching
from pv_tf.register.folder import MapFolder

TILE_METRES, LARGEST_TILE = 32, 640
MOST_TILES_A_DECISION = 6
LEAST_HELD, EMPTY_SHARE = 40, 0.25  # tiles on undecided arrays; and for each, those placed at random
SURER_THAN = 0.75  # of the rejected arrays, for an undecided one to be held
SHARES_WITHOUT_TEST = (80.0, 20.0, 0.0)
DOUBT_METRES, NEAR_REJECTED_METRES = 2, 10
log = logging.getLogger("pv_tf")


def is_map(source: str) -> bool:
    return Path(source).is_dir() and recorded_job(Path(source)).get("pv_tf_verb") == "predict"


@dataclass(frozen=True)
class Ground:
    """What is known about a map's ground. The indexed shapes are in the metres of its plane."""

    decided: shapely.STRtree  # decisions and done squares
    accepted: shapely.STRtree
    held: shapely.STRtree  # undecided arrays that the model should go on finding
    undecided: shapely.STRtree
    surveyed: Sequence[shapely.Geometry]  # of each sheet, in its pixels


def read_maps(sources: Sequence[str], settings: PrepareSettings) -> tuple[list[LabelledImage], PrepareSettings]:
    """The tiles, and settings under which their pixels are read as they were mapped."""
    require(all(map(is_map, sources)), "prepare takes either map folders or imagery; give them to separate runs")
    folders = [MapFolder(Path(source)) for source in sources]
    scalings = {tuple(scale) for folder in folders for scale in folder.description.value_ranges.values()}
    value_range = settings.value_range or (scalings.pop() if len(scalings) == 1 else ())
    images = [image for folder in folders for image in read_map(folder, settings)]
    return images, dataclasses.replace(settings, value_range=value_range, split=settings.split or SHARES_WITHOUT_TEST)


def read_map(folder: MapFolder, settings: PrepareSettings) -> list[LabelledImage]:
    source, random = folder.path, np.random.default_rng(settings.seed)
    if settings.imagery:
        folder.find_imagery(settings.imagery)
    plane, decisions, squares = folder.description.plane, folder.review.decisions(), folder.review.squares()
    done = squares.shapes[squares.columns["done"]]
    require(len(decisions.ids) + len(done), f"{source} has no decisions or done squares yet; run `pv-tf review` on it")

    def in_metres(arrays: Arrays) -> np.ndarray:
        return plane.to_metres(plane.to_map(arrays.traced, arrays.sheet), arrays.sheet)

    findings = folder.findings()
    detected = folder.detected(findings)
    standing = apply_decisions(detected, decisions, plane, folder.settings.min_area).arrays
    decided, done = plane.to_metres(decisions.shapes, decisions.sheet), plane.to_metres(done, np.zeros(len(done), int))
    found, stands = in_metres(detected), in_metres(standing)
    is_rejected = touching(found, decided)
    is_rejected[np.flatnonzero(is_rejected)[overlaps(found[is_rejected], stands)[0]]] = False
    is_open = standing.status == UNREVIEWED
    # In a done square, what stands is the whole truth.
    in_squares = overlaps(stands, done)[0]
    accepted = stands[~is_open | np.isin(np.arange(len(stands)), in_squares)]
    held = stands[is_open][
        worth_holding(
            stands[is_open], standing.confidence[is_open], found[is_rejected], detected.confidence[is_rejected]
        )
    ]
    ground = Ground(
        decided=shapely.STRtree(np.concatenate([decided, done])),
        accepted=shapely.STRtree(accepted),
        held=shapely.STRtree(held),
        undecided=shapely.STRtree(stands[is_open]),
        surveyed=[each.covered for each in findings],
    )

    lessons = thinned([point for shape in ground.decided.geometries for point in places_in(shape, found, random)])
    reminders = random.permutation(shapely.point_on_surface(held))[: max(len(lessons), LEAST_HELD)]
    sheets = random.integers(len(plane.sheets), size=round(EMPTY_SHARE * max(len(lessons), LEAST_HELD)))
    sizes = np.array([(sheet.width, sheet.height) for sheet in plane.sheets])
    anywhere = plane.to_metres(
        plane.to_map(shapely.points(random.random((len(sheets), 2)) * sizes[sheets]), sheets), sheets
    )
    log.info(
        f"{len(lessons):,} tiles show decided ground, and {len(reminders) + len(anywhere):,} hold the model to its "
        "earlier answers elsewhere."
    )
    return [
        *tiles_around(lessons, folder, ground, holds=False),
        *tiles_around(np.concatenate([reminders, anywhere]), folder, ground, holds=True),
    ]


def worth_holding(
    shapes: np.ndarray, confidence: np.ndarray, rejected: np.ndarray, rejected_confidence: np.ndarray
) -> np.ndarray:
    """An undecided array that is no surer than the rejected ones, or lies among them, may be just as wrong."""
    is_held = confidence >= (np.quantile(rejected_confidence, SURER_THAN) if len(rejected) else 0)
    is_held[shapely.STRtree(rejected).query(shapes, "dwithin", NEAR_REJECTED_METRES)[0]] = False
    return is_held


def places_in(shape: shapely.Geometry, found: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Points that show a piece of decided ground. On a large one, they favour what the model had found there."""
    if np.ptp(shapely.get_coordinates(shape), axis=0).max() < TILE_METRES:
        return np.array([shapely.point_on_surface(shape)])
    left, top, right, bottom = shape.bounds
    scattered = shapely.points(random.uniform((left, top), (right, bottom), (4 * MOST_TILES_A_DECISION, 2)))
    shapely.prepare(shape)
    on_arrays = random.permutation(shapely.point_on_surface(found[shapely.intersects(shape, found)]))
    points = np.concatenate([on_arrays, scattered, [shapely.point_on_surface(shape)]])
    count = max(MOST_TILES_A_DECISION, min(len(on_arrays), 10 * MOST_TILES_A_DECISION))
    return points[shapely.intersects(shape, points)][:count]


def thinned(points: Sequence[shapely.Geometry]) -> np.ndarray:
    """One for each third of a tile, so that a cluster of decisions does not become many copies of one picture."""
    cells = shapely.get_coordinates(points) // (TILE_METRES / 3)
    return np.array(points)[np.sort(np.unique(cells, axis=0, return_index=True)[1])]


def tiles_around(points: np.ndarray, folder: MapFolder, ground: Ground, holds: bool) -> Iterator[LabelledImage]:
    """Where the model found nothing and nobody decided, its answer stands. Where it never looked, there is none."""
    plane = folder.description.plane
    in_stack = plane.numbers_in_stack(points)
    on_map = plane.from_metres(points, in_stack)
    for point, number in dict(zip(*plane.sheets_under(on_map, in_stack), strict=True)).items():
        sheet, place = (
            imagery_of(folder, number),
            shapely.get_coordinates(plane.to_pixels(on_map[[point]], np.array([number])))[0],
        )
        side = min(round(TILE_METRES / plane.gsd(number)), LARGEST_TILE)
        corner = np.clip(np.rint(place - side / 2), 0, np.maximum(np.array([sheet.width, sheet.height]) - side, 0))
        window = clip(Window(*corner.astype(int).tolist(), side, side), sheet.width, sheet.height)
        box = np.array([shapely.box(*bounds_of(window))])
        outline = plane.to_metres(plane.to_map(box, np.array([number])), np.array([number]))[0]

        def near(index: shapely.STRtree, outline: shapely.Geometry = outline) -> shapely.Geometry:
            return shapely.union_all(index.geometries[index.query(outline)])

        pv = shapely.union(near(ground.accepted), near(ground.held)) if holds else near(ground.accepted)
        doubtful = shapely.difference(near(ground.undecided), pv).buffer(DOUBT_METRES).difference(near(ground.decided))
        known = outline.buffer(1).difference(doubtful)
        numbers = np.full(2, number)
        pv, known = plane.to_pixels(plane.from_metres(np.array([pv, known]), numbers), numbers)
        known = known.difference(box[0].difference(ground.surveyed[number]))
        yield LabelledImage(sheet, PolygonLabels(shapely.get_parts(pv), known), extent=window)


def imagery_of(folder: MapFolder, number: int) -> Sheet:
    if (sheet := folder.imagery(number)) is None:
        name = folder.description.sheets[number].name
        raise PvTfError(f"{name}, a sheet of {folder.path}, is not where it was; say where it is with --imagery")
    return sheet
