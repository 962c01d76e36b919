"""Choosing a level and a format, by asking for a few tiles before all the others."""

import math
from dataclasses import dataclass, field

from pv_tf.core.errors import PvTfError, require
from pv_tf.geo.services.client import RequestError
from pv_tf.geo.services.levels import Level, Place
from pv_tf.geo.services.service import Service, Wish
from pv_tf.geo.services.tiles import ServedTile

MOST_LEVELS_TRIED, MOST_ERRORS = 3, 2
Samples = dict[Place, ServedTile]


@dataclass
class Chooser:
    service: Service
    wish: Wish
    _seen: dict[str, ServedTile] = field(default_factory=dict)
    _errors: list[RequestError] = field(default_factory=list)

    def choose(self) -> tuple[Level, Samples]:
        """The level, and those of its tiles that are already here."""
        paletted = []
        for level, samples in map(self._first_with_pictures, self.service.formats):
            # Some servers cut a PNG down to 256 colours, which harms more than JPEG does.
            if not picture_among(samples).has_palette:
                return level, samples
            paletted.append((level, samples))
        return paletted[0]

    def _first_with_pictures(self, image_format: str) -> tuple[Level, Samples]:
        levels = self.service.levels(self.wish, image_format)
        level, samples = self._first_of(levels)
        size = picture_among(samples).size
        require(size[0] == size[1], f"{self._name} has tiles that are not square; use its WMS")
        if size != level.tile:  # as with tiles for screens of high resolution
            require(
                self.service.kind != "WMS",
                f"{self._name} draws {size[0]} px when asked for {level.tile[0]}; use a WMTS",
            )
            level, samples = self._first_of([each.with_tiles_of(size) for each in levels])
        return level, samples

    def _first_of(self, levels: list[Level]) -> tuple[Level, Samples]:
        for level in self._in_order(levels):
            samples = self._samples(level)
            if not all(tile.is_blank for tile in samples.values()):
                is_grey = all(tile.is_grey or tile.is_blank for tile in samples.values())
                require(not is_grey, f"{self._name} is grey; choose a layer of colour imagery")
                return level, samples
        cause = str(self._errors[0]) if self._errors else "its tiles there are blank"
        remedy = "check the address, its key and --layer, and that --aoi lies on its ground at this --zoom or --gsd"
        raise PvTfError(f"{self._name} gives no picture of the area ({cause}); {remedy}")

    def _in_order(self, levels: list[Level]) -> list[Level]:
        """The nearest to the wish. Coarser ones follow if the user left the choice, since fine levels may be empty."""
        wish = self.wish
        sized = sorted(((level.gsd_at(wish.places[0]), level) for level in levels), key=lambda pair: pair[0])
        if wish.zoom is not None:
            zooms = [level.zoom or 0 for level in levels]
            cause = f"has the zoom levels {min(zooms, default=0)} to {max(zooms, default=0)}"
            require(wish.zoom in zooms, f"{self._name} {cause}; choose one of them, or leave --zoom out")
            return [levels[zooms.index(wish.zoom)]]
        misfits = [abs(math.log(gsd / (wish.gsd or wish.usual_gsd))) for gsd, _ in sized]
        nearest = misfits.index(min(misfits)) if misfits else 0
        return [level for _, level in sized[nearest : nearest + (1 if wish.gsd else MOST_LEVELS_TRIED)]]

    def _samples(self, level: Level) -> Samples:
        """Up to the first tile in colour."""
        samples = {}
        for place in filter(level.has, dict.fromkeys(map(level.tile_at, self.wish.places))):
            url = self.service.url(level, place)
            try:
                self._seen[url] = samples[place] = self._seen.get(url) or self.service.client.get(url, ServedTile.of)
            except RequestError as error:
                self._errors.append(error)
                # A missing tile may mean a missing level. A server in trouble must not lead to a coarser map.
                troubles = [each for each in self._errors if each.is_general or not each.is_final]
                if error.is_general or len(troubles) > MOST_ERRORS:
                    remedy = "check the address, its key and the connection, and run again"
                    raise PvTfError(f"{self._name} gives no tile ({error}); {remedy}") from None
                continue
            if not samples[place].is_blank and not samples[place].is_grey:
                break
        return samples

    @property
    def _name(self) -> str:
        return f"{self.service.layer} on {self.service.address.host}"


def picture_among(samples: Samples) -> ServedTile:
    return next(tile for tile in reversed(samples.values()) if not tile.is_blank)
