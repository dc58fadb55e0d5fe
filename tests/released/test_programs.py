"""A program that was written for a release gives the bytes that it gave then."""

import os
import subprocess
import sys
import tarfile
from importlib.util import find_spec

import pytest

from papar_flows.planning.registry import Registry
from released import programs
from support import ROOT, manifest, mpi, parts, run_all, run_here
from variants import slow

RUNS = programs.BUNDLED | programs.PLUGGED
EXAMPLE = {"PYTHONPATH": "example"}


@pytest.fixture(params=programs.ARCHIVES, ids=lambda path: path.name, autouse=True)
def release(request):
    with tarfile.open(request.param) as archive:
        archive.extractall(filter="tar")


def test_no_bundled_workflow_is_left_out():
    assert {path.stem for _, path in Registry().workflows} == {
        *programs.BUNDLED,
        *programs.UNRELEASED,
    }


@pytest.mark.parametrize("name", programs.BUNDLED)
def test_a_bundled_workflow_gives_the_same_bytes(name):
    if name == "surfer_cut" and not (find_spec("pymetis") or os.environ.get("CI")):
        pytest.skip("the extra metis is not installed")
    source, arguments = programs.BUNDLED[name]
    run_here(name, source, **arguments)
    assert parts() == parts(f"outputs/{name}")


@pytest.mark.slow
def test_plugins_give_the_same_bytes_and_figures_on_several_ranks():
    runs = [
        (name, source, name, {**arguments, "plugins": programs.PLUGINS})
        for name, (source, arguments) in programs.PLUGGED.items()
    ]
    run_all(2, runs, env={"PYTHONPATH": f"example:{ROOT}/tests"})
    for name, *_ in runs:
        assert parts(name) == parts(f"outputs/{name}")
    then, now = manifest("outputs/ranked"), manifest("ranked")
    assert now["warnings"] == then["warnings"]
    for figure in ("odd", "distinct", "is_numeric"):
        assert now["stages"][0][figure] == then["stages"][0][figure]


@pytest.mark.parametrize("name", [programs.GENERATED[0], *slow(*programs.GENERATED[1:])])
def test_a_generated_partitioner_gives_the_same_bytes(name):
    source, arguments = RUNS[name]
    # Floats are added in another order on several ranks.
    ranks = 1 if name == "pagerank" else 2
    mpi(ranks, f"{name}.py", source, "out", *programs.flags(arguments), env=EXAMPLE)
    assert parts() == parts(f"outputs/{name}")


@pytest.mark.slow
def test_the_example_plugin_passes_the_tests_that_it_had():
    plugins = {"PAPAR_PLUGIN_PATH": os.path.abspath(programs.PLUGINS[0])}
    environment = {**os.environ, **plugins, "PYTHONPATH": os.path.abspath("example")}
    command = [sys.executable, "-m", "pytest", "-q", "-c", os.devnull, "example/tests"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].startswith("6 passed"), done.stdout[-4000:]
