"""A run of `review`: the desk, which is laid anew when the map is made anew, and the rebuilds that the page starts."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from pv_tf.core.errors import PvTfError, require
from pv_tf.core.files import fingerprint
from pv_tf.geo.access import is_url
from pv_tf.register.folder import MapFolder
from pv_tf.register.layout import SUMMARY_FILE
from pv_tf.reviewing.desk import Desk, edition_of
from pv_tf.reviewing.errands import Errands
from pv_tf.reviewing.stock import applied_count


class Sitting:
    def __init__(self, path: Path, imagery: str | None) -> None:
        self.path, self.errands = path.absolute(), Errands()
        self._imagery = imagery and (imagery if is_url(imagery) else str(Path(imagery).expanduser().absolute()))
        self.desk = Desk(self._opened(), self.errands)
        self._built_stamp: str | None = None
        self._note_results(fingerprint(self.path / SUMMARY_FILE))
        self._lock, self._rebuilding = threading.Lock(), threading.Lock()
        self.has_rebuilt = False

    def state(self) -> dict[str, Any]:
        with self._lock, suppress(PvTfError, OSError):  # a map that is being written is looked at next time
            self._follow_folder()
        state = self.desk.state()
        # Decisions that were made during a rebuild from elsewhere are older than its results, and yet not in them.
        is_behind = self._built_stamp != self.desk.review_stamp() or self._applied != state["totals"]["decisions"]
        return state | {
            "lacks_imagery": self.desk.lacks_imagery,
            "is_rebuilding": self._rebuilding.locked(),
            "needs_rebuild": is_behind,
            "has_report": self.has_rebuilt,
        }

    def rebuild(self) -> str:
        require(self._rebuilding.acquire(blocking=False), "a rebuild is under way; wait for it")
        try:
            stamp = self.desk.review_stamp()
            imagery = [f"--imagery={self._imagery}"] if self._imagery else []
            _, message = self.errands.run("pv_tf.rebuild", self.path, *imagery)
            with self._lock:
                self._follow_folder()
                self._built_stamp, self.has_rebuilt = stamp, True  # what was decided meanwhile is not in it
            return message
        finally:
            self._rebuilding.release()

    def draw_squares(self, cells: int) -> None:
        self.errands.run("pv_tf.audit", self.path, f"--cells={cells}")

    def _opened(self) -> MapFolder:
        folder = MapFolder(self.path)
        if self._imagery:
            folder.find_imagery(self._imagery)
        return folder

    def _follow_folder(self) -> None:
        stamp = fingerprint(self.path / SUMMARY_FILE)
        if stamp != self._summary_stamp:
            if edition_of(MapFolder(self.path)) != self.desk.edition:
                self.desk = Desk(self._opened(), self.errands)
            self._note_results(stamp)

    def _note_results(self, summary_stamp: str) -> None:
        self._applied, self._built_stamp = applied_count(self.desk.folder), self.desk.stamp_if_built()
        self._summary_stamp = summary_stamp
