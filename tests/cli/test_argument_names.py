"""A workflow's argument wins over an option of its name, however the workflow is run."""

import json

import pytest

import papar_flows
from papar_flows.cli.run_command import command
from support import manifest, mpi, operator, papar, parts, run_here, write

NAMES = [option.opts[0][2:].replace("-", "_") for option in command.params]
NAMES += ["help", "plugins", "adopt"]
VALUES = {name: f"{name} value" for name in NAMES}
FLAGS = [word for name in NAMES for word in (f"--{name.replace('_', '-')}", VALUES[name])]


@pytest.fixture(autouse=True)
def flow():
    arguments = '<param name="input_path" type="path"/><param name="output_path" type="path"/>'
    # A default that would start a program, were it ever taken for the option.
    arguments += "".join(f'<param name="{name}" value="false"/>' for name in NAMES)
    job = operator("s", "Sort", key="k")
    write("in.csv", "k\n2\n1\n")
    content = f"<arguments>{arguments}</arguments><operators>{job}</operators>"
    write("flow.xml", f'<workflow id="w">{content}</workflow>')


def check(ranks):
    assert parts() == [b"k\n1\n2\n"]
    assert manifest()["arguments"] == {"input_path": "in.csv", "output_path": "out", **VALUES}
    assert manifest()["stages"][0]["ranks"] == ranks


def test_on_the_command_line():
    options = ["--papar-direct", "--papar-ranks=2", "--papar-json"]
    done = papar("run", "flow.xml", "in.csv", "out", *FLAGS, *options)
    assert json.loads(done.stdout) == manifest()
    check(ranks=2)
    shown = papar("run", "flow.xml", "-h").stdout
    assert "--ranks STRING" in shown
    assert "--papar-ranks INTEGER" in shown


def test_the_prefix_works_without_a_clash_too():
    write("in.fa", ">a\nM\n")
    words = [
        "blast_block",
        "in.fa",
        "out",
        "--num-partitions",
        1,
        "--papar-dry-run",
        "--papar-ranks=3",
    ]
    assert "job distr on 3 ranks" in papar("run", *words).stdout


def test_a_flag_with_a_value_is_named_even_before_the_workflow():
    words = ["--direct=1", "blast_block", "in.fa", "out", "--num-partitions", 1]
    assert "'--direct' does not take a value" in papar("run", *words, status=2).stderr


def test_advice_spells_an_option_as_this_workflow_needs():
    run_here("flow.xml", "in.csv")
    said = papar("run", "flow.xml", "in.csv", "out", "--papar-direct", status=2).stderr
    assert said.endswith("; --papar-force replaces this earlier output\n")


def test_from_python():
    papar_flows.run("flow.xml", input_path="in.csv", output_path="out", papar_direct=True, **VALUES)
    check(ranks=1)
    assert run_here("flow.xml", "in.csv", "other")["arguments"]["launcher"] == "false"


@pytest.mark.xdist_group("server")
@pytest.mark.slow
def test_as_a_prefect_flow(server):
    papar("run", "flow.xml", "in.csv", "out", *FLAGS, "--papar-ranks", 2, env=server.env)
    check(ranks=2)
    recorded = server.post("flow_runs/filter", {"flows": {"name": {"any_": ["w"]}}})[0][
        "parameters"
    ]
    assert (recorded["ranks"], recorded["papar_ranks"]) == ("ranks value", 2)


def test_in_a_generated_program():
    write("program.py", papar("generate", "flow.xml").stdout)
    mpi(2, "program.py", "in.csv", "out", *FLAGS, "--papar-memory", "1M")
    check(ranks=2)
