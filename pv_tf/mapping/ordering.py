"""The order in which blocks are predicted. It changes no result, only how much is decoded twice."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from pv_tf.geo.access import USABLE_CACHE_BYTES
from pv_tf.geo.reader import OPEN_FILES, RECALLED_BYTES
from pv_tf.geo.sheets import Sheet
from pv_tf.mapping.planning import SheetPlan
from pv_tf.mapping.tasks import Task


def tasks_in_order(plans: Sequence[SheetPlan]) -> list[Task]:
    """Row by row within lanes that run north to south, so that the row above is still in memory as context."""
    west = min(plan.store.sheet.grid.transform.c for plan in plans)

    def lane(plan: SheetPlan) -> int:
        sheet = plan.store.sheet
        width = sheet.width * math.sqrt(abs(sheet.grid.transform.determinant))
        return round((sheet.grid.transform.c - west) / width) // sheets_per_lane(sheet)

    together = defaultdict(list)  # a quilt's sheets follow the first of them
    for plan in sorted(plans, key=lane):
        together[plan.quilt or plan.store.sheet.path].append(plan)
    tasks = []
    for plan in chain.from_iterable(together.values()):
        width = lane_width(plan)
        tasks += [Task(plan, window) for window in sorted(plan.store.windows(), key=lambda at: at.col_off // width)]
    return tasks


def sheets_per_lane(sheet: Sheet) -> int:
    """Three rows are in use at a time, each with a neighbour at both ends."""
    if sheet.is_small:
        return max(RECALLED_BYTES // (sheet.width * sheet.height * (sheet.band_count + 1)) // 3 - 2, 1)
    return max(min(OPEN_FILES // 3 - 2, USABLE_CACHE_BYTES // (sheet.height * sheet.row_bytes)), 1)


def lane_width(plan: SheetPlan) -> int:
    """In a sheet's pixels. A halo brings a whole row of the file's tiles into the cache, above and below."""
    sheet, (width, height) = plan.store.sheet, plan.store.block_size
    share = USABLE_CACHE_BYTES / ((height + 2 * sheet.tile_height) * sheet.row_bytes)
    return sheet.width if sheet.is_striped or share >= 1 else max(int(share * sheet.width / width), 1) * width
