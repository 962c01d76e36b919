"""When a difference between two maps may be no change on the ground.

A model that hesitates over an array in one flight may leave a mere trace of it in the other. And few arrays are ever
taken down, so a removal needs clearer signs than an addition does. Where the maps leave room for doubt, the
imagery has the last word.
"""

import numpy as np

from pv_tf.analysis.changes.evidence import Evidence
from pv_tf.analysis.changes.looks import Looks
from pv_tf.analysis.results import first_that_holds

FAINT, TRACE, EDGE, WEAK, ALIKE = "faint", "trace", "edge", "weak", "alike"
HESITANT, FIRM, CERTAIN = 0.8, 0.9, 0.97  # an array's confidence
TRACE_SHARE = 1 / 25  # of what counts as faint
NEAR_EDGE, OFF_EDGE = 0.5, 0.99  # the share of an array that may have shifted off the other map
WEIGHTY_M2 = 30.0  # a model can be sure of a dark roof in one flight, and see nothing in the other
SOME_DIFFERENCE, CLEAR_DIFFERENCE = 1.6, 3.0
SAME_LOOK, OTHER_LOOK, SAME_SETTING = 0.95, 0.85, 0.75  # correlations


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


def is_worth_a_look(doubt: np.ndarray, confidence: np.ndarray, area: np.ndarray, is_removal: bool) -> np.ndarray:
    """Reading imagery is slow, so it is kept for where it may well tip the balance, or where much is at stake."""
    if is_removal:
        return (doubt != FAINT) & doubt.astype(bool) & (confidence >= FIRM)
    return (doubt != FAINT) & (doubt.astype(bool) | (confidence < FIRM) | (area >= WEIGHTY_M2))


def after_a_look(doubt: np.ndarray, looks: Looks, confidence: np.ndarray, is_at_edge: np.ndarray) -> np.ndarray:
    """At the other map's edge, only surroundings that match show that the array has not shifted off that map."""
    least = np.where(confidence < HESITANT, CLEAR_DIFFERENCE, SOME_DIFFERENCE)
    is_alike = (looks.difference < least) | (looks.likeness >= SAME_LOOK)
    stands_out = (looks.setting >= SAME_SETTING) | (~is_at_edge & (looks.difference >= CLEAR_DIFFERENCE))
    is_clear = stands_out & (looks.likeness < OTHER_LOOK) & (confidence >= HESITANT)
    return np.where(is_alike, ALIKE, np.where(is_clear, None, doubt))  # type: ignore[call-overload]
