"""Which arrays of two flights are the same, although each roof has shifted in its own way. Shapes are in metres."""

from dataclasses import dataclass

import numpy as np
import shapely

from pv_tf.analysis.assignment import Links, best_pairs, groups, joined
from pv_tf.core.concurrency import cores, map_ahead

SAME_SHARE = 0.4  # of the smaller of two arrays must lie on the other
GOOD_SHARE = 0.85  # no other shift is tried after this
SHIFT_COST = 0.1  # of two arrays that fit equally well, the nearer is the same one
INWARD_METRES = 1.5


@dataclass(frozen=True)
class Paired:
    """One flight's arrays. Those of one group are the same installation in both flights."""

    shapes: np.ndarray
    group: np.ndarray
    shift: np.ndarray  # [n, 2]: what lays each on the other flight


def shifted(shapes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    each_point = np.repeat(shifts, shapely.get_num_coordinates(shapes), axis=0)
    return shapely.transform(shapes, lambda points: points + each_point)


def limited(shifts: np.ndarray, longest: float) -> np.ndarray:
    lengths = np.linalg.norm(shifts, axis=1, keepdims=True)
    return shifts * np.minimum(1, longest / np.maximum(lengths, 1e-9))


def shared_area(earlier: np.ndarray, later: np.ndarray, shifts: np.ndarray, least: np.ndarray) -> np.ndarray:
    """After shifting the earlier ones. It is 0 where their bounds show that it cannot reach `least`."""
    ours, theirs = shapely.bounds(earlier) + np.tile(shifts, 2), shapely.bounds(later)
    sides = np.minimum(ours, theirs)[:, 2:] - np.maximum(ours, theirs)[:, :2]
    worth = sides.clip(0).prod(axis=1) > least
    areas = np.zeros(len(earlier))
    # A whole solar farm is not copied for each row that lies on it.
    is_simpler = shapely.get_num_coordinates(earlier) <= shapely.get_num_coordinates(later)
    moving, staying = np.where(is_simpler, (earlier, later), (later, earlier))[:, worth]
    moved = shifted(moving, np.where(is_simpler[:, None], shifts, -shifts)[worth])
    parts = np.array_split(np.stack([moved, staying]), cores(), axis=1)
    overlaps = map_ahead(lambda part: shapely.area(shapely.intersection(*part)), parts, cores())
    areas[worth] = np.concatenate(list(overlaps))
    return areas


def between_middles(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    return shapely.get_coordinates(shapely.centroid(later)) - shapely.get_coordinates(shapely.centroid(earlier))


def into_bounds(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The least shift that puts the narrower inside the wider, across and down. It suits an extension."""
    edges = shapely.bounds(later) - shapely.bounds(earlier)
    return np.clip(0, np.minimum(edges[:, :2], edges[:, 2:]), np.maximum(edges[:, :2], edges[:, 2:]))


def onto_nearest_edge(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """From the middle of the smaller to just inside the larger. It suits a piece of a long, slanting row."""
    is_smaller = shapely.area(earlier) < shapely.area(later)
    small, large = np.where(is_smaller, earlier, later), np.where(is_smaller, later, earlier)
    ends = shapely.get_coordinates(shapely.shortest_line(shapely.centroid(small), large))
    steps = ends[1::2] - ends[::2]
    return np.where(is_smaller, 1, -1)[:, None] * (steps + limited(steps * 1e3, INWARD_METRES))


def best_shifts(earlier: np.ndarray, later: np.ndarray, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the shift that lays the earlier on the later, and the area that they then share."""
    areas = shapely.area(earlier), shapely.area(later)
    smaller = np.minimum(*areas)
    is_alike = smaller > GOOD_SHARE * np.maximum(*areas)
    shifts, shared = np.zeros((len(earlier), 2)), np.zeros(len(earlier))
    for guess, suits in ((into_bounds, ~is_alike), (between_middles, True), (onto_nearest_edge, ~is_alike)):
        rows = np.flatnonzero(suits & (shared < GOOD_SHARE * smaller))
        trial = limited(guess(earlier[rows], later[rows]), longest)
        found = shared_area(earlier[rows], later[rows], trial, np.maximum(shared, SAME_SHARE * smaller)[rows])
        better = found > shared[rows]
        shifts[rows[better]], shared[rows[better]] = trial[better], found[better]
    return shifts, shared


def pair_up(earlier: np.ndarray, later: np.ndarray, longest: float) -> tuple[Paired, Paired]:
    """Arrays are paired as a whole, so a row of like arrays that has shifted onto its neighbours stays unchanged.

    An array accounts for no more than its own area, so a new one that lies beside it is left over.
    """
    first, second = shapely.STRtree(later).query(earlier, "dwithin", longest)
    shifts, shared = best_shifts(earlier[first], later[second], longest)
    areas = shapely.area(earlier), shapely.area(later)
    least = SAME_SHARE * np.minimum(areas[0][first], areas[1][second])
    first, second, shifts, shared, least = (each[shared > least] for each in (first, second, shifts, shared, least))
    overlap = shared / (areas[0][first] + areas[1][second] - shared)
    links = Links(first, second, overlap * (1 - SHIFT_COST * np.linalg.norm(shifts, axis=1) / longest))
    pairs = best_pairs(links)

    # One flight may show in pieces what the other shows whole. Those pieces overlap at a pair's own shift.
    is_piece = np.zeros(len(first), bool)
    for side, count in ((first, len(earlier)), (second, len(later))):
        pair_of = np.full(count, -1)
        pair_of[side[pairs]] = pairs
        rows = np.flatnonzero((pair_of[side] >= 0) & (pair_of[side] != np.arange(len(side))))
        at_pairs_shift = shared_area(
            earlier[first[rows]], later[second[rows]], shifts[pair_of[side[rows]]], least[rows]
        )
        is_piece[rows] |= at_pairs_shift > least[rows]
    used = np.concatenate([np.flatnonzero(is_piece), joined(links, pairs, areas, is_piece), pairs])

    forth, back = np.zeros((len(earlier), 2)), np.zeros((len(later), 2))
    forth[first[used]], back[second[used]] = shifts[used], -shifts[used]  # the pairs come last, and so prevail
    of_earlier, of_later = groups(links, used, len(earlier), len(later))
    return Paired(earlier, of_earlier, forth), Paired(later, of_later, back)
