"""map.json: all that the second pass must know, so that a map folder stands without its imagery and its model."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import pyproj
import shapely
from affine import Affine

from pv_tf.core.errors import PvTfError, one_line, require
from pv_tf.core.files import read_versioned, require_inside, write_json
from pv_tf.core.settings import option, settings_from
from pv_tf.geo.ground import Grid
from pv_tf.geo.sheets import Sheet
from pv_tf.register.energy import Yield
from pv_tf.register.inputs import RegisterOptions
from pv_tf.register.layout import BLOCKS_FOLDER, DESCRIPTION_FILE, MAP_FORMAT_VERSION, MASKS_FOLDER, mask_name
from pv_tf.register.plane import Plane
from pv_tf.register.store import BLOCK_UNIT, BlockStore
from pv_tf.register.whereabouts import Whereabouts

LARGEST_BLOCK, MOST_BLOCKS = 4096, 10_000_000
TILE_COUNTS = ("tiles", "blank_tiles", "failed_tiles")
GROUND_FACTS: dict[str, dict[str, type]] = {
    "aoi": {"name": str, "area_km2": float},
    "service": {"kind": str, "host": str, "layer": str, "zoom": int} | dict.fromkeys(TILE_COUNTS, int),
}


@dataclass(frozen=True, kw_only=True)
class Outlining:
    """How probabilities become arrays."""

    threshold: float = option(0.5, "A pixel is PV above this.", above=0, most=1)
    core_threshold: float | None = option(None, "An array needs a core above this.", least=0, most=1)
    core_area: float = option(1.0, "The least area of that core, in square metres.", least=0)
    usual_gsd: float = option(0.2, "What a pixel is taken to measure where the imagery does not say.", above=0)

    @property
    def faint_threshold(self) -> float:
        """What outlines a near miss, unless another is asked for."""
        return self.threshold / 2


@dataclass(frozen=True)
class MappedSheet:
    store: BlockStore
    name: str
    mask: str
    whereabouts: Whereabouts

    @property
    def sheet(self) -> Sheet:
        return self.store.sheet


@dataclass(frozen=True, kw_only=True)
class MapDescription:
    sheets: tuple[MappedSheet, ...]
    model_outlining: Outlining
    options: RegisterOptions  # of each side file only the name: the folder has its own copy
    energy: Yield | None
    value_ranges: dict[str, list[float]]
    facts: dict[str, Any]  # what summary.json says about the first pass

    @cached_property
    def plane(self) -> Plane:
        sheets, areas = [mapped.sheet for mapped in self.sheets], [mapped.store.ground for mapped in self.sheets]
        return Plane(sheets, self.model_outlining.usual_gsd, self.options.output_crs, areas)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each sheet's number, by its name."""
        return {mapped.name: number for number, mapped in enumerate(self.sheets)}

    @property
    def crs(self) -> str | None:
        return self.plane.crs

    @property
    def outlining(self) -> Outlining:
        """The model's own, unless the options say otherwise."""
        model, options = self.model_outlining, self.options
        core_threshold = model.core_threshold if options.core_threshold is None else options.core_threshold
        threshold = options.threshold or model.threshold
        return dataclasses.replace(model, threshold=threshold, core_threshold=core_threshold or None)

    def write(self, folder: Path) -> None:
        systems = list(dict.fromkeys(mapped.sheet.grid.crs for mapped in self.sheets))
        content = {
            "format_version": MAP_FORMAT_VERSION,
            "model_outlining": dataclasses.asdict(self.model_outlining),
            "options": dataclasses.asdict(self.options),
            "energy": dataclasses.asdict(self.energy) if self.energy else None,
            "value_ranges": self.value_ranges,
            "facts": self.facts,
            "systems": systems,
            "sheets": [sheet_entry(mapped, systems) for mapped in self.sheets],
        }
        write_json(folder / DESCRIPTION_FILE, content)


def sheet_entry(mapped: MappedSheet, systems: list[str | None]) -> dict[str, Any]:
    sheet = mapped.sheet
    return {
        "name": mapped.name,
        "stem": PurePosixPath(mapped.mask).stem,
        "size": [sheet.width, sheet.height],
        "transform": sheet.grid.transform[:6],
        "system": systems.index(sheet.grid.crs),
        "gsd": sheet.gsd,
        "bands": sheet.bands,
        "dtype": sheet.dtype,
        "blocks": mapped.store.folder.name,
        "block_size": mapped.store.block_size,
        "aoi": mapped.store.ground and shapely.to_wkb(mapped.store.ground, hex=True),
        "whereabouts": dataclasses.asdict(mapped.whereabouts),
    }


def recalled_sheet(**known: Any) -> Sheet:
    """A sheet that says where pixels lay. How to read its file is left blank, to be learnt from the file itself."""
    blank: dict[str, Any] = dict.fromkeys(field.name for field in dataclasses.fields(Sheet))
    return Sheet(**blank | known)


def read_description(folder: Path) -> MapDescription:
    """The file may be a stranger's, so its values are checked and its names held inside the folder."""
    path = folder / DESCRIPTION_FILE
    content = read_versioned(path, MAP_FORMAT_VERSION)
    try:
        for system in filter(None, content["systems"]):
            pyproj.CRS(system)
        sheets = tuple(sheet_from(entry, content["systems"], folder) for entry in content["sheets"])
        blocks = sum(each.sheet.width * each.sheet.height / math.prod(each.store.block_size) for each in sheets)
        require(0 < blocks <= MOST_BLOCKS, f"it has no sheet, or over {MOST_BLOCKS:,} blocks")
        description = MapDescription(
            sheets=sheets,
            model_outlining=settings_from(Outlining, content["model_outlining"]),
            options=settings_from(RegisterOptions, content["options"]),
            energy=checked_yield(content["energy"]),
            value_ranges=checked_ranges(content["value_ranges"]),
            facts=checked_facts(content["facts"]),
        )
    except (PvTfError, LookupError, TypeError, ValueError, AttributeError, pyproj.exceptions.CRSError) as error:
        raise PvTfError(f"{path} is damaged ({one_line(error)}); restore it, or repeat the `predict` command") from None
    require_inside(folder, [BLOCKS_FOLDER])
    return description


def sheet_from(entry: dict[str, Any], systems: list[str | None], folder: Path) -> MappedSheet:
    (width, height), (across, down) = map(int, entry["size"]), map(int, entry["block_size"])
    transform = Affine(*map(float, entry["transform"]))
    gsd = entry["gsd"] and (float(entry["gsd"][0]), float(entry["gsd"][1]))
    sound = min(width, height, *(gsd or ())) > 0 and math.isfinite(sum(transform) + sum(gsd or ()))
    sound = sound and not transform.is_degenerate and BLOCK_UNIT <= min(across, down) <= max(across, down)
    require(sound and max(across, down) <= LARGEST_BLOCK, f"{entry['name']} has an impossible size or place")
    plain = entry["blocks"].isalnum() and PurePosixPath(mask_name(entry["stem"])).parent.as_posix() == MASKS_FOLDER
    require(plain, f"{entry['name']} has files outside the folder")
    whereabouts = Whereabouts(**{key: str(value) for key, value in entry["whereabouts"].items()})
    sheet = recalled_sheet(
        path=whereabouts.path,
        width=width,
        height=height,
        grid=Grid(transform, systems[entry["system"]]),
        gsd=gsd,
        bands=tuple(map(int, entry["bands"])),
        dtype=str(entry["dtype"]),
    )
    ground = shapely.from_wkb(entry.get("aoi"), on_invalid="ignore")
    on_sheet = ground is not None and ground.area and shapely.box(-2, -2, width + 2, height + 2).covers(ground.envelope)
    require(on_sheet or not entry.get("aoi"), f"{entry['name']} has an area of interest beyond its edge")
    store = BlockStore(sheet, folder / BLOCKS_FOLDER / entry["blocks"], (across, down), ground)
    return MappedSheet(store, str(entry["name"]), mask_name(entry["stem"]), whereabouts)


def checked_yield(content: dict[str, Any] | None) -> Yield | None:
    if content is None:
        return None
    numbers: dict[str, Any] = {key: float(content[key]) for key in ("kwh_per_kwp", "azimuth", "system_losses")}
    require(all(0 <= number < 8784 for number in numbers.values()), "its yield is impossible")
    return Yield(**content | numbers)


def checked_ranges(content: dict[str, Any]) -> dict[str, list[float]]:
    require(all(-math.inf < low < high < math.inf for low, high in content.values()), "a range of values is empty")
    return content


def checked_facts(content: dict[str, Any]) -> dict[str, Any]:
    """They go into the summary, so only the known ones pass."""
    texts = [content["model"][key] for key in ("name", "architecture", "sha256")] + [content["runtime"] or ""]
    texts += [file[key] for file in [*content["failed"], *content.get("skipped", ())] for key in ("input", "reason")]
    require(all(isinstance(text, str) for text in texts), "a name is not text")
    facts = {key: value for key, value in content.items() if key in ("failed", "skipped", "model", "runtime")}
    for key, kinds in GROUND_FACTS.items():
        if key in content:
            facts[key] = {name: None if (value := content[key][name]) is None else kinds[name](value) for name in kinds}
    return facts
