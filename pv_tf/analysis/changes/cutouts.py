"""Small pictures of the same ground from each map's imagery, whatever its pixel size, CRS and sheets."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine

from pv_tf.analysis.standing import StandingMap
from pv_tf.core.errors import UnreadableInputError
from pv_tf.geo.ground import Grid
from pv_tf.register.views import View, window_around

FINEST_METRES, MOST_PIXELS = 0.4, 64  # of a cutout's pixels, and across the shape that it is cut around
MOST_READ = 1024  # a larger piece of a sheet is read on coarser pixels
DARK = 10  # is added to a pixel before its logarithm is taken, or the noise in shadows would rule


@dataclass(frozen=True)
class Frames:
    """North-up rectangles around shapes, on a plane in metres."""

    shapes: np.ndarray
    corners: np.ndarray  # [n, 2]: left and top
    sizes: np.ndarray  # [n, 2]: pixels across and down
    gsds: np.ndarray

    @classmethod
    def around(cls, shapes: np.ndarray, margin: float) -> "Frames":
        bounds = shapely.bounds(shapes)
        sides = bounds[:, 2:] - bounds[:, :2]
        gsds = np.maximum(FINEST_METRES, sides.max(axis=1) / MOST_PIXELS)
        margins = np.ceil(margin / gsds + 2)[:, None]
        sizes = np.ceil(sides / gsds[:, None]) + 2 * margins
        return cls(shapes, bounds[:, [0, 3]] + margins * gsds[:, None] * (-1, 1), sizes.astype(int), gsds)

    @property
    def outlines(self) -> np.ndarray:
        """Clockwise from the top left."""
        steps = np.array([[0, 0], [1, 0], [1, -1], [0, -1]])
        return shapely.linestrings(self.corners[:, None] + steps * (self.sizes * self.gsds[:, None])[:, None])

    def mask(self, row: int) -> np.ndarray:
        (left, top), (width, height), gsd = self.corners[row], self.sizes[row], self.gsds[row]
        rows, columns = np.ogrid[:height, :width]
        return shapely.intersects_xy(self.shapes[row], left + (columns + 0.5) * gsd, top - (rows + 0.5) * gsd)


@dataclass(frozen=True)
class Cutout:
    light: np.ndarray  # [rows, columns, 3]: a logarithm, so that other exposure only adds to it
    valid: np.ndarray


type Cutter = Callable[[int], Cutout | None]


def cutter(standing: StandingMap, outlines: np.ndarray, sizes: np.ndarray) -> Cutter:
    """Cuts out the frame with a number, or gives None without its imagery. `outlines` are in the map's CRS."""
    plane = standing.folder.description.plane
    homes = plane.footprints.nearest(shapely.centroid(outlines))
    in_pixels = plane.to_pixels(outlines, homes)
    return lambda row: cut_out(standing, plane.sheets[homes[row]].grid, in_pixels[row], sizes[row])


def cut_out(standing: StandingMap, own: Grid, outline: shapely.LineString, size: np.ndarray) -> Cutout | None:
    """It is read on the sheet's own pixels and then turned here, which is far quicker than a reprojection by GDAL."""
    window, corners = window_around(outline), shapely.get_coordinates(outline)
    step = math.ceil(max(window.width, window.height) / MOST_READ)
    grid = Grid(View.of_window(own, window).grid.transform * Affine.scale(step), own.crs)
    picture = None
    with suppress(UnreadableInputError):
        picture = standing.folder.picture(View(grid, math.ceil(window.width / step), math.ceil(window.height / step)))
    if picture is None:
        return None
    corners = (corners - (window.col_off, window.row_off)) / step
    across, down = (corners[1] - corners[0]) / size[0], (corners[3] - corners[0]) / size[1]
    to_picture = np.column_stack([across, down, corners[0] + (across + down) / 2 - 0.5])
    # The blur makes sharp and coarse flights alike. Clear pixels are black, so dividing by opacity leaves them out.
    blurred = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), math.hypot(*across))
    turned = cv2.warpAffine(blurred, to_picture, size.tolist(), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    opacity = turned[..., 3:] / 255
    return Cutout(np.log(turned[..., :3] / np.maximum(opacity, 0.01) + DARK), opacity[..., 0] > 0.5)
