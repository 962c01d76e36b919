"""A WMS of version 1.1.1 or 1.3.0. It draws whatever is asked for, so the tiles are laid out here."""

import logging
import math
from contextlib import suppress
from dataclasses import replace
from itertools import product, starmap

import numpy as np
import shapely
from affine import Affine

from pv_tf.core.errors import require
from pv_tf.geo.ground import WGS84, Grid, map_units, reproject_points
from pv_tf.geo.placement import GSD_AGREEMENT
from pv_tf.geo.services.client import Client, RequestError
from pv_tf.geo.services.footprint import CONTEXT_METRES
from pv_tf.geo.services.levels import (
    HALF_WORLD,
    WEB_MERCATOR,
    Level,
    Place,
    crs_named,
    crs_rank,
    has_north_first,
    mercator_pixel,
)
from pv_tf.geo.services.nodes import Extent, Node, extent_of
from pv_tf.geo.services.own_pixels import MAGNIFIED_SIDES, magnified_pixel, own_level
from pv_tf.geo.services.service import Service, Wish
from pv_tf.geo.services.tiles import ServedTile, decoded

TILE_SIDE, CAUTIOUS_SIDE = 1024, 512  # the second is for a service that states no limit
COMMON_GSD = 0.2
MANY_SYSTEMS, MOST_SYSTEMS_TRIED, MOST_PLACES_TRIED = 100, 5, 3
SIDES = ("westBoundLongitude", "southBoundLatitude", "eastBoundLongitude", "northBoundLatitude")
log = logging.getLogger("pv_tf")


class MapService(Service):
    kind = "WMS"

    def __init__(self, client: Client, document: Node, layer: str | None) -> None:
        super().__init__(client)
        layers = {name: each for each in document.all("Capability//Layer") if (name := each.text("Name"))}
        given = layer or self.address.query.get("layers")
        # A group around a single layer is no choice.
        offered = {
            name: each.text("Title") for name, each in layers.items() if given or len(each.texts("Layer/Name")) != 1
        }
        self.layer = given if given and set(given.split(",")) <= set(layers) else self.choose_layer(offered, layer)
        self._lineage = (layers.get(self.layer) or layers[self.layer.split(",")[0]]).with_ancestors()
        self.extent = next(filter(None, map(stated_extent, self._lineage)), None) if self.layer in layers else None
        self._version = "1.3.0" if document.attribute("version") == "1.3.0" else "1.1.1"
        limits = [document.text(f"Service/{name}") for name in ("MaxWidth", "MaxHeight")]
        stated = [int(limit) for limit in limits if limit.isdecimal() and int(limit)]
        self._side = min(TILE_SIDE, *stated) if stated else CAUTIOUS_SIDE
        formats = document.texts("Capability/Request/GetMap/Format")
        self.formats = self.usable_formats(formats)
        self._clearest_format = "image/png" if "image/png" in formats else self.formats[0]
        self._endpoint = self.endpoint(address_for(document, "GetCapabilities"), address_for(document, "GetMap"))
        self._measurements: dict[tuple[shapely.Point, str], Level | None] = {}

    def levels(self, wish: Wish, image_format: str) -> list[Level]:
        systems, place = self._systems(wish), wish.places[0]
        if wish.zoom is not None:
            level = self._mercator_level(systems[0], wish.zoom)
        elif own := self._own_level(systems, wish):
            level = self._from_own(own, wish)
        else:
            level = self._likely_level(systems[0], wish)
        # The first tile begins where the area's surroundings do, so that a small area takes few.
        outline = shapely.buffer(level.grid.to_pixels(wish.outline, WGS84), CONTEXT_METRES / level.gsd_at(place) + 1)
        corner = level.grid.transform * tuple(np.floor(shapely.bounds(outline)[:2]).tolist())
        request = level.request | {"FORMAT": image_format}
        return [replace(level, corner=corner, tile=(self._side, self._side), request=request)]

    def _systems(self, wish: Wish) -> list[str]:
        """The layer's names for them, with the likeliest to be its own first."""
        given = self.address.query.get("crs") or self.address.query.get("srs")
        wanted = WEB_MERCATOR if wish.zoom is not None else wish.crs or (given and crs_named(given))
        boxes = [box for each in self._lineage for box in each.all("BoundingBox")]
        boxed = {box.attribute("CRS") or box.attribute("SRS") for box in boxes}
        names = " ".join(text for each in self._lineage for text in each.texts("CRS") + each.texts("SRS")).split()
        if len(names) > MANY_SYSTEMS:  # some servers list every CRS that they know
            names = [name for name in names if name in (wanted, *boxed, WEB_MERCATOR, WGS84)]
        systems = {name: crs for name in names if (crs := crs_named(name)) and crs == (wanted or crs)}
        remedy = "leave out --zoom, which needs Web Mercator" if wish.zoom is not None else "check --crs and --layer"
        require(systems, f"{self.address.host} does not offer {self.layer} in {wanted or 'a known CRS'}; {remedy}")
        return sorted(systems, key=lambda name: (crs_rank(systems[name], wish.places[0]), name not in boxed))

    def _own_level(self, systems: list[str], wish: Wish) -> Level | None:
        """The grid of the imagery behind the service, if a magnified picture shows it."""
        name_by_crs: dict[str | None, str] = {}
        for name in systems:
            name_by_crs.setdefault(crs_named(name), name)
        trials = product(wish.places[:MOST_PLACES_TRIED], list(name_by_crs.values())[:MOST_SYSTEMS_TRIED])
        with suppress(RequestError):  # reported if ordinary tiles fail too
            return next(filter(None, starmap(self._measured, trials)), None)
        return None

    def _measured(self, point: shapely.Point, name: str) -> Level | None:
        if (point, name) not in self._measurements:
            crs, request = str(crs_named(name)), {"CRS": name, "FORMAT": self._clearest_format}
            pixel, side = (
                magnified_pixel(crs),
                next((side for side in MAGNIFIED_SIDES if side <= self._side), self._side),
            )
            level = Level(crs=crs, corner=(0, 0), pixel=(pixel, pixel), tile=(side, side), request=request)
            place = level.tile_at(point)
            tile = self.client.get(self.url(level, place), ServedTile.of)
            grey = None if tile.is_blank or tile.size != level.tile else np.asarray(decoded(tile.content).convert("L"))
            self._measurements[point, name] = None if grey is None else own_level(grey, level, place)
        return self._measurements[point, name]

    def _from_own(self, own: Level, wish: Wish) -> Level:
        """Its own pixels, unless the user wants others or they are needlessly fine."""
        own_gsd = own.gsd_at(wish.places[0])
        if wish.gsd:
            factor = 1 if abs(wish.gsd / own_gsd - 1) <= GSD_AGREEMENT else wish.gsd / own_gsd
        else:
            factor = 2 ** max(math.floor(math.log2(wish.usual_gsd / own_gsd)), 0)
        return replace(own, pixel=(own.pixel[0] * factor, own.pixel[1] * factor))

    def _likely_level(self, name: str, wish: Wish) -> Level:
        """Where its own pixels are unknown: the size of most orthophotos, if that is near enough for the model."""
        if not wish.gsd:
            log.info(f"{self.address.host} does not show its own pixels. If you know them, give --gsd and --crs.")
        place, suits = wish.places[0], 1 / 1.5 <= COMMON_GSD / wish.usual_gsd <= 1.5
        gsd = wish.gsd or (COMMON_GSD if suits else wish.usual_gsd)
        if crs_named(name) == WEB_MERCATOR and not wish.gsd:
            zoom = math.log2(mercator_pixel(0) * math.cos(math.radians(place.y)) / gsd)
            return self._mercator_level(name, round(zoom))
        return self._level(name, gsd, place)

    def _level(self, name: str, gsd: float, place: shapely.Point) -> Level:
        """A grid through the origin of the CRS. Where its unit is true to 1%, a round size stays round."""
        crs = str(crs_named(name))
        nominal = map_units(gsd, crs)
        x, y = reproject_points(shapely.get_coordinates(place), WGS84, crs)[0]
        true = np.concatenate(Grid(Affine(nominal, 0, x, 0, nominal, y), crs).pixel_metres(np.zeros((1, 2)))[:2])
        if np.allclose(true, true.mean(), rtol=0.01):
            true[:] = gsd if np.allclose(true, gsd, rtol=0.01) else true.mean()
        across, down = (nominal * gsd / true).tolist()
        return Level(crs=crs, corner=(0, 0), pixel=(across, down), tile=(self._side,) * 2, request={"CRS": name})

    def _mercator_level(self, name: str, zoom: int) -> Level:
        corner, pixel, tile = (-HALF_WORLD, HALF_WORLD), mercator_pixel(zoom), (self._side, self._side)
        return Level(crs=WEB_MERCATOR, corner=corner, pixel=(pixel, pixel), tile=tile, zoom=zoom, request={"CRS": name})

    def url(self, level: Level, place: Place) -> str:
        name, image_format, is_new = level.request["CRS"], level.request["FORMAT"], self._version == "1.3.0"
        left, bottom, right, top = level.bounds(place)
        box = (bottom, left, top, right) if is_new and has_north_first(name) else (left, bottom, right, top)
        parameters = {
            "SERVICE": "WMS",
            "REQUEST": "GetMap",
            "VERSION": self._version,
            "LAYERS": self.layer,
            "STYLES": self.address.query.get("styles", ""),
            "CRS" if is_new else "SRS": name,
            "BBOX": ",".join(f"{value:.14g}" for value in box),
            "WIDTH": level.tile[0],
            "HEIGHT": level.tile[1],
            "FORMAT": image_format,
            "TRANSPARENT": "TRUE" if "png" in image_format else "FALSE",
        }
        return self.address.asking(parameters, self._endpoint)


def address_for(document: Node, operation: str) -> str:
    resources = document.all(f"Capability/Request/{operation}/DCPType/HTTP/Get/OnlineResource")
    return resources[0].attribute("href") if resources else ""


def stated_extent(layer: Node) -> Extent | None:
    new = [[box.text(side) for side in SIDES] for box in layer.all("EX_GeographicBoundingBox")]
    old = [[box.attribute(side) for side in ("minx", "miny", "maxx", "maxy")] for box in layer.all("LatLonBoundingBox")]
    return extent_of(new + old)
