"""Labels from a register: only where the model's outlines and the registered power agree."""

import numpy as np
import pytest

from data_prep.readers import register
from pv_tf.records.manifest import open_records
from tests.drawing import EAST, NORTH, UTM, box_mask, painted, write_raster
from tests.helpers import call, tiles_of

# A roof every 40 m. Its panels as pixel bounds about its point, and its rows as (kWp, date).
ROOFS = {
    "right": ((-15, -15, 15, 15), [(36 * 0.21, "2023-05-01")]),
    "old modules": ((-15, -15, 15, 15), [(36 * 0.14, "2009-05-01")]),
    "extended": ((-15, -15, 15, 15), [(18 * 0.21, "2023-01-01"), (18 * 0.21, "2023-06-01")]),
    "mostly missed": ((-5, -5, 5, 5), [(10, "2020-01-01")]),
    "too much": ((-25, -25, 25, 25), [(3, "2020-01-01")]),
    "not built yet": (None, [(8, "2025-03-01")]),
    "built early": ((-15, -15, 15, 15), [(8, "2025-03-01")]),
    "around the flight": ((-15, -15, 15, 15), [(36 * 0.21, "2024-06-15")]),
    "unregistered": ((-15, -15, 15, 15), []),
}
CENTRES = {name: (100 + 200 * (index % 3), 100 + 200 * (index // 3)) for index, name in enumerate(ROOFS)}


@pytest.fixture
def command(tmp_path, blue_model):
    boxes = [np.add(box, CENTRES[name] * 2) for name, (box, _) in ROOFS.items() if box]
    sheet = write_raster(tmp_path / "sheet.tif", painted(box_mask(boxes, 600, 600)))
    lines = ["x,y,kwp,date", ",,5,2020-01-01"]
    for name, (_, rows) in ROOFS.items():
        lines += [f"{EAST + CENTRES[name][0] / 5},{NORTH - CENTRES[name][1] / 5},{kwp},{date}" for kwp, date in rows]
    (tmp_path / "plants.csv").write_text("\n".join(lines))
    options = {"register": tmp_path / "plants.csv", "register_crs": UTM, "model": blue_model, "split": "1,0,0"}
    return "prepare", sheet, *(f"--{name}={value}" for name, value in options.items()), f"--output={tmp_path / 'r'}"


def test_doubtful_ground_stays_unlabelled(command, tmp_path):
    assert call(*command, "--flown=2024-06") == 0
    (tile,) = tiles_of(tmp_path / "r")
    found = {}
    for name, (x, y) in CENTRES.items():
        roof = np.s_[y - 40 : y + 40, x - 40 : x + 40]
        assert tile.valid[roof].all() or not tile.valid[roof].any()
        if tile.valid[roof].all():
            found[name] = tile.mask[roof].sum()
    assert found == pytest.approx({"right": 900, "old modules": 900, "extended": 900, "not built yet": 0}, rel=0.08)
    assert (tmp_path / "r/preview.png").exists()


def test_what_cannot_work_is_refused(command, refusal):
    assert "--flown" in refusal(*command)
    assert "--kwp_unit" in refusal(*command, "--flown=2024", "--kwp_unit=W")
    assert "lies on the imagery" in refusal(*command, "--flown=2024", "--register_crs=EPSG:32633")


def test_the_output_is_judged_before_any_site_is(command, refusal, tmp_path, monkeypatch):
    command = (*command, "--flown=2024-06")
    assert call(*command) == 0
    monkeypatch.setattr(register, "open_segmenter", lambda *_: pytest.fail("the model was started"))
    assert call(*command) == 0
    assert "seed changed" in refusal(*command, "--seed=1")
    assert "is a file" in refusal(*command, f"--output={tmp_path / 'plants.csv'}")
    (tmp_path / "manifest.json").write_text("{}")
    assert "did not write it" in refusal(*command, f"--output={tmp_path}")
    (tmp_path / "plants.csv").write_text((tmp_path / "plants.csv").read_text().replace("2009", "2019"))
    assert "inputs changed" in refusal(*command)


def test_records_outlast_a_refusal_to_overwrite_them(command, refusal, tmp_path):
    command = (*command, "--flown=2024-06")
    assert call(*command) == 0
    before = {path: path.read_bytes() for path in (tmp_path / "r").iterdir()}
    assert "--kwp_unit" in refusal(*command, "--kwp_unit=W", "--overwrite")
    assert {path: path.read_bytes() for path in (tmp_path / "r").iterdir()} == before
    assert call(*command, "--tile_size=320", "--overwrite") == 0
    assert open_records(tmp_path / "r").manifest.tile_size == 320
