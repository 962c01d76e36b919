"""Turn labelled imagery into TFRecords.

Usage: pv-tf prepare SOURCE... --output=FOLDER

Examples:
  pv-tf prepare tiles/ --gsd=0.3 --output=records
  pv-tf prepare sheets/ --labels=work.gpkg:panels --labelled_area=work.gpkg:checked --output=records
"""

import logging
import sys
from collections.abc import Sequence

from data_prep.readers.detection import read_sources
from data_prep.settings import PrepareSettings
from pv_tf.cli import run_command
from pv_tf.geo.sheets import gdal_environment
from pv_tf.libraries import start_tensorflow

log = logging.getLogger("pv_tf")


def prepare(sources: Sequence[str], settings: PrepareSettings) -> None:
    with gdal_environment():
        images = read_sources(sources, settings)
        start_tensorflow()
        from data_prep.conversion import write_records

        manifest = write_records(images, settings)
    for split, count in manifest.counts.items():
        log.info(f"{split}: {count} tiles of {manifest.tile_size} px, {manifest.pv_share[split]:.2%} PV")
    log.info(f"Check the labels in {settings.output / 'preview.png'}.")


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(__doc__, PrepareSettings, prepare, argv, inputs="SOURCE")


if __name__ == "__main__":
    sys.exit(main())
