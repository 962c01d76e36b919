"""A register's plants as sites: places on the ground, each with the area of modules that it should show."""

import hashlib
from dataclasses import dataclass

import numpy as np
import shapely

from pv_tf.geo.ground import Grid
from pv_tf.geo.plants import Plants
from pv_tf.geo.sites import ROOF_METRES, expected_area, sites_of


@dataclass(frozen=True)
class Sites:
    points: np.ndarray  # in one sheet's pixels
    area: np.ndarray  # m²; 0 where every plant came after the flight, and NaN where that or its power is in doubt
    size: np.ndarray  # m: the side of a square of all its modules, later ones included

    @property
    def reach(self) -> np.ndarray:
        return ROOF_METRES + self.size


class SiteIndex:
    """Finds the sites on a sheet. A row without coordinates is nowhere."""

    def __init__(self, plants: Plants, crs: str | None) -> None:
        area = expected_area(plants.kwp, plants.started)
        has_no_dates = np.isnat(plants.started).all()
        ran = np.where(plants.before_flight() | has_no_dates, 1, np.where(plants.after_flight(), 0, np.nan))
        points = plants.points_in(crs)
        placed = ~np.isnan(points[:, 0])
        self.crs, self._points = crs, points[placed]
        self._full_area = np.nan_to_num(area)[placed]
        self._area = np.where(ran == 0, 0, ran * area)[placed]
        self._index = shapely.STRtree(shapely.points(self._points))

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(np.column_stack([self._points, self._area, self._full_area]).tobytes()).hexdigest()

    def sites_in(self, footprint: shapely.Geometry, grid: Grid, gsd: float) -> Sites:
        rows = np.sort(self._index.query(footprint, "intersects"))
        points = grid.points_to_pixels(self._points[rows], self.crs)
        leaders, site = sites_of(points * gsd)
        area, full_area = (np.bincount(site, values[rows], len(leaders)) for values in (self._area, self._full_area))
        return Sites(points[leaders], area, np.sqrt(full_area))
