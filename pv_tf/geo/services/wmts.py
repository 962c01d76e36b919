"""A WMTS, asked by key-value pairs or through its REST template."""

import re
from dataclasses import replace
from urllib.parse import quote

from pv_tf.core.errors import PvTfError, one_line, require
from pv_tf.geo.services.address import plain
from pv_tf.geo.services.client import Client
from pv_tf.geo.services.levels import Level, Place, crs_named, crs_rank
from pv_tf.geo.services.matrices import levels_in
from pv_tf.geo.services.nodes import Node, extent_of
from pv_tf.geo.services.service import Service, Wish

FINE_ENOUGH = 1.5  # times the pixel size that is wanted


class TileService(Service):
    kind = "WMTS"

    def __init__(self, client: Client, document: Node, layer: str | None) -> None:
        super().__init__(client)
        layers = {name: each for each in document.all("Contents/Layer") if (name := each.text("Identifier"))}
        self.layer = self.choose_layer({name: each.text("Title") for name, each in layers.items()}, layer)
        self._layer = layers[self.layer]
        self._matrix_sets = {each.text("Identifier"): each for each in document.all("Contents/TileMatrixSet")}
        boxes = self._layer.all("WGS84BoundingBox")
        self.extent = extent_of([f"{box.text('LowerCorner')} {box.text('UpperCorner')}".split() for box in boxes])

        self._templates: dict[str, str] = {}
        for_pairs = address_for_pairs(document, "GetTile")
        # The address that has just answered is surer than one that the service gives for itself.
        if self.address.is_document or not for_pairs:
            for resource in self._layer.all("ResourceURL"):
                if resource.attribute("resourceType") == "tile":
                    self._templates.setdefault(resource.attribute("format"), resource.attribute("template"))
        if not self._templates:
            self._endpoint = self.endpoint(address_for_pairs(document, "GetCapabilities"), for_pairs)
        self.formats = self.usable_formats(self._templates or self._layer.texts("Format"))

    def levels(self, wish: Wish, image_format: str) -> list[Level]:
        """Those of the first set that goes fine enough. A national grid may end levels before another set does."""
        sets = [self._levels_in(name, link, wish) for name, link in self._links(wish)]
        levels = next((levels for levels in sets if any(suits(level, wish) for level in levels)), sets[0])
        styles = sorted(self._layer.all("Style"), key=lambda style: style.attribute("isDefault") not in ("true", "1"))
        style = self.address.query.get("style") or (styles[0].text("Identifier") if styles else "")
        request = {"Style": style, "Format": image_format}
        for dimension in self._layer.all("Dimension"):
            request[dimension.text("Identifier")] = dimension.text("Default") or dimension.text("Value")
        return [replace(level, request=request | level.request) for level in levels]

    def _links(self, wish: Wish) -> list[tuple[str, Node]]:
        """To the sets that the user allows, with the likeliest to be the layer's own first."""
        links = {name: link for link in self._layer.all("TileMatrixSetLink") for name in link.texts("TileMatrixSet")}
        known = self._matrix_sets
        systems = {name: crs_named(known[name].text("SupportedCRS")) for name in links if name in known}
        given = self.address.query.get("tilematrixset")
        fit = {name: crs for name, crs in systems.items() if crs and wish.crs in (None, crs) and given in (None, name)}
        listing = ", ".join(f"{plain(name)} in {crs or 'an unknown CRS'}" for name, crs in systems.items())
        require(fit, f"{self.address.host} has {self.layer} only as {listing}; choose one of these with --crs")
        return [(name, links[name]) for name in sorted(fit, key=lambda name: crs_rank(fit[name], wish.places[0]))]

    def _levels_in(self, name: str, link: Node, wish: Wish) -> list[Level]:
        try:
            return levels_in(self._matrix_sets[name], link, wish.places[0])
        except ValueError as error:
            cause = f"breaks the standard in the tile matrix set {plain(name)} ({plain(one_line(error))})"
            raise PvTfError(f"{self.address.host} {cause}; choose another with --crs, or use its WMS") from None

    def url(self, level: Level, place: Place) -> str:
        values: dict[str, object] = {"Layer": self.layer, **level.request, "TileRow": place[1], "TileCol": place[0]}
        values = {name.upper(): value for name, value in values.items()}
        values |= {name.upper(): value for name, value in self.address.extras.items() if name.upper() in values}
        if not self._templates:
            parameters = {"SERVICE": "WMTS", "REQUEST": "GetTile", "VERSION": "1.0.0"} | values
            return self.address.asking(parameters, self._endpoint)
        template = self._templates.get(level.request["Format"], "")
        require(template, f"{self.address.host} no longer offers the format of this map; map into a new folder")
        filled = re.sub(r"\{(\w+)\}", lambda name: quote(str(values.get(name[1].upper(), "")), ":"), template)
        return self.address.asking({}, filled)


def address_for_pairs(document: Node, operation: str) -> str:
    """Where the service takes that request as key-value pairs; empty if it takes it only through REST."""
    operations = [each for each in document.all("OperationsMetadata/Operation") if each.attribute("name") == operation]
    for method in (method for each in operations for method in each.all("DCP/HTTP/Get")):
        if "KVP" in map(str.upper, method.texts("Constraint//Value") or ["KVP"]):
            return method.attribute("href")
    return ""


def suits(level: Level, wish: Wish) -> bool:
    if wish.zoom is not None:
        return level.zoom == wish.zoom
    return level.gsd_at(wish.places[0]) <= FINE_ENOUGH * (wish.gsd or wish.usual_gsd)
