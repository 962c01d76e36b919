"""The packaged recipes, and how a flagfile is found."""

import dataclasses
import tomllib

import pytest

from pv_tf.core.cli import parse
from pv_tf.core.recipes import packaged_recipes
from pv_tf.core.settings import as_flagfile
from pv_tf.training.defaults import further_defaults
from pv_tf.training.settings import TrainSettings
from tests.helpers import ROOT, call


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recipe(name):
    return parse(TrainSettings, [f"--flagfile={name}", "--data=a", "--output=b"], further_defaults)[1]


@pytest.mark.parametrize("prefix", ["", "configs/", "./configs/", f"{ROOT}/configs/"])
def test_a_recipe_is_found_by_name_also_from_another_flagfile(tmp_path, prefix):
    ablation = recipe(f"{prefix}ablations/dsfa_table9_1.flags")
    assert (ablation.architecture, ablation.optimizer, ablation.dwa) == ("dsfa_swin", "sgd", "none")
    (tmp_path / "mine.flags").write_text(f"--flagfile={prefix}compact.flags\n--batch_size=3")
    assert (recipe("mine.flags").optimizer, recipe("mine.flags").batch_size) == ("muon", 3)


def test_a_file_of_the_same_name_comes_first_but_not_within_a_recipe(tmp_path):
    (tmp_path / "effi_unet_paper.flags").write_text("--batch_size=3")
    assert recipe("effi_unet_paper.flags").batch_size == 3
    assert recipe("effi_unet_paper_gfm.flags").batch_size == 64


def test_a_wrong_name_is_refused_with_the_nearest(refusal):
    assert "try --flagfile=convnext.flags" in refusal("train", "--flagfile=convnext")
    assert "try --flagfile=ablations/dsfa_table9_2.flags" in refusal("train", "--flagfile=dsfa_table9_2.flags")
    assert "no such file or recipe" in refusal("train", "--flagfile=elsewhere/compact.flags")


@pytest.mark.parametrize("verb", ["train", "tune"])
def test_help_lists_the_recipes(capsys, verb):
    assert call(verb, "--help") == 0
    text = capsys.readouterr().out
    assert "  compact.flags\n      The compact network" in text and "ablations/dsfa_table10_3.flags" in text


def test_no_recipe_gives_an_option_that_its_network_lacks():
    assert {recipe(name).architecture for name in packaged_recipes()} == {
        "compact",
        "convnext",
        "dsfa_swin",
        "effi_unet",
    }


def test_a_flagfile_with_every_option_is_accepted(tmp_path, refusal):
    """Version 0.2.0 wrote train.flags and best.flags so."""
    settings = dataclasses.replace(recipe("compact.flags"), dwa="split")
    (tmp_path / "train.flags").write_text(as_flagfile(settings, ("output", "overwrite", "coarsen")))
    assert recipe("train.flags") == settings
    assert "compact has no --dwa" in refusal("train", "--flagfile=compact.flags", "--dwa=split")


def test_the_package_data_covers_the_recipes():
    patterns = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-data"]["pv_tf"]
    shipped = {path for pattern in patterns for path in (ROOT / "pv_tf").glob(pattern)}
    assert set(packaged_recipes().values()) <= shipped
