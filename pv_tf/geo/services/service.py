"""What the three kinds of service have in common."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import shapely

from pv_tf.core.errors import PvTfError, require
from pv_tf.geo.services.address import plain
from pv_tf.geo.services.client import Client
from pv_tf.geo.services.levels import Level, Place

MOST_NAMED = 12
# In order of preference. Compressing a picture once more changes what a network finds in it.
# MapCache calls a mixture of JPEG and PNG unknown.
FORMATS = ("image/png$", "png.*32", "png.*24", "image/jpe?g", "webp", "png|jpe?g|image/unknown")
log = logging.getLogger("pv_tf")


@dataclass(frozen=True)
class Wish:
    """What pixels the user and the model want, and where."""

    outline: shapely.Geometry  # around the area, in degrees
    places: Sequence[shapely.Point]  # spread over it
    usual_gsd: float
    gsd: float | None = None
    zoom: int | None = None
    crs: str | None = None


class Service(ABC):
    """One layer of a service."""

    kind: str
    layer: str
    extent: Sequence[float] | None = None  # west, south, east and north, if it says
    formats: Sequence[str] = ("",)  # the best first

    def __init__(self, client: Client) -> None:
        self.client, self.address = client, client.address

    @abstractmethod
    def levels(self, wish: Wish, image_format: str) -> list[Level]:
        """Those that it may have, all in one CRS."""

    @abstractmethod
    def url(self, level: Level, place: Place) -> str: ...

    def usable_formats(self, offered: Iterable[str]) -> list[str]:
        """A copied address may ask for what is no picture, such as the capabilities as XML or a preview page."""
        usable = list(dict.fromkeys(name for wanted in FORMATS for name in offered if re.search(wanted, name.lower())))
        require(usable, f"{self.address.host} offers {self.layer} in no JPEG, PNG or WebP; choose another --layer")
        given = self.address.query.get("format", "").lower()
        chosen = [name for name in usable if given in (name.lower(), name.lower().removeprefix("image/"))]
        if given and not chosen:
            log.info(
                f"The FORMAT in the address is passed over; {self.address.host} offers {plain(', '.join(usable))}."
            )
        return chosen or usable

    def choose_layer(self, titles: Mapping[str, str | None], given: str | None) -> str:
        """By name, else by title. Without a choice there must be only one."""
        given = given or self.address.query.get("layers") or self.address.query.get("layer")
        if given in titles:
            return str(given)
        folded = given and given.casefold()
        found = [name for name, title in titles.items() if folded in (None, name.casefold(), (title or "").casefold())]
        if len(found) == 1:
            return found[0]
        require(titles, f"{self.address.host} offers no layer; check the address")
        log.info(f"The layers of {self.address.host}:")
        for name, title in titles.items():
            log.info(f"  {plain(name)}  {plain(title)}")
        listing = ", ".join(map(plain, titles)) if len(titles) <= MOST_NAMED else "those above"
        cause = f"has no single layer {given}" if given else f"has {len(titles)} layers"
        raise PvTfError(f"{self.address.host} {cause}; give --layer one of {listing}")

    def endpoint(self, for_capabilities: str, for_pictures: str) -> str | None:
        """Where to ask for pictures, if not at the user's own address. The arguments are what the service says.

        Behind a proxy it often gets both wrong alike. Where they differ, as in a catalogue, it means what it says.
        """
        if self.address.is_document:
            cause = "does not say where its pictures are"
            require(for_pictures, f"{self.address.host} {cause}; give the service's own address")
            return for_pictures
        places = {url.partition("?")[0].partition("://")[2].rstrip("/") for url in (for_capabilities, for_pictures)}
        return for_pictures if for_capabilities and for_pictures and len(places) > 1 else None
