"""Capabilities as services really write them, and the requests that follow from them."""

import math
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
import shapely
from PIL import Image

from pv_tf import PvTfError
from pv_tf.geo.services.address import Address
from pv_tf.geo.services.capabilities import connect
from pv_tf.geo.services.choice import Chooser
from pv_tf.geo.services.client import Client
from pv_tf.geo.services.service import Wish
from tests import map_server

PLACE = shapely.Point(7.1, 50.7)
SITE = "https://maps.example"
MERCATOR_SCALE = 559082264.0287178


class CannedClient(Client):
    """Answers with one document, and has a blank tile for every other request."""

    def __init__(self, address, document):
        super().__init__(Address(address))
        self.document = document.encode()

    def get(self, url, read, retries=True):
        return read(self.document if "capabilities" in url.lower() else b"")


def wish(**more):
    return Wish(PLACE.buffer(0.001), [PLACE], 0.2, **more)


def service(document, address=f"{SITE}/ows", layer="ortho"):
    return connect(CannedClient(address, document), layer)


def request_of(offered, **more):
    """The finest level, where its tile at the place is asked for, and the query."""
    level = offered.levels(wish(**more), offered.formats[0])[-1]
    parts = urlsplit(offered.url(level, level.tile_at(PLACE)))
    return level, f"{parts.netloc}{parts.path}", dict(parse_qsl(parts.query, keep_blank_values=True))


def wms(inside="", systems="EPSG:25832", formats=("image/png", "image/jpeg"), places=(f"{SITE}/ows?",) * 2, old=False):
    def operation(name, address, content=""):
        resource = f'<OnlineResource xmlns:xlink="http://www.w3.org/1999/xlink" xlink:href="{address}"/>'
        return f"<{name}>{content}<DCPType><HTTP><Get>{resource}</Get></HTTP></DCPType></{name}>"

    listed = "".join(f"<Format>{name}</Format>" for name in formats)
    document = f"""<WMS_Capabilities xmlns="http://www.opengis.net/wms" version="1.3.0">
      <Service><Name>WMS</Name><MaxWidth>256</MaxWidth></Service>
      <Capability><Request>{operation("GetCapabilities", places[0])}{operation("GetMap", places[1], listed)}</Request>
        <Layer><Title>All</Title>{"".join(f"<CRS>{name}</CRS>" for name in systems.split())}
          <EX_GeographicBoundingBox><westBoundLongitude>5</westBoundLongitude><eastBoundLongitude>9</eastBoundLongitude>
            <southBoundLatitude>50</southBoundLatitude><northBoundLatitude>53</northBoundLatitude>
          </EX_GeographicBoundingBox><LatLonBoundingBox minx="5" miny="50" maxx="9" maxy="53"/>
          <Layer opaque="true"><Name>ortho</Name><Title>Orthophotos</Title>{inside}</Layer>
        </Layer></Capability></WMS_Capabilities>"""
    if old:
        document = document.replace(' xmlns="http://www.opengis.net/wms" version="1.3.0"', ' version="1.1.1"')
        document = document.replace("WMS_Capabilities", "WMT_MS_Capabilities").replace("CRS", "SRS")
    return document


def matrix_set(name, crs, corner, matrices):
    """`matrices` has the scale and the number of columns of each, by its name."""
    written = "".join(
        f"""<TileMatrix><ows:Identifier>{key}</ows:Identifier><ScaleDenominator>{scale}</ScaleDenominator>
        <TopLeftCorner>{corner}</TopLeftCorner><TileWidth>256</TileWidth><TileHeight>256</TileHeight>
        <MatrixWidth>{columns}</MatrixWidth><MatrixHeight>{columns}</MatrixHeight></TileMatrix>"""
        for key, (scale, columns) in matrices.items()
    )
    heading = f"<ows:Identifier>{name}</ows:Identifier><ows:SupportedCRS>{crs}</ows:SupportedCRS>"
    return {name: f"<TileMatrixSet>{heading}{written}</TileMatrixSet>"}


def national(finest=0.2, corner="-46133.17  6301219.54"):
    return matrix_set("utm", "urn:ogc:def:crs:EPSG::25832", corner, {"14": (finest / 0.00028, 30000)})


def mercator(scale=MERCATOR_SCALE / 2**19, corner="-20037508.3428 20037508.3428", columns=2**19):
    return matrix_set("web", "EPSG:3857", corner, {"19": (scale, columns)})


def wmts(sets, inside="", encodings=("KVP",)):
    def operation(name):
        methods = "".join(
            f"""<ows:Get xlink:href="{SITE}/{encoding.lower()}"><ows:Constraint name="GetEncoding"><ows:AllowedValues>
            <ows:Value>{encoding}</ows:Value></ows:AllowedValues></ows:Constraint></ows:Get>"""
            for encoding in encodings
        )
        return f'<ows:Operation name="{name}"><ows:DCP><ows:HTTP>{methods}</ows:HTTP></ows:DCP></ows:Operation>'

    links = "".join(f"<TileMatrixSetLink><TileMatrixSet>{name}</TileMatrixSet></TileMatrixSetLink>" for name in sets)
    return f"""<Capabilities xmlns="http://www.opengis.net/wmts/1.0" xmlns:ows="http://www.opengis.net/ows/1.1"
        xmlns:xlink="http://www.w3.org/1999/xlink" version="1.0.0">
      <ows:OperationsMetadata>{operation("GetCapabilities")}{operation("GetTile")}</ows:OperationsMetadata>
      <Contents><Layer><ows:Identifier>ortho</ows:Identifier><Format>image/jpeg</Format>{inside}{links}</Layer>
        <Layer><ows:Identifier>other</ows:Identifier><Style/><ows:WGS84BoundingBox/></Layer>
        {"".join(sets.values())}</Contents></Capabilities>"""


@pytest.mark.parametrize("old", [False, True])
def test_a_layer_inherits_its_systems_and_extent_whatever_its_metadata_lack(old):
    slips = "<MetadataURL><OnlineResource/></MetadataURL><Attribution><LogoURL/></Attribution><Style/>"
    offered = service(wms(slips, old=old), layer=None)
    assert (offered.layer, offered.extent) == ("ortho", (5, 50, 9, 53))
    assert request_of(offered)[2]["SRS" if old else "CRS"] == "EPSG:25832"


def test_an_extent_that_cannot_be_read_limits_nothing():
    assert service(wms().replace(">5<", ">5,86<")).extent is None
    assert service(wms().replace(">5<", ">NaN<")).extent is None


@pytest.mark.parametrize(
    ("systems", "inside", "expected"),
    [
        ("CRS:84 EPSG:3034 EPSG:3035 EPSG:25832 EPSG:31466 EPSG:4647 EPSG:3857", "", "EPSG:25832"),
        ("EPSG:4326 EPSG:3035 EPSG:2193 EPSG:3857", "", "EPSG:3857"),
        ("EPSG:31466 EPSG:25832", '<BoundingBox CRS="CRS:84"/><BoundingBox CRS="EPSG:25832"/>', "EPSG:25832"),
    ],
)
@pytest.mark.parametrize("old", [False, True])
def test_a_national_grid_goes_before_that_of_a_continent(systems, inside, expected, old):
    assert request_of(service(wms(inside, systems, old=old)))[0].crs == expected


@pytest.mark.parametrize(
    ("places", "expected", "has_key"),
    [
        (("http://inner.example:8080/wms?",) * 2, "maps.example/ows", True),
        ((f"{SITE}/ows?layer_id=7", f"{SITE}/dop?map=dop"), "maps.example/dop", True),
        ((f"{SITE}/ows?layer_id=7", "https://survey.example/dop?map=dop"), "survey.example/dop", False),
    ],
)
def test_a_catalogue_is_followed_to_its_service_and_a_server_behind_a_proxy_is_not(places, expected, has_key):
    _, place, query = request_of(service(wms(places=places), f"{SITE}/ows?key=K"))
    assert (place, "key" in query, "map" in query) == (expected, has_key, "dop" in expected)


@pytest.mark.parametrize(
    ("given", "expected"),
    [("text/xml", "image/png"), ("image/tiff", "image/png"), ("image/JPEG", "image/jpeg"), ("jpeg", "image/jpeg")],
)
def test_a_format_in_the_address_counts_only_if_it_is_one_for_tiles(given, expected):
    document = wms(formats=("image/tiff", "image/jpeg", "image/png8", "image/png"))
    assert request_of(service(document, f"{SITE}/ows?FORMAT={given}"))[2]["FORMAT"] == expected


def test_a_png_in_full_colour_goes_before_jpeg_where_the_plain_one_has_a_palette(tmp_path):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 255, (256, 256, 3), np.uint8))
    picture.save(tmp_path / "full.png")
    picture.convert("P").save(tmp_path / "palette.png")

    def application(environ, start_response):
        start_response("200 OK", [])
        if "GetCapabilities" in environ["QUERY_STRING"]:
            return [wms(formats=("image/jpeg", "image/png", "image/png8", "image/png32")).encode()]
        return [(tmp_path / ("full.png" if "png32" in environ["QUERY_STRING"] else "palette.png")).read_bytes()]

    with map_server.serving(application) as server:
        level, _ = Chooser(connect(Client(Address(f"{server.url}/wms")), None), wish(gsd=0.2)).choose()
    assert level.request["FORMAT"] == "image/png32"


def test_a_wmts_is_asked_with_its_default_style_and_a_value_for_every_dimension():
    inside = """<Style><ows:Identifier>grey</ows:Identifier></Style>
      <Style isDefault="1"><ows:Identifier>colour</ows:Identifier></Style>
      <Dimension><ows:Identifier>Time</ows:Identifier><Default>2024</Default><Value>2021</Value></Dimension>
      <Dimension><ows:Identifier>Season</ows:Identifier><Value>spring</Value></Dimension>"""
    query = request_of(service(wmts(national(), inside)))[2]
    assert (query["STYLE"], query["TIME"], query["SEASON"]) == ("colour", "2024", "spring")
    assert request_of(service(wmts(national(), inside), f"{SITE}/ows?time=2021"))[2]["TIME"] == "2021"


@pytest.mark.parametrize(
    ("path", "encodings", "has_template", "expected"),
    [
        ("/ows", ("RESTful", "KVP"), True, "maps.example/ows"),
        ("/ows", ("REST",), True, "tiles.example/utm/14"),
        ("/capabilities.xml", ("KVP",), True, "tiles.example/utm/14"),
        ("/capabilities.xml", ("RESTful", "KVP"), False, "maps.example/kvp"),
    ],
)
def test_a_wmts_is_asked_in_a_way_that_it_takes(path, encodings, has_template, expected):
    template = "https://tiles.example/{TileMatrixSet}/{TileMatrix}"
    inside = f'<ResourceURL format="image/jpeg" resourceType="tile" template="{template}"/>' * has_template
    assert request_of(service(wmts(national(), inside, encodings), SITE + path))[1] == expected


def test_a_layer_in_several_parts_has_the_extent_of_all():
    box = "<ows:WGS84BoundingBox><ows:LowerCorner>{}</ows:LowerCorner><ows:UpperCorner>{}</ows:UpperCorner>"
    inside = "".join(box.format(*part) + "</ows:WGS84BoundingBox>" for part in (("5 50", "9 53"), ("55 -22", "56 -20")))
    assert service(wmts(national(), inside)).extent == (5, -22, 56, 53)


def test_a_set_that_ends_too_coarse_gives_way_to_one_that_goes_on():
    assert request_of(service(wmts(mercator() | national(0.25))))[0].crs == "EPSG:25832"
    assert request_of(service(wmts(mercator() | national(0.6))))[0].crs == "EPSG:3857"
    assert request_of(service(wmts(mercator() | national(0.25))), zoom=19)[0].crs == "EPSG:3857"


@pytest.mark.parametrize(
    "written",
    [
        mercator(),
        mercator(scale=1066.36),
        mercator(corner="-2.003750834E7 2.0037508E7"),
        mercator(scale=1128.4994, corner="20037508.3427892 -20037508.3427892"),  # for 96 dpi, and north first
    ],
)
def test_tiles_of_the_whole_world_lie_where_they_belong(written):
    level = request_of(service(wmts(written)))[0]
    east, north = math.radians(PLACE.x), math.asinh(math.tan(math.radians(PLACE.y)))
    expected = 2**27 * (0.5 + np.array([east, -north]) / (2 * math.pi))
    np.testing.assert_allclose(level.pixel_at(PLACE), expected, atol=0.01, rtol=0)


def test_a_matrix_with_pixels_of_its_own_keeps_them():
    level = request_of(service(wmts(mercator(scale=0.3 / 0.00028, columns=521_811))))[0]
    assert level.pixel == pytest.approx((0.3, 0.3))


@pytest.mark.parametrize("written", [national(corner="0"), national(finest=0), national(corner="nan 0")])
def test_a_grid_that_cannot_be_read_is_named(written):
    with pytest.raises(PvTfError, match="breaks the standard in the tile matrix set utm"):
        request_of(service(wmts(written)))
