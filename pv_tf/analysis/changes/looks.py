"""How the ground under a shape looks in two flights. Light and season change what is around it too; panels do not."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pv_tf.analysis.changes.cutouts import Cutout, Cutter, Frames, Piece
from pv_tf.core.concurrency import cores, map_ahead
from pv_tf.geo.access import gdal_environment

RIM_METRES, AROUND_METRES = 2.0, 3.5  # the flights are laid on each other by the wider of the two
LEAST_SEEN = 0.6  # of the shape, and of its rim, must lie on both flights
LEAST_VARIANCE = 1e-6  # flat ground correlates with nothing
LEAST_NOISE, MOST_NOISE = 0.015, 0.2  # as shares of the light; a rim that differs by more has changed too


@dataclass(frozen=True)
class Looks:
    """For each shape, at the shift at which the two flights agree best. NaN where it was not seen in both."""

    had_imagery: np.ndarray
    difference: np.ndarray  # between the flights under the shape, in multiples of that on its rim
    likeness: np.ndarray  # the flights' correlation over the shape and its rim
    setting: np.ndarray  # the same over its surroundings alone


def looks_in(frames: Frames, ours: Cutter, theirs: Cutter, longest: float) -> Looks:
    """Ours is the flight that shows the shapes."""
    count = len(frames.shapes)
    had_imagery, figures = np.zeros(count, bool), np.full((3, count), np.nan)

    def read(rows: np.ndarray) -> tuple[dict[int, Piece], dict[int, Piece]]:
        with gdal_environment():
            return ours.cut(rows), theirs.cut(rows)

    # Only the reading is on other threads: two that make many small calls would mostly hand the GIL to and fro.
    for own, other in map_ahead(read, ours.cells(), cores()):
        for row in own.keys() & other.keys():
            had_imagery[row] = True
            cutouts = own[row].upright(), other[row].upright()
            figures[:, row] = looks_of(*cutouts, frames.mask(row), frames.gsds[row], longest)
    return Looks(had_imagery, *figures)


def looks_of(ours: Cutout, theirs: Cutout, mask: np.ndarray, gsd: float, longest: float) -> tuple[float, float, float]:
    """The three figures of `Looks` for one shape. The cutouts reach `longest` metres beyond its surroundings."""
    reach = math.ceil(longest / gsd)
    inner = np.s_[reach : mask.shape[0] - reach, reach : mask.shape[1] - reach]
    own, valid = ours.light[inner], ours.valid[inner]
    distance = np.where(valid, cv2.distanceTransform((~mask[inner]).view(np.uint8), cv2.DIST_L2, 5), np.inf)
    inside = distance == 0
    rim, around = (~inside & (distance <= max(metres / gsd, 2)) for metres in (RIM_METRES, AROUND_METRES))
    if not (inside.any() and rim.any()):
        return (math.nan,) * 3
    place = best_place(own, theirs, inside | around)
    other, seen = theirs.light[place], theirs.valid[place]
    if min(seen[inside].mean(), seen[rim].mean()) < LEAST_SEEN:
        return (math.nan,) * 3
    inside, rim, around = inside & seen, rim & seen, around & seen
    change = own - other
    change = mean_of_colours(np.square(change - np.median(change[rim], axis=0)))
    difference = math.sqrt(change[inside].mean()) / min(math.sqrt(np.median(change[rim])) + LEAST_NOISE, MOST_NOISE)
    return difference, correlation(own, other, inside | rim), correlation(own, other, around)


def best_place(own: np.ndarray, theirs: Cutout, region: np.ndarray) -> tuple[slice, slice]:
    """Where in the larger cutout the region correlates best, over the pixels that both have."""

    def sums(plane: np.ndarray, template: np.ndarray) -> np.ndarray:
        return cv2.matchTemplate(plane, template, cv2.TM_CCORR)

    def sums_seen(template: np.ndarray) -> np.ndarray:
        return template.sum() if is_whole else sums(seen, template)

    weight, seen, is_whole = region.astype(np.float32), theirs.valid.astype(np.float32), theirs.valid.all()
    first, second = mean_of_colours(own), mean_of_colours(theirs.light)
    middle = first[region].mean()  # float32 would lose a small variance beside a large mean
    first, second = (first - middle) * weight, (second - middle) * seen
    count = np.maximum(sums_seen(weight), 1)
    means = sums_seen(first) / count, sums(second, weight) / count
    variances = sums_seen(first**2) / count - means[0] ** 2, sums(second**2, weight) / count - means[1] ** 2
    spread = np.sqrt((variances[0] + LEAST_NOISE**2) * (variances[1] + LEAST_NOISE**2))
    fit = (sums(second, first) / count - means[0] * means[1]) / spread
    fit[count < LEAST_SEEN / 2 * weight.sum()] = -1
    left, top = cv2.minMaxLoc(fit, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, fit.shape))[3]
    return np.s_[top : top + region.shape[0], left : left + region.shape[1]]


def mean_of_colours(pixels: np.ndarray) -> np.ndarray:
    """NumPy's mean is slow along so short an axis."""
    return (pixels[..., 0] + pixels[..., 1] + pixels[..., 2]) / 3


def correlation(own: np.ndarray, other: np.ndarray, where: np.ndarray) -> float:
    """Over all three colours. The covariance follows from the variance of the sum, so one pass gives everything."""
    deviations = cv2.meanStdDev(np.dstack([own, other, own + other]), mask=where.view(np.uint8))[1]
    first, second, both = np.square(deviations).reshape(3, -1).sum(axis=1).tolist()
    return (both - first - second) / 2 / math.sqrt(first * second + LEAST_VARIANCE**2)
