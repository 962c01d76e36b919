"""Asking an address what it is, and what it offers."""

from lxml import etree

from pv_tf.core.errors import UnreadableInputError
from pv_tf.geo.services.client import Client, RequestError
from pv_tf.geo.services.nodes import Node
from pv_tf.geo.services.service import Service
from pv_tf.geo.services.wms import MapService
from pv_tf.geo.services.wmts import TileService
from pv_tf.geo.services.xyz import TileTemplate

KINDS = {"WMS_Capabilities": "WMS", "WMT_MS_Capabilities": "WMS", "Capabilities": "WMTS"}
VERSIONS = {"WMS": "1.3.0", "WMTS": "1.0.0"}


class NoServiceError(UnreadableInputError):
    """The address gave no capabilities. `is_down` means that its server would give no file either."""

    def __init__(self, message: str, is_down: bool) -> None:
        super().__init__(message)
        self.is_down = is_down


def connect(client: Client, layer: str | None, kind: str | None = None) -> Service:
    """`kind` is what the address proved to be before."""
    address = client.address
    if address.kind == "XYZ":
        return TileTemplate(client, layer)
    document = capabilities_of(client, kind or (address.kind if address.is_stated else None))
    return (MapService if KINDS[document.name] == "WMS" else TileService)(client, document, layer)


def capabilities_of(client: Client, known_kind: str | None) -> Node:
    address, errors = client.address, []
    kinds = [known_kind] if known_kind else sorted(VERSIONS, key=lambda kind: kind != address.kind)
    for kind in kinds:
        version = address.query.get("version", VERSIONS[kind])
        parameters = {} if address.is_document else {"SERVICE": kind, "REQUEST": "GetCapabilities", "VERSION": version}
        try:
            return client.get(address.asking(parameters), parsed_capabilities)
        except RequestError as error:
            errors.append(error)
            if error.is_general or address.is_document:
                break
    # A signed address of a file is refused once anything is added to it, so a refusal proves nothing.
    remedy, is_down = "check the address, its key and the connection", errors[0].is_general and not errors[0].is_final
    raise NoServiceError(f"{address.host} does not answer as a WMS or WMTS ({errors[0]}); {remedy}", is_down)


def parsed_capabilities(content: bytes) -> Node:
    try:
        root = etree.fromstring(content.strip(), etree.XMLParser(resolve_entities=False, remove_comments=True))
    except etree.XMLSyntaxError:
        raise RequestError("the reply is no whole XML document", is_final=b"Capabilities" not in content) from None
    if (document := Node(root)).name not in KINDS:
        raise RequestError("the reply holds no capabilities", is_final=True)
    return document
