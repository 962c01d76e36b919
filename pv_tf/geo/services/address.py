"""A service's address. A key can lie anywhere in it, so only its host is ever printed or saved."""

import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlencode, urlsplit, urlunsplit

from pv_tf.core.errors import PvTfError, require
from pv_tf.core.files import value_hash
from pv_tf.core.scrubbing import scrubbed
from pv_tf.geo.access import SIGNATURE_PART
from pv_tf.geo.discovery import SHEET_SUFFIXES

ADDRESS = re.compile(r"(?is)(?:(WMS|WMTS):)?(https?://.*)")
PLACEHOLDER = re.compile(r"(?i)(?:\$?\{|%7B)(-?[a-z]+)(?:\}|%7D)")
KEY_NAME = re.compile(rf"(?i).*(key|token|secret|password)|auth.*|user(name|id)?|connectid|{SIGNATURE_PART.pattern}")
# These belong to one request, which the user may have copied whole. Each request of ours brings its own.
OF_ONE_REQUEST = {"request", "service", "bbox", "width", "height", "tilematrix", "tilerow", "tilecol", "exceptions"}
CHOICES = {"version", "layer", "layers", "style", "styles", "format", "crs", "srs", "tilematrixset", "transparent"}
USUAL_ENDING = re.compile(r"(?i)(/ows|/service|/mapserv[\w.]*|\.xml)/?$")
SHORTEST_KEY_IN_PATH = 12


def may_be_service(given: str) -> bool:
    """False for what is surely a file, here or on a server."""
    if not ADDRESS.fullmatch(given):
        return False
    address = Address(given)
    return address.is_stated or not address.path.lower().endswith(SHEET_SUFFIXES)


class Address:
    def __init__(self, given: str) -> None:
        match = ADDRESS.fullmatch(given)
        assert match
        self.url = PLACEHOLDER.sub(lambda found: f"{{{found[1].lower()}}}", match[2].strip())
        try:
            self._parts = urlsplit(self.url)
            self.host = self._parts.netloc.rpartition("@")[2]
            is_sound = self._parts.hostname and self._parts.port != 0
        except ValueError:
            is_sound = False
        require(is_sound, "an input is no valid web address; check its host, and write a / in a password as %2F")
        self.path = self._parts.path
        pairs = parse_qsl(self._parts.query, keep_blank_values=True)
        self.query = {name.lower(): value for name, value in pairs}
        self.extras = {name: value for name, value in pairs if name.lower() not in OF_ONE_REQUEST | CHOICES}

        is_template = "{z}" in self.url and "{x}" in self.url and ("{y}" in self.url or "{-y}" in self.url)
        stated = "XYZ" if is_template else (match[1] or self.query.get("service", "")).upper()
        named = re.findall(r"WMT?S", self.path.upper())
        self.is_stated = stated in ("XYZ", "WMS", "WMTS")
        self.kind: str | None = stated if self.is_stated else named[-1] if named else None
        if re.search(r"\{([xyz]|tilematrix)\}", self.url) and not is_template:
            raise PvTfError(
                f"the template on {self.host} needs {{z}}, {{x}} and {{y}}; for a WMTS give its capabilities"
            )
        if is_template and re.search(r"\{(?!([xyzsr]|-y)\})", self.url):
            raise PvTfError("a template can hold only {z}, {x}, {y}, {-y}, {s} and {r}; fill in its other braces")

    @property
    def is_document(self) -> bool:
        """True for a file of capabilities, which answers no other request."""
        return self.path.lower().endswith(".xml")

    @property
    def looks_like_service(self) -> bool:
        return bool(self.kind or USUAL_ENDING.search(self.path))

    @property
    def identity(self) -> str:
        """It outlasts a new password, and a new key in the query."""
        kept = {name: value for name, value in self.query.items() if not KEY_NAME.fullmatch(name)}
        return value_hash([self.kind, self.host, self.path, kept])

    def asking(self, parameters: Mapping[str, object], advertised: str | None = None) -> str:
        """A request to this address, or to one that the service gives. Keys go only to the host that the user named."""
        parts, query = self._parts, dict[str, object](self.extras)
        if advertised:
            parts = urlsplit(advertised)
            is_same_host = parts.hostname == self._parts.hostname
            theirs = dict[str, object](parse_qsl(parts.query, keep_blank_values=True))
            query = overridden(theirs, query) if is_same_host else theirs
            if is_same_host:  # a server behind a proxy often gets its own scheme and port wrong
                parts = parts._replace(scheme=self._parts.scheme, netloc=self._parts.netloc)
        query = overridden(query, parameters)
        return urlunsplit(parts._replace(query=urlencode(query, safe=":/,", quote_via=quote), fragment=""))

    def without_keys(self, text: str) -> str:
        """A server's words as one short line, less whatever they repeat of the address."""
        secrets = [unquote(part or "") for part in (self._parts.username, self._parts.password)]
        secrets += [value for name, value in self.extras.items() if KEY_NAME.fullmatch(name) or len(value) > 7]
        secrets += [unquote(part) for part in self.path.split("/") if len(part) >= SHORTEST_KEY_IN_PATH]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
                text = text.replace(spelling, "...")
        return plain(scrubbed(text))


def overridden(query: Mapping[str, object], by: Mapping[str, object]) -> dict[str, object]:
    """The names of parameters are the same in any case."""
    names = {name.lower() for name in by}
    return {name: value for name, value in query.items() if name.lower() not in names} | dict(by)


def plain(text: str | None, longest: int = 200) -> str:
    return "".join(filter(str.isprintable, " ".join((text or "").split())))[:longest]
