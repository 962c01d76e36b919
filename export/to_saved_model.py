"""Write a model for TF Serving, with warm-up requests, configuration and a compose file.

Usage: pv-tf export saved_model --output=FOLDER [--model=FOLDER] [--version=N]

Example:
  pv-tf export saved_model --output=serving && docker compose -f serving/compose.yaml up
"""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from export.checking import check_agreement, drawn_windows
from export.graphs import ExportOptions
from export.serving_files import WARMUP_FILE, as_png, configuration_files, warmup_requests
from pv_tf.core.cli import run_command
from pv_tf.core.errors import require
from pv_tf.core.files import write_bytes, write_text
from pv_tf.core.libraries import held_back_stderr, start_tensorflow
from pv_tf.core.outputs import OutputFolder
from pv_tf.core.settings import option
from pv_tf.inference.bundle import KERAS_FILE, Bundle, open_bundle
from pv_tf.inference.segmenter import Segmenter

WORK_FOLDER = ".building"
log = logging.getLogger("pv_tf")


@dataclass(frozen=True, kw_only=True)
class SavedModelSettings(ExportOptions):
    version: int = option(1, "The version to add to the folder. The server takes the highest.", least=1)


def export_saved_model(settings: SavedModelSettings) -> None:
    """A folder gathers versions, so --overwrite replaces only the one that is named."""
    bundle, version = open_bundle(settings.model), str(settings.version)
    bundle.file(KERAS_FILE)
    configuration, content = configuration_files(), [bundle.identity, bundle.card.threshold]
    with OutputFolder(settings.output, "export saved_model", {}, overwrite=False) as output:
        if (output.path / version).exists() and version in output.state and not settings.overwrite:
            if output.state[version] != content:
                raise output.different_job(f"the model of version {version}")
            log.info(f"{output.path / version} is already complete.")
            return
        output.discard(WORK_FOLDER)
        output.claim(WORK_FOLDER, version, *configuration)
        try:
            build_version(bundle, output.path / WORK_FOLDER)
            output.discard(version)
            output.claim(version)
            for name, text in configuration.items():
                write_text(output.path / name, text)
            output.save(**{version: content})
            (output.path / WORK_FOLDER).replace(output.path / version)
        finally:
            output.discard(WORK_FOLDER)
    log.info(
        f"Wrote {settings.output / version}. Serve it with: docker compose -f {settings.output / 'compose.yaml'} up"
    )


def build_version(bundle: Bundle, folder: Path) -> None:
    start_tensorflow()
    import tensorflow as tf

    from export.signatures import write_saved_model
    from pv_tf.inference.runtimes.keras_runtime import KerasRuntime

    card, windows = bundle.card, drawn_windows(bundle.card)
    source = Segmenter(card, KerasRuntime(write_saved_model(bundle, folder)))
    write_bytes(folder / WARMUP_FILE, warmup_requests(card, windows[0]))
    card.write(folder / "assets.extra")

    loaded = tf.saved_model.load(str(folder))
    exported = loaded.signatures["serving_default"](image=windows)["probability"].numpy()
    check_agreement("SavedModel", exported, source.predict(windows), card)
    if "encoded" in loaded.signatures:
        # Shorter than a window and wider, so that it is mirrored and blended.
        image = np.hstack([windows[0], windows[1]])[7:, 9:]
        with held_back_stderr():  # without AVX-512, oneDNN logs a harmless fallback as an error
            png = loaded.signatures["encoded"](image_bytes=as_png(image))["mask_bytes"].numpy()[0]
        mask, expected = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE) > 0, source.predict(image)
        wrong = (mask != (expected > card.threshold)) & (np.abs(expected - card.threshold) > 1e-3)
        require(not wrong.any(), f"the `encoded` signature gets {wrong.sum()} pixels wrong; the export was not kept")


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(__doc__, SavedModelSettings, export_saved_model, argv)


if __name__ == "__main__":
    sys.exit(main())
