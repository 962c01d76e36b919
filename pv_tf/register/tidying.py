"""Pixel staircases to tidy outlines of the same area. All lengths are in pixels."""

import numpy as np
import shapely

TOLERANCE = 1.2
MOST_SHIFT = 1.2
RECTANGLE_TOLERANCE = 2.0  # networks round corners off
MOST_AREA_ERROR = 0.005
MOST_POINTS = 5000  # simplifying a ring takes worse than linear time


def tidy(shapes: np.ndarray) -> np.ndarray:
    """Each becomes a rectangle, or else a simplified outline, or else stays as traced."""
    result, areas = shapes.copy(), shapely.area(shapes)
    waiting = np.flatnonzero(shapely.get_num_coordinates(shapes) <= MOST_POINTS)

    rectangles = with_area(shapely.oriented_envelope(shapes[waiting]), areas[waiting])
    fits = np.abs(shapely.area(rectangles) / areas[waiting] - 1) <= MOST_AREA_ERROR
    fits &= shapely.get_num_interior_rings(shapes[waiting]) == 0
    fits[fits] = (
        shapely.hausdorff_distance(shapely.boundary(rectangles[fits]), shapely.boundary(shapes[waiting[fits]]))
        <= RECTANGLE_TOLERANCE
    )
    result[waiting[fits]], waiting = rectangles[fits], waiting[~fits]

    simplified = with_area(shapely.simplify(shapes[waiting], TOLERANCE), areas[waiting])
    fits = (np.abs(shapely.area(simplified) / areas[waiting] - 1) <= MOST_AREA_ERROR) & shapely.is_valid(simplified)
    result[waiting[fits]] = simplified[fits]
    return result


def with_area(shapes: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Scaled about their centres to these areas, wherever that moves the outline little."""
    bounds = shapely.bounds(shapes)
    factors = np.sqrt(areas / shapely.area(shapes))
    factors[np.abs(factors - 1) * (bounds[:, 2:] - bounds[:, :2]).max(axis=1, initial=0) / 2 > MOST_SHIFT] = 1
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    centres = shapely.get_coordinates(shapely.centroid(shapes))[owners]
    return shapely.set_coordinates(shapes.copy(), centres + (points - centres) * factors[owners, None])
