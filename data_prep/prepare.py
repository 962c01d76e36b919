"""Turn labelled imagery into TFRecords.

Usage: pv-tf prepare SOURCE... --output=FOLDER

Examples:
  pv-tf prepare tiles/ --gsd=0.3 --output=records
  pv-tf prepare sheets/ --labels=work.gpkg:panels --labelled_area=work.gpkg:checked --output=records
  pv-tf prepare fields/ --no_pv --output=records
  pv-tf prepare sheets/ --register=plants.csv --register_crs=EPSG:2056 --flown=2024-06 --output=records
  pv-tf prepare map --output=records
"""

import logging
import sys
from collections.abc import Sequence
from dataclasses import fields

from data_prep.conversion import PREVIEW_FILE, require_usable_output, write_records
from data_prep.labels import LabelSource
from data_prep.protocols import PROTOCOLS, compare_counts, read_protocol, with_protocol_defaults
from data_prep.readers.detection import OPTIONS_OF, read_sources
from data_prep.readers.register import read_register
from data_prep.readers.reviewed_map import is_map, read_maps
from data_prep.settings import PrepareSettings
from pv_tf.core.cli import run_command
from pv_tf.core.errors import require
from pv_tf.geo.access import gdal_environment
from pv_tf.geo.plants import PlantOptions

REGISTER_OPTIONS = ("model", *(field.name for field in fields(PlantOptions) if field.name != "encoding"))
NOT_FOR_MAPS = ("labels", "register", "no_pv", "format", "protocol", "gsd", "crs", "bands", *OPTIONS_OF)
log = logging.getLogger("pv_tf")


def prepare(sources: Sequence[str], settings: PrepareSettings) -> None:
    shares = settings.split
    require(not shares or (len(shares) == 3 and sum(shares) > 0), "--split must be three shares, such as 70,15,15")
    refuse_unused_options(sources, settings)
    require_usable_output(settings)
    with gdal_environment():
        if settings.protocol:
            protocol, settings = PROTOCOLS[settings.protocol], with_protocol_defaults(settings)
            images = read_protocol(sources, settings)
            manifest = write_records(LabelSource.of(images), settings, protocol.pv_limits)
            compare_counts(protocol, len(images), manifest)
        elif any(map(is_map, sources)):
            images, settings = read_maps(sources, settings)
            manifest = write_records(LabelSource.of(images), settings)
        elif settings.register:
            manifest = write_records(read_register(sources, settings), settings)
        else:
            manifest = write_records(LabelSource.of(read_sources(sources, settings)), settings)
    for split, count in manifest.counts.items():
        log.info(f"{split}: {count} tiles of {manifest.tile_size} px, {manifest.pv_share[split]:.2%} PV")
    if manifest.gsd_range is None:
        log.info(
            "The pixel size is unknown, so a model trained on these cannot resample imagery to it; --gsd gives it."
        )
    log.info(f"Check the labels in {settings.output / PREVIEW_FILE}.")


def refuse_unused_options(sources: Sequence[str], settings: PrepareSettings) -> None:
    """Those that only one format of labels takes are checked once the format is known."""

    def refuse(names: Sequence[str], reason: str) -> None:
        for name in names:
            require(getattr(settings, name) == getattr(PrepareSettings, name), f"--{name} {reason}; leave it out")

    if not settings.register:
        refuse(REGISTER_OPTIONS, "is only for --register")
    if settings.register or settings.no_pv:
        refuse(("format", "protocol"), "does not go with --register or --no_pv")
    if any(map(is_map, sources)):
        refuse(NOT_FOR_MAPS, "is not for a map, whose labels are its decisions and whose sheets are read as mapped")
    else:
        refuse(("imagery",), "is only for a map folder")
    if settings.register or settings.no_pv:
        chosen, other = ("register", "no_pv") if settings.register else ("no_pv", "register")
        for name in (other, "labels", *OPTIONS_OF):
            is_allowed = not getattr(settings, name) or (chosen, name) == ("no_pv", "labelled_area")
            require(is_allowed, f"--{chosen} takes the place of --{name}; give only one")


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(__doc__, PrepareSettings, prepare, argv, inputs="SOURCE")


if __name__ == "__main__":
    sys.exit(main())
