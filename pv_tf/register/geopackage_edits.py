"""Changing a GeoPackage in place, beside other programs that have it open. SQLite's locks keep them apart."""

import sqlite3
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyproj
import shapely

from pv_tf.geo.features import quoted
from pv_tf.register.geopackage import StoredLayer, layer_names, opened, without_header
from pv_tf.register.tables import Table

NOW = "strftime('%Y-%m-%dT%H:%M:%fZ','now')"
UNDEFINED_SRS, FIRST_OWN_SRS = -1, 100_000
# What the standard requires of every GeoPackage with features, in its version 1.2.
SCHEMA = (
    "PRAGMA application_id = 1196444487",
    "PRAGMA user_version = 10200",
    """CREATE TABLE gpkg_spatial_ref_sys (srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY,
    organization TEXT NOT NULL, organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL,
    description TEXT)""",
    f"""CREATE TABLE gpkg_contents (table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL,
    identifier TEXT UNIQUE, description TEXT DEFAULT '', last_change DATETIME NOT NULL DEFAULT ({NOW}),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE, srs_id INTEGER REFERENCES gpkg_spatial_ref_sys(srs_id))""",
    """CREATE TABLE gpkg_geometry_columns (table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents(table_name),
    column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
    srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys(srs_id), z TINYINT NOT NULL, m TINYINT NOT NULL,
    PRIMARY KEY (table_name, column_name))""",
    """INSERT INTO gpkg_spatial_ref_sys VALUES ('Undefined Cartesian SRS', -1, 'NONE', -1, 'undefined', NULL),
    ('Undefined geographic SRS', 0, 'NONE', 0, 'undefined', NULL)""",
)
# The triggers of a spatial index, which a layer from a GIS has, call these.
INDEX_FUNCTIONS: dict[str, Callable[[shapely.Geometry], Any]] = {
    "ST_IsEmpty": lambda shape: shape.is_empty,
    "ST_MinX": lambda shape: shape.bounds[0],
    "ST_MinY": lambda shape: shape.bounds[1],
    "ST_MaxX": lambda shape: shape.bounds[2],
    "ST_MaxY": lambda shape: shape.bounds[3],
}


@contextmanager
def editing(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. When the block has ended, all of it is on disk; if it fails, none is."""

    def on_blob(function: Callable[[shapely.Geometry], Any], blob: bytes | None) -> Any:
        return None if blob is None else function(shapely.from_wkb(without_header(blob), on_invalid="fix"))

    with opened(path) as database:
        for name, function in INDEX_FUNCTIONS.items():
            database.create_function(name, 1, partial(on_blob, function), deterministic=True)
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("BEGIN IMMEDIATE")
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            for statement in SCHEMA:
                database.execute(statement)
            srs_id_of(database, "EPSG:4326")
        yield database
        database.execute("COMMIT")


def srs_id_of(database: sqlite3.Connection, crs: str | None) -> int:
    """The file's number for a CRS, which is added if need be."""
    if crs is None:
        return UNDEFINED_SRS
    system = pyproj.CRS(crs)
    code = system.to_epsg(min_confidence=100)
    is_same = "definition = ? OR (organization = 'EPSG' AND organization_coordsys_id = ?)"
    if found := database.execute(f"SELECT srs_id FROM gpkg_spatial_ref_sys WHERE {is_same}", [crs, code]).fetchone():
        return found[0]
    taken = {number for (number,) in database.execute("SELECT srs_id FROM gpkg_spatial_ref_sys")}
    number = code if code and code not in taken else max(FIRST_OWN_SRS, max(taken) + 1)
    values = {"srs_name": system.name, "srs_id": number, "definition": crs}
    values |= {"organization": "EPSG" if code else "NONE", "organization_coordsys_id": code or number}
    if code:  # the standard asks for WKT 1 here, which may lose part of a CRS that has no code
        with suppress(pyproj.exceptions.CRSError):
            values["definition"] = system.to_wkt("WKT1_GDAL")
    if database.execute(
        "SELECT 1 FROM pragma_table_info('gpkg_spatial_ref_sys') WHERE name LIKE '%_12_063'"
    ).fetchone():
        values["definition_12_063"] = system.to_wkt()
    insert(database, "gpkg_spatial_ref_sys", list(values), [list(values.values())])
    return number


def insert(database: sqlite3.Connection, table: str, columns: list[str], rows: Any) -> list[int]:
    statement = (
        f"INSERT INTO {quoted(table)} ({', '.join(map(quoted, columns))}) VALUES ({', '.join('?' * len(columns))})"
    )
    return [database.execute(statement, row).lastrowid or 0 for row in rows]


def layer_to_edit(
    database: sqlite3.Connection, name: str, geometry_type: str, columns: Mapping[str, str], crs: str | None
) -> StoredLayer:
    """The layer as it is, or a new one. That has no spatial index, so any SQLite can change it."""
    if name not in map(str.lower, layer_names(database)):
        fields = "".join(f", {quoted(column)} {kind}" for column, kind in columns.items())
        key = "fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL"  # so that no id is ever given twice
        database.execute(f"CREATE TABLE {quoted(name)} ({key}, geom {geometry_type}{fields})")
        srs_id = srs_id_of(database, crs)
        contents = ["table_name", "data_type", "identifier", "srs_id"]
        insert(database, "gpkg_contents", contents, [(name, "features", name, srs_id)])
        database.execute(
            "INSERT INTO gpkg_geometry_columns VALUES (?, 'geom', ?, ?, 0, 0)", [name, geometry_type, srs_id]
        )
    return StoredLayer(database, name)


def append(layer: StoredLayer, rows: Table) -> list[int]:
    """Returns the new rows' feature ids. Text columns that the layer lacks are added."""
    for column in rows.columns:
        if not layer.has_column(column):
            layer.database.execute(f"ALTER TABLE {quoted(layer.name)} ADD COLUMN {quoted(column)} TEXT")
    shapes = rows.shapes
    if layer.geometry_type.upper() == "MULTIPOLYGON":
        parts, owners = shapely.get_parts(shapes, return_index=True)
        shapes = shapely.multipolygons(parts, indices=owners)
    header = struct.pack("<2sBBi", b"GP", 0, 1, layer.srs_id)
    blobs = [header + wkb for wkb in shapely.to_wkb(shapes)]
    values = zip(blobs, *(column.tolist() for column in rows.columns.values()), strict=True)
    ids = insert(layer.database, layer.name, [layer.geometry, *rows.columns], values)
    note_change(layer)
    return ids


def note_change(layer: StoredLayer) -> None:
    """Without a stored extent, a GIS works it out anew."""
    unknown = "min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL"
    statement = f"UPDATE gpkg_contents SET last_change = {NOW}, {unknown} WHERE lower(table_name) = ?"
    layer.database.execute(statement, [layer.name])
