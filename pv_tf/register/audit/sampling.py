"""Which squares an audit draws: systematic sampling with unequal chances, without replacement."""

import numpy as np

# The shares of a draw that follow the likely errors, that go beside known PV, and that are spread evenly. An array that
# the model missed leaves no trace on the map, but most such arrays stand in the settlements where others were found.
BY_ERROR, BESIDE_PV, EVENLY = 0.6, 0.2, 0.2
ERROR_OF_UNREVIEWED, ERROR_OF_REVIEWED = 0.25, 0.05  # per square metre of array; a square metre of doubt counts as 1
JITTER = 0.3


def sizes(unreviewed: np.ndarray, reviewed: np.ndarray, doubt: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """What each square's chance is in proportion to. `neighbours` counts the squares with PV among the nine around."""
    error = doubt + ERROR_OF_UNREVIEWED * unreviewed + ERROR_OF_REVIEWED * reviewed
    parts = ((BY_ERROR, error), (BESIDE_PV, neighbours), (EVENLY, np.ones(len(error))))
    return np.sum([share * values / values.sum() for share, values in parts if values.any()], axis=0)


def chances_of(sizes: np.ndarray, count: int) -> np.ndarray:
    """They add up to `count`. A square whose share would pass 1 is certain, and the others divide what is left."""
    is_certain = np.full(len(sizes), count >= len(sizes))
    chances = np.ones(len(sizes))
    while not is_certain.all():
        chances = np.where(is_certain, 1, sizes * (count - is_certain.sum()) / sizes[~is_certain].sum())
        if chances.max() <= 1:
            break
        is_certain |= chances >= 1
    return chances


def pick(chances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each square is picked with exactly its chance. They come shuffled, so the first few are a fair sample too.

    The chances are laid end to end, and cut at steps of 1 from a random start. Sorting them roughly by size spreads
    the picks over all kinds of square.
    """
    certain, others = np.flatnonzero(chances == 1), np.flatnonzero(chances < 1)
    others = others[np.argsort(np.log(chances[others]) + JITTER * random.standard_normal(len(others)))]
    cuts = random.random() + np.arange(round(chances[others].sum()))
    picked = others[np.searchsorted(np.cumsum(chances[others])[:-1], cuts, side="right")]
    return random.permutation(np.concatenate([certain, picked]))
