"""The GeoPackages of a map folder, opened with SQLite itself.

GDAL would take a stranger's file for whatever format it holds, and some formats read other files. pyogrio also
misreads a path with ! in it, and can neither change nor delete a row.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely

from pv_tf.core.errors import PvTfError, one_line, require
from pv_tf.core.files import require_inside
from pv_tf.geo.features import quoted
from pv_tf.geo.ground import is_on_earth
from pv_tf.register.tables import Table

PATIENCE_SECONDS = 10
ENVELOPE_BYTES = (0, 32, 48, 48, 64)  # by the code in a geometry's flags
JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Nothing is in a transaction unless the caller begins one. What is not committed is rolled back."""
    require_inside(path.parent, [path.name + ending for ending in ("", "-journal", "-wal", "-shm")])
    require(not names_other_files(path), f"{path}-journal refers to other files; delete it")
    try:
        with closing(sqlite3.connect(path, timeout=PATIENCE_SECONDS, isolation_level=None)) as database:
            yield database
    except (sqlite3.Error, shapely.errors.GEOSException, NotImplementedError, pyproj.exceptions.CRSError) as error:
        remedy = "save your edits in the program that holds it" if "locked" in str(error) else "check it in a GIS"
        raise PvTfError(f"{path} cannot be used as a GeoPackage ({one_line(error)}); {remedy}") from None


def names_other_files(path: Path) -> bool:
    """A journal that ends like this names a file anywhere, which SQLite deletes once it has rolled back."""
    try:
        with Path(f"{path}-journal").open("rb") as journal:
            journal.seek(-len(JOURNAL_MAGIC), 2)
            return journal.read() == JOURNAL_MAGIC
    except OSError:
        return False


def layer_names(database: sqlite3.Connection) -> list[str]:
    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():  # a file that is still being made
        return []
    return [name for (name,) in database.execute("SELECT table_name FROM gpkg_geometry_columns ORDER BY rowid")]


class StoredLayer:
    """One layer of an open GeoPackage. Like SQLite, it takes names in either case; it gives columns in lower case."""

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self.database, self.name = database, name
        query = "SELECT column_name, geometry_type_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
        found = database.execute(f"{query} COLLATE NOCASE", [name]).fetchone()
        if found is None:
            raise sqlite3.DataError(f"it has no layer {name}")
        self.geometry, self.geometry_type, self.srs_id = found
        columns = database.execute(f"PRAGMA table_info({quoted(name)})").fetchall()
        self.types = {column: kind.upper() for _, column, kind, *_, is_key in columns if not is_key}
        self.types.pop(self.geometry, None)

    @property
    def crs(self) -> str | None:
        """None if it is undefined or not on Earth."""
        cursor = self.database.execute("SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = ?", [self.srs_id])
        system = dict(zip((column[0] for column in cursor.description), cursor.fetchone() or (), strict=False))
        definitions = (system.get(column) for column in ("definition_12_063", "definition"))
        crs = next((text for text in definitions if text and text != "undefined"), None)
        return crs if crs and is_on_earth(crs) else None

    def has_column(self, name: str) -> bool:
        return name in map(str.lower, self.types)

    def read(self) -> tuple[np.ndarray, Table]:
        """The rows' feature ids, in order, and the rows."""
        columns = ", ".join(["rowid", *map(quoted, [self.geometry, *self.types])])
        rows = self.database.execute(f"SELECT {columns} FROM {quoted(self.name)} ORDER BY rowid").fetchall()
        ids, blobs, *fields = zip(*rows, strict=True) if rows else [()] * (len(self.types) + 2)
        named = zip(self.types.items(), fields, strict=True)
        values = {name.lower(): as_column(field, kind) for (name, kind), field in named}
        return np.array(ids, int), Table(self.shapes_from(ids, blobs), values)

    def shapes_from(self, ids: Sequence[int] | np.ndarray, blobs: Iterable[Any]) -> np.ndarray:
        """Shapely gives None for what it cannot read, which must not pass for a row without a shape."""
        bodies = np.array([without_header(blob) for blob in blobs], object)
        with np.errstate(invalid="ignore"):  # a coordinate that is not a number is for the caller to refuse
            shapes = shapely.from_wkb(bodies, on_invalid="fix")
        for row in np.flatnonzero(shapely.is_missing(shapes)).tolist():
            if bodies[row] is not None:
                raise sqlite3.DataError(f"feature {ids[row]} of {self.name} is damaged, or is no plain polygon")
        return shapes


def without_header(blob: Any) -> bytes | None:
    """A GeoPackage geometry is a header, an optional envelope, and then WKB."""
    if blob is None:
        return None
    if not isinstance(blob, bytes) or blob[:2] != b"GP" or len(blob) < 8 or blob[3] >> 1 & 7 >= len(ENVELOPE_BYTES):
        raise sqlite3.DataError("a geometry is damaged")
    return blob[8 + ENVELOPE_BYTES[blob[3] >> 1 & 7] :]


def as_column(values: tuple[Any, ...], kind: str) -> np.ndarray:
    """SQLite lets any column hold anything; such a column stays as it is."""
    found = set(map(type, values))
    if kind == "BOOLEAN" and found <= {int}:
        return np.array(values, bool)
    if "INT" in kind and found <= {int}:
        return np.array(values, int)
    if kind in ("REAL", "DOUBLE", "FLOAT") and found <= {float, type(None)}:
        return np.array(values, float)
    return np.array(values, object)


def read_table(path: Path, name: str) -> tuple[Table, str | None]:
    """A layer and its CRS."""
    require(path.is_file(), f"{path} is missing; restore it, or repeat the `predict` command")
    with opened(path) as database:
        layer = StoredLayer(database, name)
        return layer.read()[1], layer.crs
