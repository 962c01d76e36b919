"""Picking the reader for a source."""

from collections.abc import Sequence
from pathlib import Path

from data_prep.labels import LabelledImage
from data_prep.readers.arcgis import check_export_mode, class_folders, read_arcgis
from data_prep.readers.bdappv import provider_folders, read_bdappv
from data_prep.readers.coco import find_coco_files, read_coco
from data_prep.readers.empty_land import read_empty_land
from data_prep.readers.gis import read_gis
from data_prep.readers.labelme import labelme_files, read_labelme
from data_prep.readers.masks import is_mask, read_masks
from data_prep.readers.voc import read_voc, voc_folders
from data_prep.readers.yolo import has_yolo_labels, read_yolo
from data_prep.settings import PrepareSettings
from pv_tf.core.errors import require
from pv_tf.geo.containers import LAYER_SUFFIXES, split_layer_name
from pv_tf.geo.discovery import RASTER_SUFFIXES, files_below

READERS = {
    "masks": read_masks,
    "coco": read_coco,
    "yolo": read_yolo,
    "labelme": read_labelme,
    "voc": read_voc,
    "arcgis": read_arcgis,
    "bdappv": read_bdappv,
}
OPTIONS_OF = {
    "labelled_area": ("gis",),
    "class_field": ("gis",),
    "classes": ("gis", "coco", "yolo", "labelme", "arcgis"),
    "label_values": ("masks", "voc", "bdappv"),
}


def detect_format(source: str, labels: str | None) -> str:
    if labels and is_layer(labels):
        return "gis"
    if not labels and provider_folders(Path(source)):
        return "bdappv"
    if not labels and voc_folders(source):
        return "voc"
    if find_coco_files(Path(labels or source)):
        return "coco"
    check_export_mode(source)
    if has_yolo_labels(source, labels):
        return "yolo"
    if not labels and class_folders(source):
        return "arcgis"
    folder = Path(labels or source).resolve()
    has_masks = any(labels or is_mask(path, folder) for path in files_below(folder))
    return "labelme" if not has_masks and any(labelme_files(folder)) else "masks"


def is_layer(labels: str) -> bool:
    """Any file that is neither a mask nor COCO is given to the reader of layers, which names what it cannot read."""
    path, layer = split_layer_name(labels)
    require(path.exists(), f"{path} does not exist; check --labels")
    suffix = path.suffix.lower()
    if suffix == ".json":
        content = path.read_bytes()
        return b'"FeatureCollection"' in content or b'"esriGeometryPolygon"' in content
    return bool(layer) or suffix in LAYER_SUFFIXES or (path.is_file() and suffix not in RASTER_SUFFIXES)


def read_sources(sources: Sequence[str], settings: PrepareSettings) -> list[LabelledImage]:
    if settings.no_pv:
        return (read_empty_land if settings.labelled_area in (None, "all") else read_gis)(sources, settings)
    formats = [
        detect_format(source, settings.labels) if settings.format == "auto" else settings.format for source in sources
    ]
    for name, takers in OPTIONS_OF.items():
        applies = not getattr(settings, name) or set(takers) & set(formats)
        require(applies, f"--{name} is for {', '.join(takers)} labels, and these are {formats[0]}; leave it out")
    if "gis" in formats:
        return read_gis(sources, settings)
    images = {}
    for source, kind in zip(sources, formats, strict=True):
        for image in READERS[kind](source, settings):
            require(image.sheet.path not in images, f"{image.sheet.path} is labelled twice; keep one set of labels")
            images[image.sheet.path] = image
    require(images, f"{', '.join(sources)} holds no images; check the path")
    return list(images.values())
