"""Small pictures of the same ground from each map's imagery, whatever its pixel size, CRS and sheets."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine

from pv_tf.analysis.standing import StandingMap
from pv_tf.core.errors import UnreadableInputError
from pv_tf.geo.ground import Grid
from pv_tf.register.plane import groups_of, groups_of_rows
from pv_tf.register.views import View, whole_bounds

FINEST_METRES, MOST_PIXELS = 0.4, 64  # of a cutout's pixels, and across the shape that it is cut around
MOST_READ = 1024  # a larger piece of a sheet is read on coarser pixels
CELL_PIXELS = 768  # frames this near each other may be read together
PIXELS_PER_READ = 400**2  # take about as long as one more read does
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


@dataclass(frozen=True)
class Piece:
    """A frame's imagery as it lies on a sheet. Turning it here is far quicker than a reprojection by GDAL."""

    picture: np.ndarray  # RGBA
    corners: np.ndarray  # of the frame, in the picture's pixels
    size: np.ndarray  # of the frame, in its own

    def upright(self) -> Cutout:
        corners, size = self.corners, self.size
        across, down = (corners[1] - corners[0]) / size[0], (corners[3] - corners[0]) / size[1]
        to_picture = np.array([across, down, corners[0] + (across + down) / 2 - 0.5]).T
        # The blur makes sharp and coarse flights alike. Clear pixels are black, so dividing by opacity leaves them out.
        blurred = cv2.GaussianBlur(self.picture.astype(np.float32), (0, 0), math.hypot(*across))
        turned = cv2.warpAffine(blurred, to_picture, size.tolist(), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        opacity = turned[..., 3:] / 255
        return Cutout(np.log(turned[..., :3] / np.maximum(opacity, 0.01) + DARK), opacity[..., 0] > 0.5)


class Cutter:
    """Reads frames from a map's imagery, several at a time where they lie close together."""

    def __init__(self, standing: StandingMap, outlines: np.ndarray, sizes: np.ndarray) -> None:
        """`outlines` are in the map's CRS."""
        self._folder, self._sizes = standing.folder, sizes
        self._plane = standing.folder.description.plane
        self._homes = self._plane.footprints.nearest(shapely.centroid(outlines))
        in_pixels = self._plane.to_pixels(outlines, self._homes)
        self._corners, self._bounds = shapely.get_coordinates(in_pixels).reshape(-1, 4, 2), whole_bounds(in_pixels)

    def cells(self) -> list[np.ndarray]:
        """The numbers of frames that lie near each other, sheet by sheet."""
        return groups_of_rows(np.column_stack([self._homes, self._bounds[:, :2] // CELL_PIXELS]))

    def cut(self, rows: np.ndarray) -> dict[int, Piece]:
        """The frames with these numbers, but for those whose imagery is not at hand."""
        pieces: dict[int, Piece] = {}
        for _, places in groups_of(self._homes[rows]):
            pieces |= self._cut_on_one_sheet(rows[places])
        return pieces

    def _cut_on_one_sheet(self, rows: np.ndarray) -> dict[int, Piece]:
        bounds = self._bounds[rows]
        start = bounds[:, :2].min(axis=0)
        width, height = (bounds[:, 2:].max(axis=0) - start).tolist()
        is_one, step = len(rows) == 1, math.ceil(max(width, height) / MOST_READ)
        if is_one or (step == 1 and width * height <= len(rows) * PIXELS_PER_READ):
            own = self._plane.sheets[self._homes[rows[0]]].grid
            grid = Grid(own.transform * Affine.translation(*start.tolist()) * Affine.scale(step), own.crs)
            picture = self._picture(View(grid, math.ceil(width / step), math.ceil(height / step)))
            if picture is not None:
                return {row: self._part_of(picture, start, step, row) for row in rows.tolist()}
        if is_one:
            return {}
        # They lie too far apart, or a missing sheet is under only some of them.
        rows = rows[np.argsort(bounds[:, int(height > width)], kind="stable")]
        first, second = np.array_split(rows, 2)
        return self._cut_on_one_sheet(first) | self._cut_on_one_sheet(second)

    def _picture(self, view: View) -> np.ndarray | None:
        try:
            return self._folder.picture(view)
        except UnreadableInputError:
            return None

    def _part_of(self, picture: np.ndarray, start: np.ndarray, step: int, row: int) -> Piece:
        left, top, right, bottom = (self._bounds[row].reshape(2, 2) - start).ravel().tolist()
        corners = (self._corners[row] - self._bounds[row, :2]) / step
        return Piece(picture[top:bottom, left:right], corners, self._sizes[row])
