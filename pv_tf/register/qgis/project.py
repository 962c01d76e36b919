"""The QGIS project of a map folder: which layers it has, and when it is written."""

from collections.abc import Mapping, Sequence

import shapely

from pv_tf.core.files import value_hash, write_text
from pv_tf.core.outputs import REVIEW_FILE, OutputFolder
from pv_tf.register.detection import Findings
from pv_tf.register.folder import MapFolder
from pv_tf.register.layout import GEOPACKAGE_FILE, MOSAICS_FOLDER, PROJECT_FILE
from pv_tf.register.qgis.map_styles import REVIEW_STYLES
from pv_tf.register.qgis.mosaics import mosaics_of
from pv_tf.register.qgis.project_file import ProjectLayer, project_text
from pv_tf.register.qgis.review_layers import create_if_missing, editable_layers
from pv_tf.register.qgis.styles import Style
from pv_tf.register.review_file import AUDIT, DECISIONS

TITLES = {
    DECISIONS: "Decisions",
    AUDIT: "Audit squares",
    "panels": "Arrays",
    "installations": "Installations",
    "zones": "Zones",
    "coverage": "Coverage",
}
SAVED_BY_QGIS = b"<!DOCTYPE qgis"  # which ours lacks; the date of saving is left out where projects are anonymised


class Project:
    """For a map with a CRS. Making one only works it out; `write` touches the folder."""

    def __init__(self, folder: MapFolder, findings: Sequence[Findings], styles: Mapping[str, Style]) -> None:
        """`styles` are those of the layers of panels.gpkg."""
        self.folder, self.crs, self.styles = folder, str(folder.description.crs), styles
        self.review_layers = editable_layers(folder.review.path, self.crs)
        with_nodata = {number for number, found in enumerate(findings) if any(block.nodata for block in found.blocks)}
        self.mosaics = mosaics_of(folder, with_nodata)

    def write(self, output: OutputFolder) -> None:
        create_if_missing(self.folder.review.path, self.crs)
        layers = [*self._vector_layers(), *self._write_mosaics(output)]
        contents = value_hash([(layer.source, layer.crs) for layer in layers])
        if self._is_the_users(output, contents):
            return
        output.claim(PROJECT_FILE)
        bounds = shapely.total_bounds(self.folder.description.plane.footprints.geometries).tolist()
        write_text(output.path / PROJECT_FILE, project_text(layers, self.crs, bounds))
        output.save(project=contents)

    def _is_the_users(self, output: OutputFolder, contents: str) -> bool:
        """A project that was saved over stays in place while it still has the map's layers, in their CRS."""
        path = output.path / PROJECT_FILE
        if not path.exists():
            return False
        if PROJECT_FILE not in output.owned:
            return True
        return output.state.get("project") == contents and SAVED_BY_QGIS in path.read_bytes()

    def _vector_layers(self) -> list[ProjectLayer]:
        layers = []
        for name, title in TITLES.items():
            if name in self.review_layers:
                source, crs = f"{REVIEW_FILE}|layername={name}", self.review_layers[name]
                layers.append(ProjectLayer(title, source, crs, REVIEW_STYLES[name], editable=True))
            elif name in self.styles:
                source = f"{GEOPACKAGE_FILE}|layername={name}"
                layers.append(ProjectLayer(title, source, self.crs, self.styles[name], shown=name != "installations"))
        return layers

    def _write_mosaics(self, output: OutputFolder) -> list[ProjectLayer]:
        """A mosaic whose sheets are out of reach today stays as it was."""
        names = {mosaic.name for mosaic in self.mosaics}
        output.discard(*(name for name in output.owned - names if name.startswith(f"{MOSAICS_FOLDER}/")))
        layers = []
        for count, mosaic in enumerate(self.mosaics, 1):
            if mosaic.text:
                output.claim(mosaic.name)
                write_text(output.path / mosaic.name, mosaic.text)
            if mosaic.name in output.owned and (output.path / mosaic.name).exists():
                title = "Imagery" if count == 1 else f"Imagery {count}"
                layers.append(ProjectLayer(title, mosaic.name, mosaic.crs, farthest_scale=mosaic.farthest_scale))
        return layers
