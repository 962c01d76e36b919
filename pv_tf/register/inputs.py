"""The second pass's options, and the files that they name. They are read first, so a mistake costs no time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from pv_tf.core.errors import require
from pv_tf.core.settings import option
from pv_tf.geo.layers import read_layer
from pv_tf.geo.sheets import Sheet
from pv_tf.geo.text import EncodingOption
from pv_tf.register.energy import Yield, annual_yield
from pv_tf.register.output_crs import map_crs
from pv_tf.register.spreadsheets import CsvOption


@dataclass(frozen=True, kw_only=True)
class RegisterOptions(CsvOption, EncodingOption):
    threshold: float | None = option(
        None, "The probability above which a pixel is PV. Else the model's.", least=0.01, most=0.99
    )
    core_threshold: float | None = option(
        None, "Keep only arrays with a core above this probability; 0 keeps all. Else the model's.", least=0, most=0.99
    )
    min_area: float = option(1.5, "Drop arrays under this many square metres.", least=0)
    kwp_per_m2: float = option(0.154, "Peak power per square metre of module.", above=0, most=1)
    kwp_range: tuple[float, ...] = option((0.137, 0.19), "LOW,HIGH kWp per m², for the range.", above=0, most=1)
    tilt: float = option(30.0, "Degrees from level. Module area is ground area over its cosine.", least=0, most=80)
    azimuth: float | None = option(
        None, "For the yield: degrees from north. Else facing the equator.", least=0, most=360
    )
    weather: Path | None = option(None, "An EPW, TMY3, PVGIS or NSRDB file, for kwh_per_year.")
    zones: str | None = option(None, "A polygon layer (FILE or FILE:LAYER) to sum by, into zones.csv.")
    zone_field: str | None = option(None, "The field that names a zone. Else `name`, `zone`, `id` or the only text.")
    buildings: str | None = option(None, "A layer of building outlines, for building_id and installations.")
    building_field: str | None = option(
        None, "The field that names a building. Else `building_id`, `id` or the only text."
    )
    output_crs: str | None = option(
        None, "The CRS of the layers, such as EPSG:25832. Else that of the imagery, or WGS 84 if it has several."
    )

    def kwp_limits(self) -> tuple[float, float]:
        """The range, widened to hold `kwp_per_m2`."""
        return min(*self.kwp_range, self.kwp_per_m2), max(*self.kwp_range, self.kwp_per_m2)

    def kwp_per_ground_m2(self) -> dict[str, float]:
        low, high = self.kwp_limits()
        densities = {"kwp": self.kwp_per_m2, "kwp_low": low, "kwp_high": high}
        return {name: density / math.cos(math.radians(self.tilt)) for name, density in densities.items()}


@dataclass(frozen=True)
class NamedShapes:
    shapes: np.ndarray
    names: np.ndarray


@dataclass(frozen=True)
class RegisterInputs:
    options: RegisterOptions
    crs: str | None
    energy: Yield | None
    zones: NamedShapes | None
    buildings: NamedShapes | None


def load_register_inputs(options: RegisterOptions, sheets: Sequence[Sheet]) -> RegisterInputs:
    require(len(options.kwp_range) == 2, "--kwp_range must be LOW,HIGH")
    crs = map_crs(sheets, options.output_crs)
    zones = buildings = None
    if options.zones or options.buildings:
        require(crs, f"{sheets[0].name} has no CRS, so --zones and --buildings cannot be placed on it; leave them out")
        footprints = np.array([sheet.footprint(crs) for sheet in sheets])
    if options.zones:
        layer = read_layer(options.zones, encoding=options.encoding, skip_strays=True)
        require(len(layer.shapes), f"{options.zones} holds no polygons; check --zones")
        names = layer.names(options.zone_field, ("name", "zone", "id"), "--zone_field")
        zones = NamedShapes(layer.shapes_in(crs, near=footprints), names)
    if options.buildings:
        layer = read_layer(options.buildings, (footprints, crs), options.encoding, skip_strays=True)
        names = layer.names(options.building_field, ("building_id", "id"), "--building_field", distinct=True)
        buildings = NamedShapes(layer.shapes_in(crs), names)
        overlap = shapely.STRtree(buildings.shapes).query(footprints).size
        require(overlap, f"nothing in {options.buildings} overlaps the imagery; check its CRS")
    energy = annual_yield(options.weather, options.tilt, options.azimuth) if options.weather else None
    return RegisterInputs(options, crs, energy, zones, buildings)
