"""An output folder belongs to one job: that job resumes in it, and any other is refused."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pv_tf.core.edits import digests_of_first_release, keep_if_edited
from pv_tf.core.errors import PvTfError, require
from pv_tf.core.files import PARTIAL_PREFIX, file_hash, read_versioned, require_inside, write_json

JOB_FILE = "job.json"
LOCK_FILE = ".pv-tf.lock"
REVIEW_FILE = "review.gpkg"  # the user's own, whatever a job.json says
FORMAT_VERSION = 1


def recorded_job(path: Path) -> dict[str, Any]:
    """Empty unless pv-tf wrote a job.json there."""
    ours = (path / JOB_FILE).is_file() and b'"pv_tf_verb"' in (path / JOB_FILE).read_bytes()[:200]
    if not ours:
        return {}
    job = read_versioned(path / JOB_FILE, FORMAT_VERSION)
    kinds = {"pv_tf_verb": str, "job": dict, "state": dict, "files": list}
    sound = all(isinstance(job.get(key), kind) for key, kind in kinds.items())
    sound = sound and all(isinstance(name, str) for name in job["files"]) and isinstance(job.get("digests", {}), dict)
    require(sound, f"{path / JOB_FILE} is damaged; restore it, or choose another folder")
    return job


def written_in(path: Path) -> set[Path]:
    """The files and folders that pv-tf wrote into this folder."""
    return {path / name for name in recorded_job(path).get("files", ())}


def left_nothing(job: dict[str, Any]) -> bool:
    return bool(job["state"].get("refused")) and not job["files"]


class OutputFolder:
    """A context manager that locks the folder, and keeps the list of the files in it that are ours.

    The same job resumes, with or without `overwrite`. A file of ours that was edited is copied before it is replaced.
    """

    def __init__(self, path: Path, verb: str, job: dict[str, Any], overwrite: bool) -> None:
        self.path, self.verb, self.overwrite = path, verb, overwrite
        self.job = json.loads(json.dumps(job, default=str))
        self.owned: set[str] = set()
        self.state: dict[str, Any] = {}
        self._digests: dict[str, str] = {}  # of each file as we left it
        self._claimed: set[str] = set()
        self._lock = FileLock(path / LOCK_FILE, timeout=0)

    def require_usable(self, *names: str) -> None:
        """Refuse before long work what would be refused after it. Nothing is touched."""
        earlier = self._earlier_job()
        if (changed := self._changed_since(earlier)) and not self.overwrite:
            raise self.different_job(changed)
        for name in set(names).difference(earlier.get("files", ())):
            self._require_free(name)

    def __enter__(self) -> "OutputFolder":
        self._require_folder()
        self.path.mkdir(parents=True, exist_ok=True)
        require_inside(self.path, [LOCK_FILE, JOB_FILE])
        try:
            self._lock.acquire()
        except Timeout:
            raise PvTfError(
                f"another pv-tf is writing to {self.path}; wait for it or choose another --output"
            ) from None
        try:
            self._take_over()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            with suppress(OSError):  # a full disk has already been reported, or costs only the digests
                written = [name for name in self._claimed - set(self._digests) if (self.path / name).is_file()]
                if written:
                    self._digests |= {name: file_hash(self.path / name) for name in written}
                    self.save()
        finally:
            self._lock.release()

    def _require_folder(self) -> None:
        require(not self.path.is_file(), f"{self.path} is a file; --output must be a folder")

    def _earlier_job(self) -> dict[str, Any]:
        self._require_folder()
        earlier = recorded_job(self.path)
        if not earlier:
            self._require_free(JOB_FILE)
        elif earlier["pv_tf_verb"] != self.verb:
            raise PvTfError(f"{self.path} holds the output of `{earlier['pv_tf_verb']}`; choose another --output")
        return earlier

    def _changed_since(self, earlier: dict[str, Any]) -> str:
        if not earlier or left_nothing(earlier):
            return ""
        # An option that an earlier release did not have is no change while it is unused.
        compared = [key for key, value in self.job.items() if value or key in earlier["job"]]
        return ", ".join(key for key in compared if self.job[key] != earlier["job"].get(key))

    def _take_over(self) -> None:
        earlier = self._earlier_job()
        if not earlier:
            return
        require_inside(self.path, earlier["files"])
        self.owned = {name for name in earlier["files"] if not Path(name).name.casefold().startswith(REVIEW_FILE)}
        self._digests = earlier["digests"] if "digests" in earlier else digests_of_first_release(self.path, self.owned)
        for folder in {(self.path / name).parent for name in self.owned} | {self.path}:
            for partial in folder.glob(f"{PARTIAL_PREFIX}*"):
                partial.unlink()
        if changed := self._changed_since(earlier):
            self.replace_job(changed)
        elif not left_nothing(earlier):
            self.state = earlier["state"]

    def replace_job(self, what_changed: str, keep: tuple[str, ...] = ()) -> None:
        """Refuse, unless `overwrite` allows the earlier job's files to go."""
        if not self.overwrite:
            raise self.different_job(what_changed)
        self.discard(*self.owned.difference(keep))
        self.state = {}

    def different_job(self, what: str) -> PvTfError:
        return PvTfError(f"{self.path} holds a different job ({what} changed); choose another --output or --overwrite")

    def reserve(self, *names: str) -> None:
        """Record files or whole subfolders as ours, before any work goes into them."""
        self._own(names)
        self.save()

    def claim(self, *names: str) -> None:
        """Reserve what is about to be written, and keep a copy of any of it that was edited."""
        self._own(names)
        if not self.state.get("complete"):  # a complete job writes nothing again
            self._keep_edits(names)
        self._claimed.update(names)
        self.save()

    def discard(self, *names: str) -> None:
        ours = tuple(self.owned.intersection(names))
        self._keep_edits(ours)
        for name in ours:
            target = self.path / name
            if target.is_dir() and not target.is_symlink():
                shutil.rmtree(target)
            else:
                target.unlink(missing_ok=True)
            self.owned.remove(name)

    def abandon(self) -> None:
        """Mark a job that has left nothing of value, so that a corrected command needs no --overwrite."""
        self.discard(*self.owned)
        self.save(refused=True)

    def save(self, **state: Any) -> None:
        self.state.update(state)
        header = {"format_version": FORMAT_VERSION, "pv_tf_verb": self.verb}
        files = {"files": sorted(self.owned), "digests": dict(sorted(self._digests.items()))}
        write_json(self.path / JOB_FILE, header | {"job": self.job, "state": self.state} | files)

    def is_complete(self, *names: str) -> bool:
        return bool(self.state.get("complete")) and all((self.path / name).exists() for name in names)

    def _own(self, names: tuple[str, ...]) -> None:
        new = set(names) - self.owned
        require_inside(self.path, new)
        for name in new:
            self._require_free(name)
        self.owned |= new

    def _keep_edits(self, names: tuple[str, ...]) -> None:
        for name in names:
            # SQLite holds a program's latest edits in this file, and would apply them to whatever took the name.
            in_use = (self.path / f"{name}-wal").exists()
            require(
                not in_use,
                f"{self.path / name} is open in another program (it has a -wal file); close it and run again",
            )
        for name in names:
            if name in self._digests:
                keep_if_edited(self.path / name, self._digests[name])
                del self._digests[name]

    def _require_free(self, name: str) -> None:
        target = self.path / name
        require(not target.exists(), f"{target} exists and pv-tf did not write it; move it or choose another --output")
