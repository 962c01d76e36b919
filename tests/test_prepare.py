"""Tiling, splitting, the record format, and the papers' protocols."""

import json

import numpy as np
import pytest
import scipy.ndimage

from pv_tf.records.manifest import SPLITS, open_records
from tests.drawing import box_mask, grid, painted, write_image, write_raster
from tests.helpers import call, tiles_of

MASK = np.tile(box_mask([(20, 40, 80, 70)], 160, 128), (5, 4))


def write_pair(folder, name, mask, transform=None):
    write_raster(folder / f"images/{name}.tif", painted(mask), transform)
    write_image(folder / f"masks/{name}.png", mask.astype(np.uint8))
    return folder


def test_edges_are_derived_before_tiling(tmp_path):
    assert (
        call("prepare", write_pair(tmp_path / "in", "a", MASK), "--tile_size=64", f"--output={tmp_path / 'out'}") == 0
    )
    expected = scipy.ndimage.maximum_filter(MASK, 3) & ~scipy.ndimage.minimum_filter(MASK, 3)
    tiles = tiles_of(tmp_path / "out")
    assert len({tile.position for tile in tiles}) == len(tiles) == 100
    for tile in tiles:
        part = tuple(slice(start, start + 64) for start in tile.position)
        assert (tile.edge == expected[part]).all() and (tile.mask == MASK[part]).all()


def test_tensorflow_reads_the_records(records, tensorflow):
    (shard,), tile = open_records(records).shards("val"), tiles_of(records, ["val"])[0]
    features = tensorflow.train.Example.FromString(
        next(iter(tensorflow.data.TFRecordDataset(str(shard)))).numpy()
    ).features.feature
    assert shard.name == "val-00000-of-00001.tfrecord"
    assert features["image"].bytes_list.value[0] == tile.image.tobytes()
    assert ((tensorflow.io.decode_png(features["mask"].bytes_list.value[0]).numpy()[..., 0] > 0) == tile.mask).all()


def test_overlapping_sheets_share_no_ground_between_splits(tmp_path):
    offsets = {"a.tif": 0, "b.tif": 300}
    for name, offset in offsets.items():
        write_pair(tmp_path / "in", name[0], MASK, grid(column=offset, row=offset))
    assert call("prepare", tmp_path / "in", "--tile_size=64", f"--output={tmp_path / 'out'}") == 0
    ground = np.zeros((3, 1000, 1000), bool)
    for index, split in enumerate(SPLITS):
        for tile in tiles_of(tmp_path / "out", [split]):
            ground[index][
                tuple(slice(start + offsets[tile.source], start + offsets[tile.source] + 64) for start in tile.position)
            ] = True
    assert ground.sum(axis=0).max() == 1
    assert ground[0].sum() > 2 * ground[1].sum() > 0 < ground[2].sum()


def test_split_folders_are_kept_and_only_training_is_thinned(tmp_path):
    for split in ("train", "valid", "test"):
        write_pair(tmp_path / "in" / split, "a", box_mask([(0, 0, 9, 9)], 256, 256))
    assert call("prepare", tmp_path / "in", "--tile_size=64", "--keep_empty=0", f"--output={tmp_path / 'out'}") == 0
    assert open_records(tmp_path / "out").manifest.counts == {"train": 1, "val": 16, "test": 16}


def test_an_empty_split_is_refused_and_the_corrected_command_runs(tmp_path, refusal):
    command = ("prepare", write_pair(tmp_path / "in", "a", MASK), f"--output={tmp_path / 'out'}")
    assert "val split would be empty" in refusal(*command)
    assert not list((tmp_path / "out").rglob("*.tfrecord"))
    assert call(*command, "--tile_size=128") == 0
    written = (tmp_path / "out/manifest.json").stat().st_mtime_ns
    assert call(*command, "--tile_size=128") == 0
    assert (tmp_path / "out/manifest.json").stat().st_mtime_ns == written
    assert "tile_size changed" in refusal(*command, "--tile_size=64")


def test_shards_roll_over(tmp_path, monkeypatch):
    monkeypatch.setattr("pv_tf.records.shards.SHARD_BYTES", 300_000)
    assert (
        call("prepare", write_pair(tmp_path / "in", "a", MASK), "--tile_size=64", f"--output={tmp_path / 'out'}") == 0
    )
    records = open_records(tmp_path / "out")
    records.verify(*SPLITS)
    assert [shard.name for shard in records.shards("train")] == [
        f"train-0000{index}-of-00003.tfrecord" for index in range(3)
    ]
    assert len(tiles_of(tmp_path / "out")) == 100


def test_bdappv(tmp_path, capsys):
    mask = box_mask([(72, 72, 100, 110)], 400, 400)
    for provider, numbers in (("google", range(10)), ("ign", range(2, 10))):
        write_image(tmp_path / f"bdappv/{provider}/img/NOPV.png", painted(mask & False))
        for number in numbers:
            write_image(tmp_path / f"bdappv/{provider}/img/ID{number}.png", painted(mask))
            write_image(tmp_path / f"bdappv/{provider}/mask/ID{number}.png", mask * np.uint8(255))
        assert (
            call("prepare", tmp_path / "bdappv", f"--protocol=bdappv_{provider}", f"--output={tmp_path / provider}")
            == 0
        )
    assert "13303" in capsys.readouterr().err
    assert open_records(tmp_path / "google").manifest.counts == {"train": 6, "val": 2, "test": 2}
    assert (tiles_of(tmp_path / "ign")[0].mask == mask[72:328, 72:328]).all()
    assert call("prepare", tmp_path / "bdappv", f"--output={tmp_path / 'both'}") == 0
    for folders in (("google", "ign"), ("both",)):
        places = {
            (tile.source, split) for name in folders for split in SPLITS for tile in tiles_of(tmp_path / name, [split])
        }
        assert len(places) == len(dict(places))
    assert sorted(tile.gsd for tile in tiles_of(tmp_path / "both") if not tile.mask.any()) == [0.1, 0.2]


def test_jiangsu(tmp_path):
    mask = box_mask([(0, 0, 384, 256), (600, 600, 610, 610)], 1024, 1024)  # a full tile, half a tile, and a speck
    for number, code in enumerate((11, 121, 122, 211, 213)):
        write_image(tmp_path / f"in/PV03/kind{code}/PV03_{number}_1.bmp", painted(mask))
        write_image(tmp_path / f"in/PV03/kind{code}/PV03_{number}_1_label.bmp", mask * np.uint8(code))
    assert call("prepare", tmp_path / "in", "--protocol=jiangsu_pv03", f"--output={tmp_path / 'out'}") == 0
    assert open_records(tmp_path / "out").manifest.counts == {"train": 3, "val": 1, "test": 1}
    assert {(tile.position, tile.gsd, tile.mask.mean()) for tile in tiles_of(tmp_path / "out")} == {
        ((0, 256), 0.3, 0.5)
    }


@pytest.mark.parametrize("suffix", ["json", "geojson"])
def test_duke(tmp_path, suffix):
    square, rows = [[10, 20], [40, 20], [40, 30], [10, 30]], []
    for number in range(11):
        write_image(tmp_path / f"in/part{number % 2}/sheet{number}.tif", painted(box_mask()))
        for vertices in (square, "_NaN_", [5, 5], [[1, 1], [9, 9]], [["_NaN_", "_NaN_"]] * 3):
            rows.append(
                {
                    "image_name": f"sheet{number}",
                    "city": "Fresno" if number else "Oxnard",
                    "polygon_vertices_pixels": vertices,
                }
            )
    document = {"polygons": rows} if suffix == "json" else {"features": [{"properties": row} for row in rows]}
    (tmp_path / f"in/SolarArrayPolygons.{suffix}").write_text(json.dumps(document))
    assert call("prepare", tmp_path / "in", "--protocol=duke", f"--output={tmp_path / 'out'}") == 0
    assert open_records(tmp_path / "out").manifest.counts == {"train": 4, "val": 1, "test": 5}
    assert all((tile.mask == box_mask([(10, 20, 40, 30)])).all() for tile in tiles_of(tmp_path / "out"))
