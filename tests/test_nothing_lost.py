"""Finished work and a user's edits outlive reruns, and a stranger's folder reaches nothing outside itself."""

import json
import shutil

import pyogrio
import pytest

import pv_tf
from pv_tf.core.errors import PvTfError, UnreadableInputError
from pv_tf.core.outputs import OutputFolder
from pv_tf.geo.reader import SheetReader
from pv_tf.register.geopackage import JOURNAL_MAGIC
from tests.drawing import box_mask, grid, ground_box, painted, write_blue_model, write_layer, write_raster
from tests.helpers import call
from tests.test_jobs import SCENE, write_sheets

IMAGE = painted(box_mask())


@pytest.fixture
def sheet(tmp_path):
    return write_raster(tmp_path / "a.tif", IMAGE)


def blocks(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("blocks/*/*.tif")}


def edit_job(folder, change):
    job = json.loads((folder / "job.json").read_text())
    change(job)
    (folder / "job.json").write_text(json.dumps(job))


def test_a_failed_read_of_the_only_input_keeps_its_finished_blocks(tmp_path, mapped, monkeypatch):
    monkeypatch.setattr("pv_tf.mapping.planning.block_side", lambda *_: 256)
    sheet, output, read = write_raster(tmp_path / "a.tif", SCENE), tmp_path / "map", SheetReader.read_raw
    monkeypatch.setattr("pv_tf.mapping.job.RecallingReader", SheetReader)

    def fail_in_the_south(reader, sheet, window):
        if window.row_off > 400 and (output / "job.json").exists():
            raise UnreadableInputError("the connection dropped")
        return read(reader, sheet, window)

    with monkeypatch.context() as patch, pytest.raises(PvTfError, match="dropped"):
        patch.setattr(SheetReader, "read_raw", fail_in_the_south)
        mapped(sheet, output=output)
    done = blocks(output)
    assert len(done) == 6 and mapped(sheet, output=output).summary["count"] == 4
    assert blocks(output).items() > done.items()


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_sheet_that_is_out_of_reach_for_one_run_keeps_its_blocks(tmp_path, mapped, overwrite):
    folder, output = write_sheets(tmp_path / "in"), tmp_path / "map"
    before, done = mapped(folder, output=output).summary, blocks(output)
    away = (folder / "0_0.tif").rename(tmp_path / "away.tif")
    (folder / "0_0.tif").write_bytes(away.read_bytes()[:20])
    assert len(mapped(folder, output=output, overwrite=overwrite).summary["failed"]) == 1
    away.replace(folder / "0_0.tif")
    assert not (output / "masks/0_0.tif").exists()
    assert mapped(folder, output=output, overwrite=overwrite).summary == before and blocks(output) == done


def test_overwrite_resumes_the_same_job_and_keeps_the_blocks_of_unchanged_sheets(tmp_path, sheet, mapped):
    output = mapped(sheet, output=tmp_path / "map", overwrite=True).folder
    done = blocks(output)
    assert mapped(sheet, output=output, overwrite=True).summary["count"] == 3 and blocks(output) == done
    far = write_raster(tmp_path / "far.tif", IMAGE, grid(column=9000))
    assert mapped(sheet, far, output=output, overwrite=True).summary["count"] == 6
    assert blocks(output).items() > done.items()
    mapped(sheet, output=output, overwrite=True, model=write_blue_model(tmp_path / "other", reach=3))
    assert len(blocks(output)) == 1 and blocks(output) != done


def test_overwrite_resumes_any_verb(tmp_path):
    for job, kept in (("a", False), ("a", True), ("b", False)):
        with OutputFolder(tmp_path, "train", {"data": job}, overwrite=True) as output:
            assert (tmp_path / "checkpoint").exists() == ("step" in output.state) == kept
            output.claim("checkpoint")
            (tmp_path / "checkpoint").write_text("weights")
            output.save(step=5)


def test_overwrite_mends_damaged_records(tmp_path, records, refusal):
    flags = (records.parent / "tiles", "--gsd=0.2", "--tile_size=128", f"--output={tmp_path}")
    assert call("prepare", *flags) == 0
    (shard,) = tmp_path.glob("val-*")
    good, made = shard.read_bytes(), shard.stat().st_mtime_ns
    assert call("prepare", *flags, "--overwrite") == 0 and shard.stat().st_mtime_ns == made
    shard.write_bytes(good[:100])
    assert "--overwrite" in refusal("prepare", *flags)
    assert call("prepare", *flags, "--overwrite") == 0 and shard.read_bytes() == good


@pytest.mark.parametrize("rerun", ["predict", "another job", "rebuild"])
def test_edited_results_are_kept_under_another_name(tmp_path, sheet, mapped, blue_model, capsys, rerun):
    folder = shutil.copytree(mapped(sheet).folder, tmp_path / "copy", copy_function=shutil.copy)
    model = write_blue_model(tmp_path / "other", reach=3) if rerun == "another job" else blue_model
    command = ("predict", sheet, f"--output={folder}", f"--model={model}", "--overwrite")
    command = ("rebuild", folder) if rerun == "rebuild" else command
    for name in ("panels.edited.gpkg", "panels.edited-2.gpkg"):
        write_layer(folder / "panels.gpkg", [ground_box(0, 0, 9, 9)], layer="mine")
        assert call(*command) == 0
        assert f"panels.gpkg was edited, so it is kept as {name}" in capsys.readouterr().err
        assert "mine" in pyogrio.list_layers(folder / name) and "mine" not in pyogrio.list_layers(
            folder / "panels.gpkg"
        )
    (folder / "panels.csv").write_text("my notes")
    assert call(*command) == call(*command) == 0
    assert (folder / "panels.edited.csv").read_text() == "my notes"
    assert len([path for path in folder.rglob("*edited*") if path.suffix != ".xml"]) == 3


def test_an_edited_export_is_kept_too(tmp_path, blue_model):
    command = ("export onnx", f"--model={blue_model}", f"--output={tmp_path}")
    assert call(*command) == 0
    (tmp_path / "model.json").write_text("mine")
    assert call(*command) == 0 and (tmp_path / "model.edited.json").read_text() == "mine"


def test_a_geopackage_that_is_being_edited_is_left_alone(tmp_path, sheet, mapped):
    folder = mapped(sheet).folder
    (folder / "panels.gpkg-wal").touch()
    with pytest.raises(PvTfError, match="open in another program"):
        mapped(sheet, output=folder, overwrite=True, model=write_blue_model(tmp_path / "other", reach=3))
    assert (folder / "panels.gpkg").exists() and blocks(folder)


@pytest.mark.parametrize("name", ["review.gpkg", "./review.gpkg", "here/review.gpkg"])
def test_no_job_file_makes_the_review_ours(tmp_path, name):
    (tmp_path / "review.gpkg").write_text("decisions")
    (tmp_path / "here").symlink_to(".")
    with OutputFolder(tmp_path, "predict", {"model": 1}, False) as output:
        output.save()
    edit_job(tmp_path, lambda job: job["files"].append(name))
    with OutputFolder(tmp_path, "predict", {"model": 2}, True):
        assert (tmp_path / "review.gpkg").exists()


@pytest.mark.parametrize("link", ["link", "masks", "blocks", "blocks/*", "blocks/*/*.jpg", ".pv-tf.lock", "side_files"])
def test_links_out_of_a_strangers_folder_are_refused(tmp_path, sheet, mapped, blue_model, refusal, link):
    zones = write_layer(tmp_path / "zones.gpkg", [ground_box(0, 0, 99, 99)])
    folder, mine = mapped(sheet, zones=zones).folder, tmp_path / "mine"
    files = [write_raster(mine / name, IMAGE) for name in ("a.tif", "work/b.tif", ".partial-c.tif")]
    before = [file.read_bytes() for file in files]
    place = next(folder.glob(link), folder / link)
    target = files[0] if place.suffix else mine
    if place.exists():
        place.rename(tmp_path / "moved away")
    place.symlink_to(target)
    edit_job(folder, lambda job: job["files"].append("link/a.tif") or job["state"].update(refused=True))
    assert "outside" in refusal("rebuild", folder)
    assert "outside" in refusal("predict", sheet, f"--output={folder}", f"--model={blue_model}", "--overwrite")
    assert [file.read_bytes() for file in files] == before


def test_a_job_file_cannot_waive_overwrite(tmp_path, sheet, mapped):
    folder = mapped(sheet).folder
    edit_job(folder, lambda job: job["state"].update(refused=True))
    with pytest.raises(PvTfError, match="different job"):
        mapped(sheet, output=folder, model=write_blue_model(tmp_path / "other", reach=3))


@pytest.mark.parametrize("change", [{"files": "abc"}, {"files": [1]}, {"state": None}, {"digests": []}])
def test_a_damaged_job_file_is_refused(sheet, mapped, refusal, change):
    folder = mapped(sheet).folder
    edit_job(folder, lambda job: job.update(change))
    assert "job.json is damaged" in refusal("rebuild", folder)


def test_a_journal_that_names_another_file_is_not_rolled_back(sheet, mapped):
    folder = mapped(sheet).folder
    (folder / "panels.gpkg-journal").write_bytes(bytes(512) + JOURNAL_MAGIC)
    with pytest.raises(PvTfError, match="refers to other files"):
        pv_tf.open_map(folder).layer()


@pytest.mark.parametrize("command", [("prepare", "a"), ("compare", "a", "b"), ("match", "a", "b.csv")])
def test_the_output_is_refused_before_any_input_is_read(tmp_path, refusal, command):
    (tmp_path / "job.json").write_text("{}")
    assert "pv-tf did not write it" in refusal(*command, f"--output={tmp_path}")
