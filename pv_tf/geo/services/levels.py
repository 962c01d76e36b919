"""One pixel size at which a service is asked: its grid of tiles, and what a request must say to get them."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyproj
import shapely
from affine import Affine

from pv_tf.geo.ground import ELLIPSOID, WGS84, Grid, is_on_earth

WEB_MERCATOR = "EPSG:3857"
HALF_WORLD = math.pi * ELLIPSOID.a
OTHER_CODES = {
    "84": WGS84,
    "900913": WEB_MERCATOR,
    "102100": WEB_MERCATOR,
    "102113": WEB_MERCATOR,
    "3785": WEB_MERCATOR,
    "LAMB93": "EPSG:2154",
}
WIDEST_COUNTRY, FARTHEST_BEYOND = 30, 4  # degrees; countries use one zone well beyond its edges
Place = tuple[int, int]  # a tile's column and row


@dataclass(frozen=True, kw_only=True)
class Level:
    """Plain values without any key, since a map keeps them."""

    crs: str
    corner: tuple[float, float]  # the top left of tile 0, 0
    pixel: tuple[float, float]  # across and down, in the units of the CRS
    tile: tuple[int, int]
    limits: tuple[int, ...] | None = None  # the first column and row, and those past the last
    zoom: int | None = None
    request: dict[str, str]

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Level":
        (left, top), (across, down) = map(float, content["corner"]), map(float, content["pixel"])
        width, height = map(int, content["tile"])
        crs = crs_named(content["crs"])
        if not crs or min(across, down, width, height) <= 0 or not math.isfinite(left + top + across + down):
            raise ValueError("its grid is impossible")
        return cls(
            crs=crs,
            corner=(left, top),
            pixel=(across, down),
            tile=(width, height),
            limits=content["limits"] and tuple(int(content["limits"][side]) for side in range(4)),
            zoom=None if content["zoom"] is None else int(content["zoom"]),
            request={str(name): str(value) for name, value in content["request"].items()},
        )

    @property
    def grid(self) -> Grid:
        return Grid(Affine(self.pixel[0], 0, self.corner[0], 0, -self.pixel[1], self.corner[1]), self.crs)

    def bounds(self, place: Place) -> tuple[float, float, float, float]:
        width, height = self.pixel[0] * self.tile[0], self.pixel[1] * self.tile[1]
        left, top = self.corner[0] + place[0] * width, self.corner[1] - place[1] * height
        return left, top - height, left + width, top

    def pixel_at(self, point: shapely.Point) -> np.ndarray:
        """The column and row of a point in degrees."""
        return self.grid.points_to_pixels(shapely.get_coordinates(point), WGS84)[0]

    def tile_at(self, point: shapely.Point) -> Place:
        column, row = (self.pixel_at(point) // self.tile).astype(int).tolist()
        return column, row

    def has(self, place: Place) -> bool:
        limits = self.limits
        return not limits or (limits[0] <= place[0] < limits[2] and limits[1] <= place[1] < limits[3])

    def gsd_at(self, point: shapely.Point) -> float:
        return float(self.grid.pixel_metres(self.pixel_at(point)[None])[2][0]) ** 0.5

    def with_tiles_of(self, size: tuple[int, int]) -> "Level":
        """The same ground in each tile, with more or fewer pixels."""
        pixel = self.pixel[0] * self.tile[0] / size[0], self.pixel[1] * self.tile[1] / size[1]
        return replace(self, tile=size, pixel=pixel)


def mercator_pixel(zoom: int) -> float:
    return 2 * HALF_WORLD / 256 / 2**zoom


def crs_named(name: str) -> str | None:
    """From any of the ways in which services write a CRS. None if it is unknown."""
    match = re.search(r"(?i)(?:EPSG|CRS|ESRI|OSGEO|IGNF)(?:.*[:/#])?(\d+|LAMB93)$", name.strip())
    crs = match and OTHER_CODES.get(match[1], f"EPSG:{match[1]}")
    try:
        return crs if crs and is_on_earth(crs) else None
    except pyproj.exceptions.CRSError:
        return None


def has_north_first(name: str) -> bool:
    """WMS 1.3.0 and WMTS write coordinates in the order that the CRS defines. CRS:84 is WGS 84 with east first."""
    directions = [axis.direction for axis in pyproj.CRS(crs_named(name)).axis_info[:2]]
    return directions == ["north", "east"] and not re.search(r"\D84$", name)


def crs_rank(crs: str, point: shapely.Point) -> int:
    """Lower where orthophotos of that place are likelier to be kept in it. Among equals, the service's order counts."""
    parsed = pyproj.CRS(crs)
    if crs == WEB_MERCATOR or parsed.is_geographic:
        return 3 if parsed.is_geographic else 1
    west, south, east, north = parsed.area_of_use.bounds if parsed.area_of_use else (-180, -90, 180, 90)
    if shapely.distance(shapely.box(west, south, east, north), point) > FARTHEST_BEYOND or east - west > 180:
        return 4
    return 0 if east - west <= WIDEST_COUNTRY else 2
