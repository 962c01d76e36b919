import gc

import pytest
from hypothesis import settings

from pv_tf.core.libraries import start_tensorflow
from tests import drawing, helpers
from tests.browser import browser, visit  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # graphs are millions of objects, which the collector would go through again and again


@pytest.fixture(scope="session")
def tensorflow():
    start_tensorflow()
    import tensorflow

    return tensorflow


@pytest.fixture(scope="session")
def blue_model(tmp_path_factory):
    return drawing.write_blue_model(tmp_path_factory.mktemp("blue_model"))


@pytest.fixture
def mapped(blue_model, tmp_path):
    """Map with the blue model into a new folder."""

    def run(*inputs, output=None, **options):
        return helpers.Map.of(
            inputs, output or tmp_path / f"map{len(list(tmp_path.glob('map*')))}", blue_model, options
        )

    return run


@pytest.fixture
def refusal(capsys):
    """Run a verb that must refuse, and return its one line."""

    def run(verb, *arguments):
        capsys.readouterr()
        assert helpers.call(verb, *arguments) == 2
        errors = capsys.readouterr().err
        assert "Traceback" not in errors
        assert errors.splitlines()[-1].startswith("error: ")
        return errors.splitlines()[-1]

    return run


@pytest.fixture(scope="session")
def records(tmp_path_factory):
    """Records of drawn suburbs: 16 tiles of 128 px to train on, and 4 each to validate and test."""
    folder = tmp_path_factory.mktemp("suburbs")
    drawing.write_suburbs(folder / "tiles")
    assert (
        helpers.call("prepare", folder / "tiles", "--gsd=0.2", "--tile_size=128", f"--output={folder / 'records'}") == 0
    )
    return folder / "records"
