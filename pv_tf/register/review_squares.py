"""The rows of the audit's layer, checked: an estimate from squares that were edited would be wrong without a sign."""

from functools import partial

import numpy as np

from pv_tf.geo.text import as_text
from pv_tf.register.review_file import AUDIT, DRAW_COLUMNS, FROZEN_COLUMNS, ReviewFile
from pv_tf.register.tables import Table

DONE = dict.fromkeys(("1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no", ""), False)


def checked_squares(rows: Table, file: ReviewFile) -> Table:
    """In the order of their numbers."""
    columns, ids, refuse_any = dict(rows.columns), rows.columns["fid"], partial(file.refuse_any, AUDIT)
    marks = [DONE.get(text.strip().lower()) for text in as_text(columns["done"])]
    refuse_any(ids[[mark is None for mark in marks]], "has a `done` that is neither true nor false")
    columns["done"] = np.array(marks, bool)
    for name in FROZEN_COLUMNS | DRAW_COLUMNS:
        columns[name] = np.array([value if isinstance(value, int | float) else -1 for value in columns[name].tolist()])
        odd = ~(np.isfinite(columns[name]) & (columns[name] >= 0))
        refuse_any(ids[odd], f"has lost its `{name}`; only `pv-tf audit` can add squares")
    impossible = (columns["chance"] <= 0) | (columns["chance"] > 1) | (columns["cells"] < 1)
    refuse_any(ids[impossible], "has an impossible `chance` or `cells`; restore it")
    for draw in np.unique(columns["draw"]):
        in_draw = columns["draw"] == draw
        cells = int(columns["cells"][in_draw].min())
        refuse_any(ids[in_draw][cells:], "is one more than its draw had; delete it")
    _, firsts = np.unique(columns["square"], return_index=True)
    refuse_any(np.delete(ids, firsts), "repeats a square; delete it")
    return Table(rows.shapes, columns)[firsts]
