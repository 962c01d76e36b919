"""A map folder as an object."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from rasterio.windows import Window

from pv_tf.core.errors import PvTfError, require
from pv_tf.core.files import read_versioned, require_inside
from pv_tf.geo.access import gdal_environment
from pv_tf.geo.ground import Grid
from pv_tf.geo.reader import SheetReader
from pv_tf.geo.sheets import Sheet
from pv_tf.imaging.pictures import as_rgb
from pv_tf.imaging.pixels import LEVELS, NODATA
from pv_tf.register.arrays import Arrays, outlined
from pv_tf.register.decisions import Reviewed, apply_decisions
from pv_tf.register.description import MapDescription, Outlining, read_description
from pv_tf.register.detection import Findings, detect
from pv_tf.register.geopackage import StoredLayer, layer_names, opened, read_table
from pv_tf.register.inputs import RegisterOptions
from pv_tf.register.layout import DESCRIPTION_FILE, GEOPACKAGE_FILE, MAP_FORMAT_VERSION, SUMMARY_FILE
from pv_tf.register.migration import describe_first_release
from pv_tf.register.near_misses import near_misses
from pv_tf.register.review import Review
from pv_tf.register.tables import Columns
from pv_tf.register.views import View, levels_in, picture_in, window_around
from pv_tf.register.whereabouts import Whereabouts, sheets_among


class MapFolder:
    """What `predict` wrote, wherever the folder now lies. Nothing is read before it is asked for.

    The summary and layers are as they were last written. The settings and sheets are those of the first look at them.
    """

    def __init__(self, path: Path, made: MapDescription | None = None, reader: SheetReader | None = None) -> None:
        """`made` and `reader` come from the job that has just predicted the blocks, and has the imagery open."""
        is_map = made or (path / DESCRIPTION_FILE).is_file() or (path / SUMMARY_FILE).is_file()
        require(is_map, f"{path} is not a finished map folder; run `predict` first")
        require_inside(path, [DESCRIPTION_FILE, SUMMARY_FILE])
        self.path = path
        self._imagery: dict[int, Sheet | None] = dict(enumerate(made.plane.sheets)) if made else {}
        if made and reader:
            self.description, self.reader = made, reader

    @cached_property
    def description(self) -> MapDescription:
        has_one = (self.path / DESCRIPTION_FILE).is_file()
        with gdal_environment():
            return read_description(self.path) if has_one else describe_first_release(self.path)

    @property
    def settings(self) -> RegisterOptions:
        """The options of the second pass. A threshold of None is the model's own."""
        return self.description.options

    @property
    def sheets(self) -> dict[str, Sheet]:
        """By the names in the `source` column: each sheet's `width`, `height`, `grid`, `gsd` and former `path`."""
        return {mapped.name: mapped.sheet for mapped in self.description.sheets}

    @property
    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        return read_versioned(self._finished(SUMMARY_FILE), MAP_FORMAT_VERSION)

    @property
    def crs(self) -> str | None:
        """That of the layers, as WKT; None for images without one."""
        with opened(self._finished(GEOPACKAGE_FILE)) as database:
            return StoredLayer(database, "panels").crs

    @property
    def layer_names(self) -> list[str]:
        with opened(self._finished(GEOPACKAGE_FILE)) as database:
            return layer_names(database)

    def layer(self, name: str = "panels") -> Columns:
        """A layer's columns, with its shapes under "geometry": `GeoDataFrame(map.layer(), crs=map.crs)` takes it."""
        names = self.layer_names
        require(name in names, f"{self.path} has no layer {name}; its layers are {', '.join(names)}")
        table, _ = read_table(self.path / GEOPACKAGE_FILE, name)
        return table.columns | {"geometry": table.shapes}

    @property
    def review(self) -> Review:
        """The user's decisions and the audit's squares, to read and to add to. A rebuild applies them."""
        return Review(self.path, self.description)

    def near_misses(self, threshold: float | None = None) -> Columns:
        """What was almost an array, like a layer. `threshold` outlines the faint ones; else half the map's does."""
        table = near_misses(self, threshold or self.description.outlining.faint_threshold)
        return table.columns | {"geometry": table.shapes}

    def findings(self, outlining: Outlining | None = None) -> list[Findings]:
        """What the probabilities hold on each sheet, before `min_area` and any decision. This reads every block."""
        stores = [mapped.store for mapped in self.description.sheets]
        with gdal_environment():
            return detect(stores, self.description.plane, outlining or self.description.outlining)

    def detected(self, findings: Sequence[Findings]) -> Arrays:
        """The arrays among them, as they stand before any decision."""
        return outlined([found.arrays for found in findings], self.description.plane, self.settings.min_area)

    def reviewed(self, findings: Sequence[Findings]) -> Reviewed:
        """The arrays that stand after the decisions, as review.gpkg has them now."""
        plane, decisions = self.description.plane, self.review.decisions()
        return apply_decisions(self.detected(findings), decisions, plane, self.settings.min_area)

    def view(self, bounds: Sequence[float], gsd: float | None = None, source: str | None = None) -> View:
        """Pixels over left, bottom, right, top on the map: of `gsd` metres, else as fine as the first sheet's there.

        `source` names the one sheet to look at, which several images without a georeference need.
        """
        plane = self.description.plane
        number = next(iter(self._sheets_under(shapely.box(*bounds), source)), 0)
        sheet = plane.sheets[number]
        own = sheet.grid.transform
        if gsd is None and sheet.grid.crs == plane.crs and own.is_rectilinear:
            grid = sheet.grid
        else:
            across, down = (gsd or plane.gsd(number)) / plane.metres_per_unit
            corner = (bounds[0], bounds[3] if sheet.is_placed else bounds[1])
            scale = Affine.scale(across, -down if sheet.is_placed else down)
            grid = Grid(Affine.translation(*corner) * scale, plane.crs)
        return View.of_window(grid, window_around(grid.to_pixels(shapely.box(*bounds), plane.crs)), source)

    def window(self, source: str, column: int, row: int, width: int, height: int) -> View:
        """Pixels on a sheet's own grid. Beyond its edges they show its neighbours."""
        grid = self.description.sheets[self._number_of(source)].sheet.grid
        only = source if self.description.plane.is_stack else None
        return View.of_window(grid, Window(column, row, width, height), only)

    def probabilities(self, view: View) -> np.ndarray:
        """[rows, columns] in 0..1, as the model gave them. Ground that was not mapped is NaN."""
        numbers = self._sheets_under(view.outline(self.description.crs), view.source)
        with gdal_environment():
            levels = levels_in([self.description.sheets[number].store for number in numbers], view)
        return np.where(levels == NODATA, np.float32(np.nan), levels / np.float32(LEVELS))

    def picture(self, view: View) -> np.ndarray | None:
        """The imagery as RGBA, clear where there is none. None if a sheet's file is not at hand."""
        sources = []
        for number in self._sheets_under(view.outline(self.description.crs), view.source):
            if (sheet := self.imagery(number)) is None:
                return None
            sources.append((self.description.sheets[number].store, partial(self._colours, sheet)))
        return picture_in(sources, view)

    def imagery(self, number: int) -> Sheet | None:
        """The sheet with that number as `reader` takes it, if its file is at hand."""
        if number not in self._imagery:
            mapped = self.description.sheets[number]
            with gdal_environment():
                self._imagery[number] = mapped.whereabouts.recall(mapped.sheet, self.path)
        return self._imagery[number]

    @cached_property
    def reader(self) -> SheetReader:
        return SheetReader(self.description.value_ranges)

    def find_imagery(self, imagery: str | Path) -> None:
        """Take the sheets from this file, folder, glob or address. The next rebuild remembers where they are."""
        sheets = list(self.description.sheets)
        with gdal_environment():
            found = list(sheets_among(imagery, self.description.plane.sheets))
        require(any(found), f"{imagery} holds no sheet of {self.path}, such as {sheets[0].name}; check --imagery")
        for number, sheet in enumerate(found):
            if sheet:
                self._imagery[number] = sheet
                sheets[number] = dataclasses.replace(sheets[number], whereabouts=Whereabouts.of(sheet.path, self.path))
        self.description = dataclasses.replace(self.description, sheets=tuple(sheets))

    def _colours(self, sheet: Sheet, window: Window) -> tuple[np.ndarray, np.ndarray]:
        pixels, valid = self.reader.read(sheet, window)
        return as_rgb(pixels), valid

    def _finished(self, name: str) -> Path:
        whole = (self.path / SUMMARY_FILE).is_file() and (self.path / name).is_file()
        require(whole, f"{self.path} is not a finished map folder; run `rebuild` on it")
        if name != SUMMARY_FILE:
            read_versioned(self.path / SUMMARY_FILE, MAP_FORMAT_VERSION)
        return self.path / name

    def _number_of(self, source: str) -> int:
        if source not in self.description.numbers:
            raise PvTfError(f"{self.path} has no sheet {source}; its first is {self.description.sheets[0].name}")
        return self.description.numbers[source]

    def _sheets_under(self, ground: shapely.Geometry, source: str | None) -> list[int]:
        if source is not None:
            return [self._number_of(source)]
        plane = self.description.plane
        require(not plane.is_stack, f"the images of {self.path} have no georeference; name one as `source`")
        return sorted(plane.footprints.query(ground, "intersects").tolist())
