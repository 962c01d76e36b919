"""The layers of review.gpkg that the project offers for editing."""

import shutil
import tempfile
from pathlib import Path

from pv_tf.core.files import whole_file
from pv_tf.register.geopackage import StoredLayer, layer_names, opened
from pv_tf.register.geopackage_edits import editing, layer_to_edit
from pv_tf.register.qgis.map_styles import REVIEW_STYLES
from pv_tf.register.qgis.styles import store_styles
from pv_tf.register.review_file import LAYERS


def editable_layers(path: Path, crs: str) -> dict[str, str | None]:
    """Each with its CRS. A file that is there is the user's, and is only read."""
    if not path.exists():
        return dict.fromkeys(REVIEW_STYLES, crs)
    with opened(path) as database:
        present = set(map(str.lower, layer_names(database)))
        return {name: StoredLayer(database, name).crs for name in REVIEW_STYLES if name in present}


def create_if_missing(path: Path, crs: str) -> None:
    """Built elsewhere, since SQLite needs locks that shares may lack."""
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / path.name
        with editing(draft) as database:
            for name in REVIEW_STYLES:
                layer_to_edit(database, name, *LAYERS[name], crs)
            store_styles(database, REVIEW_STYLES)
        if not path.exists():
            with whole_file(path) as partial:
                shutil.copyfile(draft, partial)
