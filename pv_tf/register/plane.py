"""The ground of one map: which sheets lie where, and moving shapes between their pixels and the map."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import zip_longest

import numpy as np
import shapely
from affine import Affine

from pv_tf.geo.ground import Grid
from pv_tf.geo.layers import repair
from pv_tf.geo.sheets import Sheet
from pv_tf.register.output_crs import map_crs


def groups_of(numbers: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each number that occurs, and where it does."""
    order = np.argsort(numbers, kind="stable")
    values, starts = np.unique(numbers[order], return_index=True)
    return zip(values.tolist(), np.split(order, starts[1:]), strict=False)


def groups_of_rows(keys: np.ndarray) -> list[np.ndarray]:
    """Where each row of `keys` occurs, in their sorted order."""
    return [places for _, places in groups_of(np.unique(keys, axis=0, return_inverse=True)[1].ravel())]


class Plane:
    """Sheets are known by their numbers. Images without a georeference all lie at the origin, one upon another."""

    def __init__(
        self,
        sheets: Sequence[Sheet],
        usual_gsd: float,
        output_crs: str | None = None,
        areas: Sequence[shapely.Geometry | None] = (),
    ) -> None:
        """`areas` are the area of interest on each sheet, in its pixels."""
        self.sheets, self.usual_gsd = sheets, usual_gsd
        self._areas = list(zip_longest(sheets, areas))
        self.crs = map_crs(sheets, output_crs)
        self.is_stack = len(sheets) > 1 and not sheets[0].is_placed

    @cached_property
    def footprints(self) -> shapely.STRtree:
        """Each sheet's outline, or as much of it as frames the area of interest."""
        return shapely.STRtree([self._on_map(sheet, area and area.envelope) for sheet, area in self._areas])

    @cached_property
    def grounds(self) -> np.ndarray:
        """What was to be mapped of each sheet."""
        return repair(np.array([self._on_map(sheet, area) for sheet, area in self._areas]))

    def _on_map(self, sheet: Sheet, area: shapely.Geometry | None) -> shapely.Geometry:
        if area is None:
            return sheet.footprint(self.crs)
        return sheet.grid.to_map(shapely.segmentize(area, max(sheet.width, sheet.height) / 8), self.crs)

    @cached_property
    def metres_per_unit(self) -> np.ndarray:
        """Across and down, in the middle of the map. It serves for margins and grids, never for areas."""
        if self.crs is None:
            pixel = math.sqrt(abs(self.sheets[0].grid.transform.determinant))
            return np.full(2, self.gsd(0) / pixel)
        middle = np.median(shapely.get_coordinates(shapely.centroid(self.footprints.geometries)), axis=0)
        step = math.sqrt(self.footprints.geometries[0].area) / 100
        probe = Grid(Affine.translation(*middle) * Affine.scale(step), self.crs)
        scale = np.concatenate(probe.pixel_metres(np.zeros((1, 2)))[:2]) / step
        return np.ones(2) if np.allclose(scale, 1, atol=0.01) else scale

    def gsd(self, number: int) -> float:
        return self.sheets[number].mean_gsd or self.usual_gsd

    def to_map(self, shapes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """From the pixels of each shape's own sheet."""
        return self._by_sheet(Grid.to_map, shapes, numbers)

    def to_pixels(self, shapes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        return self._by_sheet(Grid.to_pixels, shapes, numbers)

    def to_metres(self, shapes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """From the map to a plane in about metres, on which the images of a stack lie side by side."""
        return self._moved(shapes, numbers, lambda points, shift: (points + shift) * self.metres_per_unit)

    def from_metres(self, shapes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        return self._moved(shapes, numbers, lambda points, shift: points / self.metres_per_unit - shift)

    def numbers_in_stack(self, shapes: np.ndarray) -> np.ndarray:
        """Which image each shape in metres lies on; zeros if the map is no stack."""
        if not self.is_stack:
            return np.zeros(len(shapes), int)
        across = shapely.get_coordinates(shapely.centroid(shapes))[:, 0] / self.metres_per_unit[0]
        return np.rint(across / self._stride).astype(int).clip(0, len(self.sheets) - 1)

    def sheets_under(self, shapes: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a shape on the map and a sheet that it touches. In a stack, that is only the shape's own."""
        if self.is_stack:
            return np.arange(len(shapes)), numbers
        shape, sheet = self.footprints.query(shapes, "intersects")
        return shape, sheet

    @cached_property
    def _stride(self) -> int:
        return 4 * max(sheet.width for sheet in self.sheets) if self.is_stack else 0

    def _moved(self, shapes: np.ndarray, numbers: np.ndarray, move: Callable[..., np.ndarray]) -> np.ndarray:
        shifts = np.repeat(numbers, shapely.get_num_coordinates(shapes))[:, None] * (self._stride, 0)
        return shapely.transform(shapes, lambda points: move(points, shifts))

    def _by_sheet(self, move: Callable[..., np.ndarray], shapes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        moved = shapes.copy()
        for number, rows in groups_of(numbers):
            moved[rows] = move(self.sheets[number].grid, shapes[rows], self.crs)
        return moved
