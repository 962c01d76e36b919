"""The lists of dependencies agree with one another, and with what the code imports. pyproject.toml is their source."""

import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pv_tf.__main__ import VERBS
from tests.helpers import ROOT

CONFIGURATION = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = ("pv_tf", "data_prep", "export")
TRAINING_VERBS = {"train", "tune", "export saved_model", "evaluate"}  # the last loads Keras for one option
# requirements-edge.txt is for boards that may lack these, and that need none of them to map.
NOT_ON_THE_EDGE = {"grpcio", "openvino", "pandas", "protobuf", "pvlib", "pyyaml"}
BROUGHT_BY_OTHERS = {"affine", "httpx2", "jaxlib", "lxml", "requests"}


def by_name(lines):
    requirements = [Requirement(text) for line in lines if (text := line.partition("#")[0].strip())]
    return {canonicalize_name(requirement.name): requirement for requirement in requirements}


def listed(file):
    return by_name((ROOT / file).read_text().splitlines())


FULL = by_name(CONFIGURATION["project"]["dependencies"])
EXTRAS = by_name(line for lines in CONFIGURATION["project"]["optional-dependencies"].values() for line in lines)
ONLY_FOR_TRAINING = set(CONFIGURATION["tool"]["pv-tf"]["only-for-training"])
ANALYST = {name: FULL[name] for name in FULL.keys() - ONLY_FOR_TRAINING}


def test_the_pinned_versions_are_those_of_all_dependencies_and_lie_in_their_ranges():
    pinned, wanted = listed("requirements.txt"), EXTRAS | FULL
    assert pinned.keys() - BROUGHT_BY_OTHERS == wanted.keys() - BROUGHT_BY_OTHERS - {"pv-tf"}
    for name, pin in pinned.items():
        (version,) = pin.specifier
        assert version.operator == "==" and version.version in wanted.get(name, pin).specifier, name


def test_the_edge_list_is_part_of_the_analysts():
    edge = listed("requirements-edge.txt")
    assert FULL.keys() >= ONLY_FOR_TRAINING
    assert edge == {name: ANALYST.get(name) for name in edge}
    assert ANALYST.keys() - edge.keys() - BROUGHT_BY_OTHERS == NOT_ON_THE_EDGE


def test_whatever_is_imported_is_declared_and_the_analysts_verbs_need_no_more_than_theirs():
    graph = grimp.build_graph(*PACKAGES, include_external_packages=True, cache_dir=None)
    sources = packages_distributions() | {"google": ["protobuf"]}

    def undeclared(modules, declared):
        names = {module for module in modules if module.partition(".")[0] not in (*PACKAGES, *sys.stdlib_module_names)}
        known = {*declared, *EXTRAS.keys() - FULL.keys(), *BROUGHT_BY_OTHERS, "tensorrt", "cuda"}
        return {name for name in names if not known & set(map(canonicalize_name, sources.get(name, [name])))}

    assert not undeclared(graph.modules, FULL)
    for imported in ("pv_tf.inference.runtimes.keras_runtime", "pv_tf.models.networks"):  # for --runtime=keras
        graph.remove_import(importer="pv_tf.inference.runtimes.selection", imported=imported)
    for verb in VERBS.keys() - TRAINING_VERBS:
        assert not undeclared(graph.find_upstream_modules(VERBS[verb][0]), ANALYST), verb
