"""The Python API in a program that has loaded TensorFlow first."""

import sys

from tests.helpers import Map, run
from tests.test_jobs import write_sheets


def test_a_map_is_written_after_tensorflow_is_imported(tmp_path, blue_model):
    program = "import sys, tensorflow, pv_tf; pv_tf.map_imagery(*sys.argv[1:3], model=sys.argv[3])"
    run(sys.executable, "-c", program, write_sheets(tmp_path / "in"), tmp_path / "map", blue_model)
    assert len(Map(tmp_path / "map").layer()["id"]) > 0
