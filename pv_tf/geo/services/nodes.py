"""Elements of a capabilities document, found by their names in any namespace.

Only what is asked for is read, so that a slip in a legend or in another layer costs nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lxml import etree

Extent = tuple[float, ...]  # west, south, east and north


@dataclass(frozen=True)
class Node:
    element: Any

    @property
    def name(self) -> str:
        return etree.QName(self.element).localname

    def all(self, path: str) -> list["Node"]:
        """Names are separated by a slash, or by two for any depth."""
        anywhere = "/".join(name and f"{{*}}{name}" for name in path.split("/"))
        return list(map(Node, self.element.iterfind(anywhere)))

    def with_ancestors(self) -> list["Node"]:
        return [self, *map(Node, self.element.iterancestors(self.element.tag))]

    def texts(self, path: str) -> list[str]:
        return [text for node in self.all(path) if (text := (node.element.text or "").strip())]

    def text(self, path: str) -> str:
        return next(iter(self.texts(path)), "")

    def attribute(self, name: str) -> str:
        return next((value.strip() for key, value in self.element.items() if key.rpartition("}")[2] == name), "")


def extent_of(boxes: Sequence[Sequence[str]]) -> Extent | None:
    """Around all the boxes. It only saves requests, so one that cannot be read says nothing."""
    try:
        wests, souths, easts, norths = zip(*([float(side) for side in box] for box in boxes), strict=True)
    except ValueError:
        return None
    extent = min(wests), min(souths), max(easts), max(norths)
    return extent if all(map(math.isfinite, extent)) else None
