"""The folder's own copies of its zones, buildings and weather, and the options of a rebuild."""

import dataclasses
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pv_tf.core.errors import require
from pv_tf.core.files import require_inside, whole_file
from pv_tf.core.outputs import OutputFolder
from pv_tf.core.settings import option
from pv_tf.register.description import MapDescription
from pv_tf.register.geopackage import read_table
from pv_tf.register.inputs import NamedShapes, RegisterInputs, RegisterOptions, load_register_inputs
from pv_tf.register.layout import SIDE_FILES_FOLDER
from pv_tf.register.output_crs import carried
from pv_tf.register.tables import Table, write_geopackage

LAYERS = {"zones": "zone_field", "buildings": "building_field"}
WEATHER_FOLDER = f"{SIDE_FILES_FOLDER}/weather"
NONE, REMOVABLE = "none", (*LAYERS, "weather", "output_crs")
# The options of the second pass, each with None for "as it was".
RebuildSettings: Any = dataclasses.make_dataclass(
    "RebuildSettings",
    [
        *(
            (field.name, field.type, dataclasses.field(default=None, metadata=field.metadata))
            for field in dataclasses.fields(RegisterOptions)
        ),
        ("imagery", str, option(None, "Where the sheets are now, for the pictures: a file, folder, glob or URL.")),
    ],
    frozen=True,
    kw_only=True,
)


def copy_name(layer: str) -> str:
    return f"{SIDE_FILES_FOLDER}/{layer}.gpkg"


def as_recorded(options: RegisterOptions) -> RegisterOptions:
    """Only the names of side files are recorded, not where they lay."""
    paths = {name: getattr(options, name) for name in (*LAYERS, "weather")}
    names: dict[str, Any] = {name: type(path)(Path(path).name) for name, path in paths.items() if path}
    return dataclasses.replace(options, **names)


def keep_copies(inputs: RegisterInputs, given: RegisterOptions, output: OutputFolder) -> None:
    """Copy the side files that were given, and drop those that are no longer used.

    A layer's copy has its outlines and names alone. The folder is handed on, and a cadastre's other fields are private.
    """
    for name in LAYERS:
        if (layer := getattr(inputs, name)) is None:
            output.discard(copy_name(name))
        elif getattr(given, name):
            output.claim(copy_name(name))
            table = Table(layer.shapes, {"name": layer.names})
            write_geopackage(output.path / copy_name(name), {name: (table, "Unknown")}, inputs.crs, {})
    kept = f"{WEATHER_FOLDER}/{inputs.options.weather.name}" if inputs.options.weather else None
    if given.weather and kept:
        output.claim(kept)
        with whole_file(output.path / kept) as partial:
            shutil.copyfile(given.weather, partial)
    output.discard(*(name for name in output.owned if name.startswith(WEATHER_FOLDER) and name != kept))


def inputs_for_rebuild(
    folder: Path, description: MapDescription, changes: Mapping[str, Any]
) -> tuple[RegisterInputs, RegisterOptions]:
    """What the folder had, with the changes; and the options with only those side files that must be read anew."""
    before, changes = description.options, dict(changes)
    for name, field in LAYERS.items():
        if name in changes:
            changes.setdefault("encoding", None)  # which was that of another file
        else:
            same = changes.get(field) in (None, getattr(before, field))
            require(same, f"{folder} has kept only the names of its {name}; give --{name} along with --{field}")
    removed: dict[str, Any] = {name: None for name in REMOVABLE if str(changes.get(name)) == NONE}
    removed |= {field: None for name, field in LAYERS.items() if name in removed}
    options = dataclasses.replace(before, **changes | removed)

    unchanged: dict[str, Any] = {name: None for name in (*LAYERS, "weather") if name not in changes}
    given = dataclasses.replace(options, **unchanged)
    keeps_weather = "weather" in unchanged and options.weather is not None
    same_yield = keeps_weather and (options.tilt, options.azimuth) == (before.tilt, before.azimuth)
    to_read = given
    if options.weather and keeps_weather and not same_yield:
        weather = copy_of(folder, "weather", f"{WEATHER_FOLDER}/{options.weather.name}")
        to_read = dataclasses.replace(given, weather=weather)
    inputs = load_register_inputs(to_read, description.plane.sheets)

    kept: dict[str, Any] = {"energy": description.energy} if same_yield else {}
    for name in LAYERS:
        if name in unchanged and getattr(options, name):
            table, crs = read_table(copy_of(folder, name, copy_name(name)), name)
            require("name" in table.columns, f"{folder / copy_name(name)} has lost its names; give --{name} again")
            footprints = np.array([sheet.footprint(inputs.crs) for sheet in description.plane.sheets])
            kept[name] = NamedShapes(carried(table.shapes, crs, inputs.crs, footprints), table.columns["name"])
    return dataclasses.replace(inputs, options=options, **kept), given


def copy_of(folder: Path, flag: str, name: str) -> Path:
    require_inside(folder, [name])
    remedy = f"give --{flag} again, or --{flag}={NONE}"
    require((folder / name).is_file(), f"{folder} has no copy of its {flag} (0.2.0 kept none); {remedy}")
    return folder / name
