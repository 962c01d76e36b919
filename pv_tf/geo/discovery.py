"""Files, folders, globs and URLs to a list of rasters."""

import glob
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from pv_tf.errors import require
from pv_tf.geo.sheets import is_url
from pv_tf.outputs import is_output_folder

RASTER_SUFFIXES = (".tif", ".tiff", ".jp2", ".vrt", ".png", ".jpg", ".jpeg", ".bmp", ".webp", ".img")


def files_below(folder: Path, suffixes: tuple[str, ...] = RASTER_SUFFIXES) -> Iterator[Path]:
    """In name order, without hidden files, archive leftovers and pv-tf's own output folders."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        visited.add(here.resolve())
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX"))
            and (here / name).resolve() not in visited
            and not is_output_folder(here / name)
        )
        yield from (here / name for name in sorted(names) if name.lower().endswith(suffixes) and name[0] != ".")


def find_rasters(inputs: Iterable[str | Path]) -> list[str]:
    """Each raster once, however often it is named."""
    found: dict[str, str] = {}
    is_result = cache(is_output_folder)
    for given in map(str, inputs):
        if is_url(given):
            found[given] = given
            continue
        path = Path(given).expanduser()
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        require(matches, f"{given} does not exist; check the path")
        if matches != [path]:  # what a pattern matches is sifted as a folder's files are
            matches = [
                match
                for match in matches
                if (match.is_dir() or match.suffix.lower() in RASTER_SUFFIXES)
                and not any(map(is_result, (match, *match.parents)))
            ]
        files = [file for match in matches for file in (files_below(match) if match.is_dir() else [match])]
        require(files, f"{given} holds no imagery ({', '.join(RASTER_SUFFIXES)}); check the path")
        for file in files:
            found.setdefault(str(file.resolve()), str(file.parent.resolve() / file.name))
    return list(found.values())
