"""Many sheets in one job: joining, failing, resuming, and leaving other files alone."""

import errno
import pathlib
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import rasterio
import shapely
from affine import Affine

import pv_tf
from pv_tf.core.errors import PvTfError
from pv_tf.core.outputs import OutputFolder
from pv_tf.geo import reader
from pv_tf.geo.ground import reproject_points
from pv_tf.inference.segmenter import Segmenter
from pv_tf.mapping import ordering
from tests.drawing import UTM, box_mask, grid, painted, write_blue_model, write_image, write_raster
from tests.helpers import PV_TF, Map, call, run, start, wait_for

IMAGE = painted(box_mask())
SCENE = painted(box_mask([(10, 10, 60, 40), (270, 50, 330, 90), (280, 260, 340, 330), (50, 296, 90, 303)], 600, 600))


def write_sheets(folder, image=SCENE, side=300, overlap=0, **profile):
    for row in range(0, image.shape[0], side):
        for column in range(0, image.shape[1], side):
            part = image[row : row + side + overlap, column : column + side + overlap]
            write_raster(folder / f"{row}_{column}.tif", part, grid(0.2, column, row), **profile)
    return folder


@pytest.mark.parametrize("overlap", [0, 25, 200])
def test_cut_sheets_give_the_whole_scenes_arrays(tmp_path, mapped, overlap):
    whole, cut = (
        mapped(write_raster(tmp_path / "whole.tif", SCENE)),
        mapped(write_sheets(tmp_path / "in", overlap=overlap)),
    )
    assert sorted(cut.layer()["area_m2"]) == pytest.approx(sorted(whole.layer()["area_m2"]), rel=1e-4)
    assert cut.summary["covered_km2"] == pytest.approx(whole.summary["covered_km2"], rel=1e-4)
    assert set(shapely.get_num_coordinates(cut.layer()["shape"])) == {5}


@pytest.fixture
def no_quilts(monkeypatch):
    monkeypatch.setattr("pv_tf.mapping.planning.LONGEST_PATCH", 0)


def test_neighbouring_sheets_are_context(tmp_path, mapped, no_quilts):
    model = write_blue_model(tmp_path / "wide", reach=5)
    whole = mapped(write_raster(tmp_path / "whole.tif", SCENE), model=model).mask()[:300, :300]
    assert (mapped(write_sheets(tmp_path / "in"), model=model).mask("0_0") == whole).all()
    assert (mapped(tmp_path / "in/0_0.tif", model=model).mask() != whole).any()


def test_neighbours_on_another_grid_are_context_too(tmp_path, mapped):
    model = write_blue_model(tmp_path / "wide", reach=5)
    whole = mapped(write_raster(tmp_path / "whole.tif", SCENE[:300]), model=model).mask()[:, :300]
    write_raster(tmp_path / "in/west.tif", SCENE[:300, :300])
    write_raster(tmp_path / "in/east.tif", SCENE[299::-1, 300:], grid(0.2, 300, 300) * Affine.scale(1, -1))
    assert (mapped(tmp_path / "in", model=model).mask("west") == whole).all()


def test_small_sheets_are_decoded_once_unless_memory_is_short(tmp_path, mapped, monkeypatch, no_quilts):
    folder, read_raw, reads = write_sheets(tmp_path / "in", side=100), reader.SheetReader.read_raw, []
    monkeypatch.setattr(reader.SheetReader, "read_raw", lambda *given: reads.append(given) or read_raw(*given))
    monkeypatch.setattr("pv_tf.mapping.inference.MOST_READERS", 1)
    roomy = (mapped(folder).folder / "panels.csv").read_text()
    assert len(reads) == 36
    for module in (reader, ordering):
        monkeypatch.setattr(module, "RECALLED_BYTES", 15 * 100 * 100 * 4)  # two lanes of three
    assert (mapped(folder).folder / "panels.csv").read_text() == roomy
    assert 36 < len(reads) - 36 < 2 * 36


def test_a_sheet_wider_than_the_cache_is_mapped_in_lanes(tmp_path, mapped, monkeypatch):
    mask = box_mask([(100, 100, 2900, 2900)], 3000, 3000)
    monkeypatch.setattr(ordering, "USABLE_CACHE_BYTES", 1)
    assert (mapped(write_raster(tmp_path / "a.tif", painted(mask), tiled=True)).mask() == mask).all()


def test_blocks_in_another_compression_still_serve(tmp_path, mapped, monkeypatch):
    sheet, output = write_raster(tmp_path / "a.tif", IMAGE), tmp_path / "map"
    first = mapped(sheet, output=output).summary
    (block,) = output.glob("blocks/*/*.tif")
    with rasterio.open(block) as raster:
        levels = raster.read(1)
    write_image(block, levels, compress="zstd")
    monkeypatch.delattr(Segmenter, "stream")
    assert mapped(sheet, output=output).summary == first


def test_min_area_applies_after_pieces_are_joined(tmp_path, mapped):
    result = mapped(write_sheets(tmp_path / "in"), min_area=10)
    assert min(result.layer()["area_m2"]) == pytest.approx(40 * 7 * 0.04, rel=0.01)


def test_an_array_across_block_corners_is_one_polygon_with_its_hole(tmp_path, mapped):
    mask = box_mask([(100, 100, 2900, 2900)], 3000, 3000) & ~box_mask([(1200, 1200, 2700, 2700)], 3000, 3000)
    result = mapped(write_raster(tmp_path / "a.tif", painted(mask), tiled=True))
    (shape,) = result.layer()["shape"]
    assert len(list(result.folder.glob("blocks/*/*.tif"))) == 4
    assert (len(shape.interiors), shape.area) == (1, pytest.approx(mask.sum() * 0.04))


def test_two_utm_zones_and_a_far_sheet(tmp_path, mapped):
    border = np.array([[12.0, 48.0]])
    (west_x, west_y), (east_x, east_y) = (reproject_points(border, "EPSG:4326", crs)[0] for crs in (UTM, "EPSG:32633"))
    west, east = painted(box_mask([(150, 90, 220, 130)], 220)), painted(box_mask([(0, 90, 70, 130)], 220))
    write_raster(tmp_path / "in/west.tif", west, Affine(0.2, 0, west_x - 40, 0, -0.2, west_y + 22))
    write_raster(tmp_path / "in/east.tif", east, Affine(0.2, 0, east_x - 4, 0, -0.2, east_y + 22), "EPSG:32633")
    write_raster(tmp_path / "in/far.tif", IMAGE)
    panels = mapped(tmp_path / "in").layer()
    assert panels["crs"] == "EPSG:4326"
    assert panels["area_m2"][panels["source"] != "far.tif"] == pytest.approx([20 * 8], rel=0.05)
    assert len(panels["id"]) == 4


def test_same_names_sidecars_and_old_results(tmp_path, mapped):
    folder = tmp_path / "in"
    for number, name in enumerate(("x/a.tif", "y/a.tif", "y/A.png", "a_2.tif")):
        write_raster(folder / name, IMAGE, grid(column=1000 * number))
    (folder / "._a.tif").write_bytes(b"a resource fork")
    first = mapped(folder, output=folder / "map")
    shutil.copy(folder / "map/masks/a.tif", folder / "stray_mask.tif")
    for result in (first, mapped(folder, output=folder / "map"), mapped(f"{folder}/**/*")):
        assert (result.summary["count"], result.summary["failed"]) == (12, [])
        assert len({path.name.lower() for path in result.folder.glob("masks/*.tif")}) == 4
    assert set(first.layer()["source"]) == {"x/a.tif", "y/a.tif", "A.png", "a_2.tif"}


@pytest.mark.parametrize(("later", "shift"), [(IMAGE, 0), (IMAGE[::-1], 0), (IMAGE[::-1], 80)])
def test_two_flights_are_refused(tmp_path, mapped, later, shift):
    write_raster(tmp_path / "in/2023.tif", IMAGE)
    write_raster(tmp_path / "in/2025.tif", later, grid(column=shift))
    with pytest.raises(PvTfError, match=r"2023\.tif.*2025\.tif.*two flights"):
        mapped(tmp_path / "in")


def test_sheets_that_share_a_frame_but_no_ground_are_mapped(tmp_path, mapped):
    west = (np.arange(256) < 130)[:, None]
    inputs = [
        write_raster(tmp_path / f"{number}.tif", IMAGE * side, nodata=0) for number, side in enumerate((west, ~west))
    ]
    assert mapped(*inputs).summary["count"] == 3


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg", "jp2"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_truncated_sheet_fails_alone_and_is_retried(tmp_path, blue_model, suffix, kept):
    folder, output = write_sheets(tmp_path / "in"), tmp_path / "map"
    noisy = (SCENE[:300, :300] + np.random.default_rng(0).integers(0, 9, (300, 300, 3))).astype(np.uint8)
    bad = write_raster(folder / f"bad.{suffix}", noisy, grid(column=600))
    good = bad.read_bytes()
    bad.write_bytes(good[: int(kept * len(good))])
    assert call("predict", folder, f"--output={output}", f"--model={blue_model}") == 1
    assert [failure["input"] for failure in Map(output).summary["failed"]] == [bad.name]
    assert Map(output).summary["count"] == 4
    assert not (output / "masks/bad.tif").exists()
    bad.write_bytes(good)
    assert call("predict", folder, f"--output={output}", f"--model={blue_model}") == 0
    assert Map(output).summary["count"] == 8


def test_a_plain_image_among_sheets_is_named(tmp_path, mapped):
    write_image(write_sheets(tmp_path / "in") / "logo.png", IMAGE)
    assert [failure["input"] for failure in mapped(tmp_path / "in").summary["failed"]] == ["logo.png"]


def test_a_killed_job_carries_on(tmp_path, mapped, blue_model):
    folder, output = write_sheets(tmp_path / "in", np.tile(SCENE, (4, 4, 1)), 400), tmp_path / "killed"
    command = (*PV_TF, "predict", folder, f"--output={output}", f"--model={blue_model}")
    with start(*command) as process:
        wait_for(lambda: len(list(output.glob("blocks/*/[0-9]*.tif"))) >= 3, process)
        process.kill()
    done = {path: path.stat().st_mtime_ns for path in output.glob("blocks/*/[0-9]*.tif")}
    assert len(done) < 36
    run(*command)
    assert {path: path.stat().st_mtime_ns for path in done} == done
    assert (output / "panels.csv").read_text() == (mapped(folder).folder / "panels.csv").read_text()
    assert not list(output.rglob(".partial*"))


def test_second_pass_options_need_no_inference(tmp_path, mapped, monkeypatch):
    sheet, output = write_raster(tmp_path / "a.tif", IMAGE), tmp_path / "map"
    assert mapped(sheet, output=output).summary["count"] == 3
    monkeypatch.delattr(Segmenter, "stream")
    assert mapped(sheet, output=output, min_area=50, threshold=0.6, tilt=0).summary["count"] == 2


def test_another_job_is_refused_and_overwrite_spares_other_files(tmp_path, mapped):
    first, second = (write_raster(tmp_path / f"{name}.tif", IMAGE) for name in "ab")
    output = mapped(first, output=tmp_path / "map").folder
    (output / "masks/notes.txt").write_text("mine")
    with pytest.raises(PvTfError, match="model changed"):
        mapped(first, output=output, model=write_blue_model(tmp_path / "other", reach=3))
    with pytest.raises(PvTfError, match=r"b\.tif changed"):
        mapped(second, output=output)
    write_raster(first, IMAGE[::-1])
    with pytest.raises(PvTfError, match=r"a\.tif changed"):
        mapped(first, output=output)
    mapped(second, output=output, overwrite=True)
    assert sorted(path.name for path in (output / "masks").iterdir()) == ["b.qml", "b.tif", "notes.txt"]


def test_a_users_file_is_never_replaced(tmp_path, mapped):
    sheet = write_raster(tmp_path / "work/masks/a.tif", IMAGE)
    with pytest.raises(PvTfError, match="did not write it"):
        mapped(sheet, output=tmp_path / "work", overwrite=True)
    with rasterio.open(sheet) as raster:
        assert raster.count == 3


def test_overwrite_deletes_nothing_outside_the_folder(tmp_path, mapped):
    sheet = write_raster(tmp_path / "a.tif", IMAGE)
    job = mapped(sheet, output=tmp_path / "map").folder / "job.json"
    job.write_text(job.read_text().replace('"panels.csv"', '"../a.tif"'))
    with pytest.raises(PvTfError, match="outside"):
        mapped(sheet, output=tmp_path / "map", overwrite=True)
    assert sheet.exists() and (tmp_path / "map/panels.gpkg").exists()


def test_one_writer_at_a_time(tmp_path, mapped):
    with OutputFolder(tmp_path / "map", "predict", {}, False), pytest.raises(PvTfError, match="another pv-tf"):
        mapped(write_raster(tmp_path / "a.tif", IMAGE), output=tmp_path / "map")


@pytest.mark.parametrize("writes", [1, 3, 6, 8])
def test_a_full_disk_leaves_nothing_half_written(tmp_path, mapped, monkeypatch, writes):
    sheet, output, write = write_raster(tmp_path / "a.tif", IMAGE), tmp_path / "full", pathlib.Path.write_bytes
    remaining = list(range(writes - 1))

    def fill_up(path, content):
        if remaining:
            remaining.pop()
            return write(path, content)
        write(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(pathlib.Path, "write_bytes", fill_up)
        mapped(sheet, output=output)
    assert not [path for path in output.rglob("*") if path.is_file() and path.stat().st_size == 10]
    assert not (output / "summary.json").exists()
    assert mapped(sheet, output=output).summary["count"] == 3


def test_an_output_folder_with_the_punctuation_of_a_url(tmp_path, blue_model):
    output = tmp_path / "new!" / "a;b?c"
    pv_tf.map_imagery(write_raster(tmp_path / "a.tif", IMAGE), output, model=blue_model)
    shutil.copy(output / "panels.gpkg", tmp_path)
    assert len(Map(tmp_path).layer()["id"]) == 3


def test_a_containers_cpu_quota_is_heeded():
    """In a mount namespace of its own, where the control groups are plain files."""
    script = 'mount -t tmpfs none /sys/fs/cgroup && echo 100000 100000 > /sys/fs/cgroup/cpu.max && exec "$@"'
    prefix = ("unshare", "--mount", "--map-root-user", "sh", "-c", script, "sh")
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare for a mount namespace")
    assert run(*prefix, sys.executable, "-c", "import pv_tf.core.concurrency as c; print(c.cores())").stdout == "1\n"


def test_a_graph_that_does_not_fit_its_card_is_refused(tmp_path):
    model = write_blue_model(tmp_path / "model")
    (model / "model.json").write_text((model / "model.json").read_text().replace("128", "160"))
    with pytest.raises(PvTfError, match="unlike its card"):
        pv_tf.load_model(model, "openvino").predict(IMAGE)
    graph = onnx.load(model / "model.onnx")
    graph.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "rows"
    onnx.save(graph, model / "model.onnx")
    with pytest.raises(PvTfError, match="cannot be loaded"):
        pv_tf.load_model(model, "openvino")


def test_the_imagery_folder_can_be_the_output_folder(tmp_path, mapped):
    folder = write_sheets(tmp_path / "in")
    for _ in range(2):
        assert len(mapped(folder, output=folder).summary["sheets"]) == 4
    assert len(mapped(tmp_path).summary["sheets"]) == 4
