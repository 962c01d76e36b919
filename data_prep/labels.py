"""What every label reader returns: images, each with labels that can be read a window at a time."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from rasterio.windows import Window

from pv_tf.core.errors import require
from pv_tf.core.files import value_hash
from pv_tf.geo.blocks import bounds_of
from pv_tf.geo.inventory import readable_sheets
from pv_tf.geo.layers import repair
from pv_tf.geo.sheets import ImageryOptions, Sheet

SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation"), "val"
)


class Labels(Protocol):
    @property
    def fingerprint(self) -> str: ...

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Where PV is, and where the ground was labelled at all."""


@dataclass(frozen=True)
class LabelledImage:
    sheet: Sheet
    labels: Labels
    split: str | None = None  # given by the source's own folders
    group: str | None = None  # images of one group show the same ground
    extent: Window | None = None  # the only part to use
    labelled_area: shapely.Geometry | None = None  # in pixels; tiles outside it are not even read


@dataclass(frozen=True)
class LabelSource:
    """Labels that take long to make are made only once the output folder is known to take them."""

    identity: str  # of all that the images and their labels depend on, besides the settings
    images: Callable[[], Sequence[LabelledImage]]

    @classmethod
    def of(cls, images: Sequence[LabelledImage]) -> "LabelSource":
        parts = [(image.sheet.name, image.sheet.fingerprint, image.labels.fingerprint, image.split) for image in images]
        return cls(value_hash(parts), lambda: images)


@dataclass
class PolygonLabels:
    """Polygons in pixel coordinates, burned by pixel centre."""

    shapes: Sequence[shapely.Geometry] | np.ndarray = ()
    labelled_area: shapely.Geometry | None = None
    index: shapely.STRtree = field(init=False)

    def __post_init__(self) -> None:
        self.index = shapely.STRtree(self.shapes)

    @property
    def fingerprint(self) -> str:
        return value_hash(shapely.to_wkb([*self.shapes, self.labelled_area], hex=True).tolist())

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        box = shapely.box(*bounds_of(window))
        mask = burn(self.index.geometries[self.index.query(box)], window)
        if self.labelled_area is None:
            return mask, np.ones_like(mask)
        return mask, burn([shapely.clip_by_rect(self.labelled_area, *box.bounds)], window)


def burn(shapes: Sequence[shapely.Geometry] | np.ndarray, window: Window) -> np.ndarray:
    mask = np.zeros((window.height, window.width), np.uint8)
    if present := [shape for shape in shapes if not shape.is_empty]:
        rasterize(present, out=mask, transform=Affine.translation(window.col_off, window.row_off))
    return mask.view(bool)


def polygons_from(rings: Sequence[np.ndarray]) -> np.ndarray:
    """Valid polygons from rings of (x, y). A ring of under three points encloses nothing."""
    return repair(np.array([shapely.Polygon(ring) for ring in rings if len(ring) >= 3], dtype=object))


def folders_between(root: Path, path: Path) -> tuple[str, ...]:
    """Empty if the file is not below `root`, or is `root` itself."""
    return path.parent.relative_to(root).parts if path.parent.is_relative_to(root) else ()


def split_named_in(path: Path, root: Path) -> str | None:
    """The split that a folder between `root` and the file is named after, such as `valid` or `train2017`."""
    names = folders_between(root, path)
    return next(
        (split for name in reversed(names) if (split := SPLIT_NAMES.get(re.sub(r"\d+$", "", name.lower())))), None
    )


def unlabelled_sheets(sources: Sequence[str], options: ImageryOptions) -> list[tuple[Sheet, str | None]]:
    """The imagery of sources whose labels lie elsewhere, each sheet with the split that its folder names."""
    found = {
        sheet.path: (sheet, split_named_in(Path(sheet.path), Path(source).resolve()))
        for source in sources
        for sheet in readable_sheets([source], options)
    }
    return list(found.values())


def copies_group(path: Path) -> str | None:
    """Roboflow names the augmented copies of one image alike, up to `.rf.`."""
    return path.name.partition(".rf.")[0] if ".rf." in path.name else None


def dataset_root(source: str) -> Path:
    return (Path(source).parent if Path(source).is_file() else Path(source)).resolve()


def check_stated_size(document: Path, sheet: Sheet, width: float | str | None, height: float | str | None) -> None:
    stated = (int(float(width or sheet.width)), int(float(height or sheet.height)))
    require(
        stated == (sheet.width, sheet.height),
        f"{document} labels {sheet.name} at {stated[0]} x {stated[1]} px but {sheet.path} is "
        f"{sheet.width} x {sheet.height}; export them at one size",
    )


def first_few(names: Sequence[object]) -> str:
    return ", ".join(map(str, names[:3])) + ", ..." * (len(names) > 3)
