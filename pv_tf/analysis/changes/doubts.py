"""When a difference between two maps may be no change on the ground.

A model that hesitates over an array in one flight may leave a mere trace of it in the other. And few arrays are ever
taken down, so a removal needs clearer signs than an addition does.
"""

import numpy as np

from pv_tf.analysis.changes.evidence import Evidence
from pv_tf.analysis.results import first_that_holds

FAINT, TRACE, EDGE, WEAK = "faint", "trace", "edge", "weak"
HESITANT, FIRM, CERTAIN = 0.8, 0.9, 0.97  # an array's confidence
TRACE_SHARE = 1 / 25  # of what counts as faint
NEAR_EDGE, OFF_EDGE = 0.5, 0.99  # the share of an array that may have shifted off the other map


def doubts(found: Evidence, confidence: np.ndarray, is_part: np.ndarray, is_removal: bool, faint: float) -> np.ndarray:
    """The reason for each, or None. `is_part` marks what differs of an array that both flights show."""
    is_shaky = is_removal | (confidence < np.where(is_part, CERTAIN, HESITANT)) | (found.unmapped > NEAR_EDGE)
    rules = {
        FAINT: found.probability >= faint,
        EDGE: found.unmapped > np.where(is_part, NEAR_EDGE, OFF_EDGE),
        TRACE: is_shaky & (found.probability >= TRACE_SHARE * faint),
        WEAK: is_removal & (confidence < FIRM),
    }
    return first_that_holds(rules, None)
