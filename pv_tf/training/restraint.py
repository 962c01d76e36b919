"""A fine-tuned network forgets less the nearer it stays to its starting weights, so it goes only as far as pays.

Blending the two sets of weights follows Wortsman et al., "Robust fine-tuning of zero-shot models" (2022).
"""

from collections.abc import Callable
from functools import cache

import numpy as np

Weights = list[np.ndarray]
SHARES = (0.3, 0.4, 0.5, 0.75)  # of the way from the starting weights to the trained ones
ENOUGH_GAIN, CLEAR_GAIN = 0.85, 0.02


def blended(start: Weights, trained: Weights, share: float) -> Weights:
    return [(old + share * (new - old)).astype(new.dtype) for old, new in zip(start, trained, strict=True)]


def least_share(score_at: Callable[[float], float], before: float, after: float) -> float:
    """The first share of the way that gives nearly all of the gain in validation score.

    A run that gains nothing may have overshot, as when a few rejections teach it to doubt all small arrays. The gain is
    then that of the best share, and without a clear one the answer is 0.
    """
    score_at = cache(score_at)
    if after <= before:
        after = max(map(score_at, SHARES))
        if after < before + CLEAR_GAIN:
            return 0.0
    enough = before + ENOUGH_GAIN * (after - before)
    return next((share for share in SHARES if score_at(share) >= enough), 1.0)
