"""The kinds of labels that people bring."""

import json

import numpy as np
import pyogrio
import pytest
import shapely

from pv_tf.records.manifest import open_records
from tests.drawing import BOXES, box_mask, grid, ground_box, painted, write_image, write_layer, write_raster
from tests.helpers import call, tiles_of

MASK = box_mask()
IMAGE, ONES = painted(MASK), MASK.astype(np.uint8)
RINGS = [[left, top, right, top, right, bottom, left, bottom] for left, top, right, bottom in BOXES]


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def flags(tmp_path):
    return (f"--output={tmp_path / 'records'}", "--split=1,0,0")


@pytest.fixture
def prepared(source, flags, tmp_path):
    def run(*more):
        assert call("prepare", source, *flags, *more) == 0
        return tiles_of(tmp_path / "records")

    return run


@pytest.mark.parametrize(
    ("name", "pixels", "profile"),
    [
        ("masks/a.png", ONES, {}),
        ("masks/a.png", ONES, {"nbits": 1}),
        ("labels/a.tif", ONES * 255, {"nodata": 0}),
        ("masks/a_mask.png", ONES, {"palette": {0: (0, 0, 0), 1: (128, 0, 0)}}),
        ("masks/a.png", 1 - ONES, {"palette": {0: (255, 255, 255), 1: (0, 0, 0)}}),
        ("masks/a.png", ONES[..., None] * np.uint8([255, 0, 0]), {}),
        ("masks/a.png", np.dstack([255 + 0 * IMAGE, ONES * 255]), {}),
        ("masks/a.tif", ONES.astype(np.float32), {}),
        ("images/a_label.bmp", ONES * 211, {}),
    ],
)
def test_mask_encodings_give_the_same_records(source, prepared, name, pixels, profile):
    write_image(source / "images/a.png", IMAGE)
    write_image(source / name, pixels, **profile)
    (tile,) = prepared()
    assert (tile.mask == MASK).all() and (tile.image == IMAGE).all() and tile.valid.all()


def test_several_classes_are_listed_and_can_be_chosen(source, flags, prepared, refusal):
    write_image(source / "images/a.png", IMAGE)
    write_image(source / "masks/a.png", np.where(MASK, 2, box_mask([(0, 0, 9, 9)]) * 7).astype(np.uint8))
    assert "0, 2, 7" in refusal("prepare", source, *flags)
    assert "no mask holds 3" in refusal("prepare", source, *flags, "--label_values=3")
    assert (prepared("--label_values=2")[0].mask == MASK).all()


def test_jpeg_ringing(source, flags, prepared, refusal):
    write_image(source / "images/a.png", IMAGE)
    write_image(source / "masks/a.jpg", ONES * 255)
    assert "128-255" in refusal("prepare", source, *flags)
    assert (prepared("--label_values=128-255")[0].mask == MASK).all()


def test_missing_and_mismatched_masks(source, flags, refusal):
    write_image(source / "images/a.png", IMAGE)
    assert "a.png has no mask" in refusal("prepare", source, *flags)
    write_image(source / "masks/a.tif", ONES[:100])
    message = refusal("prepare", source, *flags)
    assert "a.tif is 256 x 100" in message and "a.png is 256 x 224" in message


@pytest.mark.parametrize(
    ("name", "crs"), [("a.gpkg", "EPSG:3857"), ("a.geojson", "EPSG:4326"), ("a.shp", "EPSG:25832")]
)
def test_gis_labels_in_any_crs(tmp_path, source, prepared, name, crs):
    write_raster(source / "sheet.tif", IMAGE)
    holed = ground_box(*BOXES[1]).difference(ground_box(120, 110, 130, 120))
    (x0, y0, x1, y1), both = (
        ground_box(200, 100, 240, 141).bounds,
        shapely.MultiPolygon([ground_box(*BOXES[0]), ground_box(*BOXES[2])]),
    )
    bow_tie = shapely.Polygon([(x0, y0), (x1, y1), (x1, y0), (x0, y1)])
    too_thin = ground_box(5.6, 5, 6.4, 200)  # between two columns of pixel centres
    layer = write_layer(tmp_path / name, [both, holed, bow_tie, too_thin, shapely.Polygon(), None], crs)
    (tile,) = prepared(f"--labels={layer}", "--labelled_area=all")
    expected = MASK & ~box_mask([(120, 110, 130, 120)])
    assert (tile.mask != expected).sum() == pytest.approx(40 * 41 / 2, abs=20)
    assert (tile.mask == expected)[~box_mask([(200, 100, 240, 141)])].all()


def test_unlabelled_ground_and_nodata_weigh_nothing(tmp_path, source, flags, prepared, refusal):
    write_raster(source / "sheet.tif", IMAGE * ~box_mask([(40, 40, 50, 50)])[..., None], nodata=0)
    work = write_layer(tmp_path / "work.gpkg", [ground_box(*box) for box in BOXES], layer="panels")
    write_layer(work, [ground_box(0, 0, 120, 224)], layer="checked")
    assert "--labelled_area" in refusal("prepare", source, *flags, f"--labels={work}:panels")
    assert "panels, checked" in refusal("prepare", source, *flags, f"--labels={work}", "--labelled_area=all")
    (tile,) = prepared(f"--labels={work}:panels", f"--labelled_area={work}:checked")
    assert (tile.valid == ~box_mask([(40, 40, 50, 50)])[:, :120]).all()
    assert (tile.mask == MASK[:, :120] & tile.valid).all()


def test_gis_labels_that_cannot_be_placed(tmp_path, source, flags, refusal):
    write_raster(source / "sheet.tif", IMAGE)
    layer = write_layer(tmp_path / "a.shp", [ground_box(5000, 0, 5010, 10)])
    command = ("prepare", source, *flags, f"--labels={layer}", "--labelled_area=all")
    assert "overlaps" in refusal(*command)
    layer.with_suffix(".prj").unlink()
    assert "no known CRS" in refusal(*command)
    pyogrio.raw.write(str(layer), shapely.to_wkb([shapely.Point(1, 1)]), [], [], crs="EPSG:4326", geometry_type="Point")
    assert "points or lines" in refusal(*command)


def test_gis_labels_that_would_be_misread(tmp_path, source, flags, refusal):
    write_raster(source / "sheet.tif", IMAGE)
    layer = write_layer(tmp_path / "a.shp", [ground_box(*box) for box in BOXES], name=["Süd"] * 3)
    command = ("prepare", source, *flags, "--labelled_area=all")
    table = layer.with_suffix(".dbf")
    table.write_bytes(table.read_bytes().replace("ü".encode(), b"\xfc "))
    assert "encoding" in refusal(*command, f"--labels={layer}")
    layer.write_bytes(layer.read_bytes()[:-50])
    assert "shorter than its header" in refusal(*command, f"--labels={layer}")
    layer = write_layer(tmp_path / "a.gpkg", [ground_box(*BOXES[0])]).rename(tmp_path / "a;2.gpkg")
    assert "! or ;" in refusal(*command, f"--labels={layer}")


def test_an_impossible_date_does_not_spoil_a_layer(tmp_path, source, prepared):
    write_raster(source / "sheet.tif", IMAGE)
    layer = write_layer(tmp_path / "a.geojson", [ground_box(*box) for box in BOXES], built=["0000-02-30"] * 3)
    (tile,) = prepared(f"--labels={layer}", "--labelled_area=all")
    assert (tile.mask == MASK).all()


def write_coco(source, segmentations, categories=(1,)):
    for name in ("a", "empty"):
        write_image(source / f"{name}.png", IMAGE)
    document = {
        "images": [
            {"id": number, "file_name": f"{name}.png", "width": 256, "height": 224}
            for number, name in enumerate(("a", "empty"))
        ],
        "categories": [{"id": 1, "name": "PV"}, {"id": 2, "name": "roof"}],
        "annotations": [
            {"image_id": 0, "category_id": category, "segmentation": segmentation, "bbox": [0, 0, 9, 9]}
            for segmentation, category in zip(segmentations, categories, strict=True)
        ],
    }
    (source / "labels.json").write_text(json.dumps(document), encoding="utf-8-sig")


def test_coco_polygons_and_classes(source, flags, prepared, refusal):
    write_coco(source, [RINGS, [[0, 0, 99, 0, 0, 99]]], (1, 2))
    assert "PV, roof" in refusal("prepare", source, *flags)
    labelled, empty = prepared("--classes=pv")
    assert (labelled.mask == MASK).all() and not empty.mask.any()


def test_coco_run_lengths(source, prepared):
    column_major = MASK.T.ravel()
    runs = np.diff([0, *np.flatnonzero(np.diff(column_major)) + 1, MASK.size]).tolist()
    write_coco(source, [{"size": [224, 256], "counts": runs}])
    tiles = [tile for tile in prepared("--tile_size=128") if tile.source == "a.png"]
    assert (np.block([[tiles[0].mask, tiles[1].mask], [tiles[2].mask, tiles[3].mask]]) == MASK).all()


def test_coco_packed_run_lengths():
    from data_prep.readers.coco import run_lengths

    # 40 is 8 with a continuation bit, then 1. The fourth run is stored as 2 - 5, and the fifth as 3 - 1.
    assert run_lengths("X151M2") == [40, 5, 1, 2, 3]


def test_yolo(source, flags, prepared, refusal):
    for name in ("a", "empty"):
        write_image(source / f"images/train/{name}.png", IMAGE)
    (source / "data.yaml").write_text("names:\n  0: roof\n  1: solar\n")
    (source / "labels/train").mkdir(parents=True)
    lines = ["1 " + " ".join(map(str, np.divide(ring, [256, 224] * 4))) for ring in RINGS]
    (source / "labels/train/a.txt").write_text("\r\n".join([*lines, "", "0 0.5 0.5 0.2 0.2"]))
    assert "roof, solar" in refusal("prepare", source, *flags)
    assert "boxes without outlines" in refusal("prepare", source, *flags, "--classes=roof")
    labelled, empty = prepared("--classes=solar")
    assert (labelled.mask == MASK).all() and not empty.mask.any()


def test_coco_boxes_are_not_filled(source, flags, refusal):
    write_coco(source, [[]])
    assert "boxes without outlines" in refusal("prepare", source, *flags)


def test_four_bands_of_sixteen_bits_resampled(tmp_path, source, prepared):
    write_raster(source / "images/a.tif", np.dstack([IMAGE, 200 + ONES]).astype(np.uint16) * 257, grid(0.1))
    write_image(source / "masks/a.png", ONES)
    (tile,) = prepared("--bands=1,2,3,4", "--target_gsd=0.2")
    manifest = open_records(tmp_path / "records").manifest
    assert (manifest.bands, manifest.gsd_range, manifest.value_ranges) == (4, [0.2, 0.2], {"uint16": [0, 65535]})
    assert (tile.image == np.dstack([IMAGE, 200 + ONES])[::2, ::2]).all() and (tile.mask == MASK[::2, ::2]).all()


@pytest.mark.parametrize(
    ("good", "bad"), [('"Polygon"', '"Poligon"'), ("[ [ [ ", "[ [ [ NaN, "), ("[ [ [ ", "[ [ [ null, ")]
)
def test_a_malformed_geojson_feature_is_not_dropped_in_silence(tmp_path, source, flags, refusal, good, bad):
    write_raster(source / "sheet.tif", IMAGE)
    layer = write_layer(tmp_path / "a.geojson", [ground_box(*box) for box in BOXES])
    layer.write_text(layer.read_text().replace(good, bad, 1))
    assert "bad type or coordinate" in refusal("prepare", source, *flags, f"--labels={layer}", "--labelled_area=all")


@pytest.mark.parametrize("kind", ["mask", "layer"])
def test_one_sheet_and_its_labels_named_as_files(tmp_path, flags, kind):
    sheet = write_raster(tmp_path / "ortho.tif", IMAGE)
    if kind == "mask":
        labels = [f"--labels={write_image(tmp_path / 'truth.png', ONES)}"]
    else:
        layer = write_layer(tmp_path / "truth.gpkg", [ground_box(*box) for box in BOXES])
        labels = [f"--labels={layer}", "--labelled_area=all"]
    assert call("prepare", sheet, *flags, *labels) == 0
    assert (tiles_of(tmp_path / "records")[0].mask == MASK).all()
