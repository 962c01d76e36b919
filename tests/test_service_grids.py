"""Reading a service's address, CRS and grid, without a server."""

import numpy as np
import pytest
from PIL import Image

from pv_tf.geo.services.address import Address, may_be_service
from pv_tf.geo.services.levels import Level, crs_named, has_north_first
from pv_tf.geo.services.matrices import zooms_of
from pv_tf.geo.services.own_pixels import magnified_pixel, own_level
from tests.drawing import EAST, NORTH, UTM

MAGNIFIED_GSD = magnified_pixel(UTM)


def magnified(size, offset, method, turn=0.0):
    """What a WMS draws of a source whose first pixel lies `offset` metres east and south of a round place."""
    source = Image.fromarray(np.random.default_rng(0).integers(60, 200, (400, 400), np.uint8))
    corner = (EAST + 5.3, NORTH - 4.1)
    level = Level(crs=UTM, corner=corner, pixel=(MAGNIFIED_GSD,) * 2, tile=(512, 512), request={})
    step = MAGNIFIED_GSD / size
    matrix = (step, turn * step, (5.3 - offset) / size, -turn * step, step, (4.1 - offset) / size)
    return np.asarray(source.transform((512, 512), Image.AFFINE, matrix, method)), level, (0, 0)


@pytest.mark.parametrize("method", [Image.NEAREST, Image.BILINEAR])
@pytest.mark.parametrize(("size", "offset"), [(0.1, 0), (0.125, 0), (0.2, 0.1), (0.25, 0), (0.4, 0.13)])
def test_a_magnified_picture_shows_the_pixels_behind_it(size, offset, method):
    own = own_level(*magnified(size, offset, method))
    assert own.pixel == (size, size)
    pixels = np.array([own.corner[0] - EAST - offset, NORTH - offset - own.corner[1]]) / size
    np.testing.assert_allclose(pixels, pixels.round(), atol=0.03)


@pytest.mark.parametrize("method", [Image.NEAREST, Image.BILINEAR])
def test_a_picture_in_another_crs_shows_none(method):
    assert own_level(*magnified(0.2, 0, method, turn=0.01)) is None


@pytest.mark.parametrize(
    ("name", "crs", "is_swapped"),
    [
        ("EPSG:4326", "EPSG:4326", True),
        ("CRS:84", "EPSG:4326", False),
        ("urn:ogc:def:crs:OGC:1.3:CRS84", "EPSG:4326", False),
        ("urn:ogc:def:crs:EPSG:6.18:3:3857", "EPSG:3857", False),
        ("EPSG:900913", "EPSG:3857", False),
        ("http://www.opengis.net/def/crs/EPSG/0/25832", "EPSG:25832", False),
        ("urn:ogc:def:crs:EPSG::2180", "EPSG:2180", True),
        ("EPSG:31468", "EPSG:31468", True),
        ("urn:ogc:def:crs:OGC:2:84", "EPSG:4326", False),
        ("urn:ogc:def:crs:EPSG:2056", "EPSG:2056", False),
        ("IGNF:LAMB93", "EPSG:2154", False),
    ],
)
def test_systems_and_their_axes(name, crs, is_swapped):
    assert (crs_named(name), has_north_first(name)) == (crs, is_swapped)


def test_a_name_that_merely_ends_in_a_number_is_no_code():
    assert not any(map(crs_named, ["IGNF:UTM31W84", "urn:ogc:def:crs:IGNF::UTM20W84", "AUTO2:42001", "EPSG:0"]))


def test_zoom_levels_are_read_from_the_names_of_matrices():
    assert zooms_of(["EPSG:3857:18", "EPSG:3857:19"]) == [18, 19]
    assert zooms_of(["L07", "L08"]) == [7, 8]
    assert zooms_of(["0.50", "0.25"]) == zooms_of(["1:1000", "1:500"]) == [0, 1]


def test_files_on_a_server_are_not_taken_for_services():
    assert not any(map(may_be_service, ["https://a.example/wms/ortho.tif?sig=1", "s3://bucket/wms", "wms.xml"]))
    assert all(map(may_be_service, ["https://a.example/{z}/{x}/{y}.png", "WMTS:https://a.example/caps"]))


def test_a_key_goes_to_no_other_host():
    address = Address("https://ann:secret@a.example/wmts/capabilities.xml?key=K")
    assert address.asking({}, "http://a.example:8080/1/2.png") == "https://ann:secret@a.example/1/2.png?key=K"
    assert address.asking({}, "https://b.example/1/2.png?v=3") == "https://b.example/1/2.png?v=3"
    assert address.asking({}, "https://a.example/1/2.png?KEY=old").endswith("/2.png?key=K")


def test_a_new_key_is_the_same_service_and_another_year_is_not():
    first, renewed, later = (
        Address(f"https://a.example/wms?{query}")
        for query in ("apikey=A&TIME=2020", "TIME=2020&apikey=B", "apikey=A&TIME=2023")
    )
    assert first.identity == renewed.identity != later.identity
