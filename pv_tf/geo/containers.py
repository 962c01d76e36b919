"""Finding the layer that `FILE` or `FILE:LAYER` means, in a file, a folder or a zip."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pv_tf.core.errors import PvTfError, require

LAYER_SUFFIXES = (".gpkg", ".geojson", ".shp", ".fgb", ".kml", ".kmz", ".gml", ".gdb", ".tab", ".mif", ".sqlite")
UNREAD_FORMATS = {
    ".parquet": "GeoParquet",
    ".geoparquet": "GeoParquet",
    ".feather": "GeoArrow",
    ".arrow": "GeoArrow",
    ".dwg": "an AutoCAD drawing",
    ".mdb": "a personal geodatabase",
    ".qgz": "a QGIS project",
    ".qgs": "a QGIS project",
    ".lyrx": "an ArcGIS layer file",
    ".7z": "a 7-Zip archive",
    ".rar": "a RAR archive",
}
# A .dbf names its code page in one byte. These name none, or "that of the computer that wrote it".
CODE_PAGE_BYTE, VAGUE_CODE_PAGES = 29, (b"", b"\x00", b"\x57")
LINKED_CRS = re.compile(rb'"crs"\s*:\s*\{[^}]*"(?:href|url)"\s*:\s*"http')
File = Path | zipfile.Path


@dataclass(frozen=True)
class LayerAddress:
    dataset: str  # as GDAL opens it
    layer: str
    states_encoding: bool


def split_layer_name(source: str | Path) -> tuple[Path, str | None]:
    """`file.gpkg:layer` to its two parts."""
    file, _, layer = str(source).rpartition(":")
    if file and not Path(source).exists() and Path(file).expanduser().exists():
        return Path(file).expanduser(), layer
    return Path(source).expanduser(), None


def find_layer(source: str | Path) -> LayerAddress:
    import pyogrio

    path, name = split_layer_name(source)
    require(path.exists(), f"{path} does not exist; check the path")
    if unread := UNREAD_FORMATS.get(path.suffix.lower()):
        raise PvTfError(f"{path} is {unread}, which pv-tf does not read; export its layer as a GeoPackage")
    layers = []
    for file in datasets_in(path):
        require(not is_cut_shapefile(file), f"{file} is shorter than its header says; copy or export it again")
        remedy = 'write it as "crs": {"type": "name", "properties": {"name": "EPSG:25832"}}, with its own code'
        require(not links_to_crs(file), f"{file} gives its CRS as a link to the web, which is not followed; {remedy}")
        layers += [(file, layer, geometry_type) for layer, geometry_type in pyogrio.list_layers(gdal_name(file))]
    # Tables of styles and the like do not count, unless there is nothing else.
    drawn = [(file, layer) for file, layer, geometry_type in layers if geometry_type or layer == name]
    choices = drawn or [(file, layer) for file, layer, _ in layers]
    chosen = [(file, layer) for file, layer in choices if name in (None, layer)]
    listing = ", ".join(layer for _, layer in choices) or "none"
    require(len(chosen) < 2 or not name, f"{path} has several layers called {name}; unpack it, and give one file")
    require(len(chosen) == 1, f"{path} has the layers {listing}; write {path.name}:LAYER")
    file, layer = chosen[0]
    return LayerAddress(gdal_name(file), layer, states_encoding(file))


def datasets_in(path: Path) -> list[File]:
    if path.suffix.lower() == ".zip" and path.is_file():
        require(zipfile.is_zipfile(path), f"{path} is not a whole zip file; copy or download it again")
        found: list[File] = list(datasets_below(zipfile.Path(path)))
        require(found, f"{path} holds no {', '.join(LAYER_SUFFIXES)} file; unpack it, and export a GeoPackage")
        return found
    if path.is_dir() and not is_dataset(path):
        return [file for file in sorted(path.iterdir()) if is_dataset(file)] or [path]
    return [path]


def datasets_below(folder: zipfile.Path) -> Iterator[zipfile.Path]:
    for entry in folder.iterdir():
        if is_dataset(entry):
            yield entry
        elif entry.is_dir():
            yield from datasets_below(entry)


def is_dataset(file: File) -> bool:
    """macOS packs a hidden twin of each file."""
    return file.name.lower().endswith(LAYER_SUFFIXES) and not file.name.startswith(".")


def gdal_name(file: File) -> str:
    """pyogrio takes ! and ; for parts of a URL, but leaves the names of GDAL's own file systems alone."""
    if isinstance(file, zipfile.Path):
        return f"/vsizip/{{{file.root.filename}}}/{file.at.rstrip('/')}"
    return f"/vsisubfile/0,{file.absolute()}" if {"!", ";"} & set(str(file)) else str(file)


def is_cut_shapefile(file: File) -> bool:
    """GDAL would give the features beyond the cut as having no geometry. A zip has checks of its own."""
    if not isinstance(file, Path) or file.suffix.lower() != ".shp" or not file.is_file():
        return False
    with file.open("rb") as stream:
        return 2 * int.from_bytes(stream.read(28)[24:], "big") > file.stat().st_size


def links_to_crs(file: File) -> bool:
    """Early GeoJSON may. GDAL would fetch the link, and take the file for degrees if that failed."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(64)
        return start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and bool(LINKED_CRS.search(start + stream.read()))


def states_encoding(file: File) -> bool:
    stem, _, suffix = file.name.lower().rpartition(".")
    if suffix not in ("shp", "dbf"):
        return True
    sidecars = {entry.name.lower(): entry for entry in file.parent.iterdir()}  # type: ignore[attr-defined]
    if f"{stem}.cpg" in sidecars or f"{stem}.dbf" not in sidecars:
        return True
    with sidecars[f"{stem}.dbf"].open("rb") as stream:
        return stream.read(CODE_PAGE_BYTE + 1)[CODE_PAGE_BYTE:] not in VAGUE_CODE_PAGES
