"""Comparing two maps, and matching one with a register of plants."""

from pathlib import Path
from typing import Any, Literal

from pv_tf.core.libraries import import_gdal
from pv_tf.core.settings import settings_from


def compare_maps(
    earlier: str | Path,
    later: str | Path,
    output: str | Path,
    *,
    max_shift: float = 3.0,
    faint: float = 0.05,
    zones: str | Path | None = None,
    zone_field: str | None = None,
    encoding: str | None = None,
    earlier_imagery: str | Path | None = None,
    later_imagery: str | Path | None = None,
    csv: Literal["standard", "excel", "semicolon"] = "standard",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Find what changed between two maps, as `pv-tf compare` does. Returns what summary.json holds.

    Args:
        earlier: The map folder of the earlier flight.
        later: The map folder of the later flight. The result is in its CRS.
        output: The folder to write.
        max_shift: How far a roof may lie from itself in the other flight, in metres.
        faint: A change is unsure if the other map's mean probability there reaches this.
        zones: A polygon layer (FILE or FILE:LAYER) to sum by. Else the later map's zones, or the earlier's.
        zone_field: The field that names a zone. Else `name`, `zone`, `id` or the only text field.
        encoding: The encoding, such as "cp1252", of a Shapefile that does not state one. Else UTF-8.
        earlier_imagery: Where the earlier sheets are now: a file, folder, glob or URL.
        later_imagery: Where the later sheets are now.
        csv: "excel" keeps codes such as 01001 as text there; "semicolon" also writes ; and decimal commas.
        overwrite: Replace the result of other maps in the output folder.
    """
    options = {name: value for name, value in locals().items() if name not in ("earlier", "later")}
    import_gdal()
    from pv_tf.analysis.changes.job import CompareSettings, compare

    return compare(Path(earlier).expanduser(), Path(later).expanduser(), settings_from(CompareSettings, options))


def match_register(
    folder: str | Path,
    register: str | Path,
    output: str | Path,
    *,
    flown: str | None = None,
    x_field: str | None = None,
    y_field: str | None = None,
    register_crs: str | None = None,
    kwp_field: str | None = None,
    kwp_unit: str | None = None,
    date_field: str | None = None,
    date_format: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    where: str | None = None,
    encoding: str | None = None,
    max_distance: float = 12.0,
    size_tolerance: float = 1.5,
    zones: str | Path | None = None,
    zone_field: str | None = None,
    imagery: str | Path | None = None,
    csv: Literal["standard", "excel", "semicolon"] = "standard",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Match a map with a register of plants, as `pv-tf match` does. Returns what summary.json holds.

    Args:
        folder: A map folder.
        register: A CSV file, or a layer (FILE or FILE:LAYER) of points.
        output: The folder to write.
        flown: When the imagery was taken: "2024-06-30", "2024-06" or "2024". Later plants are set apart.
        x_field: The register's column of eastings or longitudes. Else found by its name.
        y_field: The register's column of northings or latitudes. Else found by its name.
        register_crs: The CRS of the register's coordinates. Degrees are otherwise WGS 84.
        kwp_field: The register's column of peak power, or "none". Else found by its name.
        kwp_unit: "W", "kW" or "MW". Else the unit in that column's name, else kW.
        date_field: The register's column of starting dates, or "none". Else found by its name.
        date_format: Such as "dd/mm/yyyy" or "%m/%d/%Y", where the dates themselves leave it open.
        decimal: The decimal mark, where the numbers leave it open.
        where: The rows of the register to use, such as "type = 'solar' AND kwp >= 30".
        encoding: The encoding, such as "cp1252", of a CSV file or a Shapefile that does not state one. Else UTF-8.
        max_distance: Metres from a row to its modules, beyond the width that its power implies.
        size_tolerance: Sizes differ if one is over this many times the other.
        zones: A polygon layer (FILE or FILE:LAYER) to sum by. Else the map's own zones.
        zone_field: The field that names a zone. Else `name`, `zone`, `id` or the only text field.
        imagery: Where the sheets are now, for the pictures: a file, folder, glob or URL.
        csv: "excel" keeps codes such as 01001 as text there; "semicolon" also writes ; and decimal commas.
        overwrite: Replace the result of another map or register in the output folder.
    """
    options = {name: value for name, value in locals().items() if name not in ("folder", "register")}
    import_gdal()
    from pv_tf.analysis.matches.job import MatchSettings, match

    return match(Path(folder).expanduser(), str(register), settings_from(MatchSettings, options))
