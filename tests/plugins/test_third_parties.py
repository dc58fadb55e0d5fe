import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from lxml import etree

import samples
from papar_flows import testing
from support import ROOT, mpi, operator, papar, parts, workflow, write
from variants import slow

FASTA = samples.fasta(1, 30)
RUN = ["run", "flow.xml", "in.fa", "out", "--direct", "--ranks", 2, "--quiet"]
KINDS = ["policy", "addon", "operator", "split_policy", "format_operator", "input_format"]


def plugin(folder, kind, body, arguments="", module=None):
    """A plugin by path whose component is called "mine"."""
    module = module or f"{folder}_code"
    base = {"policy": "Policy", "operator": "Operator", "observer": "Observer"}[kind]
    write(
        f"{folder}/src/{module}.py",
        f"from papar_flows.api import *\nclass Mine({base}):\n {body}\n",
    )
    source = f'<import classpath="src" package="{module}" class="Mine"/>'
    write(
        f"{folder}/mine.xml",
        f'<prog id="mine" type="{kind}">{source}<arguments>{arguments}</arguments></prog>',
    )
    write("in.fa", FASTA)
    workflow(
        operator("j", "mine") if kind == "operator" else operator("j", "Distribute", policy="mine")
    )


def installed(need, *sources):
    """The environment in which some packages are installed, apart from ours."""
    command = [
        need("uv"),
        "pip",
        "install",
        "--quiet",
        "--python",
        sys.executable,
        "--no-deps",
        "--target",
        "site",
    ]
    subprocess.run([*command, *map(os.path.abspath, sources)], check=True)
    return {**os.environ, "PYTHONPATH": os.path.abspath("site")}


def passes(environment, *folders):
    command = [
        sys.executable,
        "-P",
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-c",
        os.devnull,
        *folders,
    ]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
    return int(done.stdout.splitlines()[-1].split()[0])


@pytest.mark.slow
def test_a_new_plugin_of_each_kind_installs_and_passes_its_tests(need):
    names = [f"papar-my-{kind.replace('_', '-')}" for kind in KINDS]
    for name, kind in zip(names, KINDS, strict=True):
        papar("plugin", "new", name, "--kind", kind)
    # Two tests of each kind, and a third of the format.
    assert passes(installed(need, *names), *names) == 2 * len(KINDS) + 1
    assert "exists already" in papar("plugin", "new", names[0], status=2).stderr


@pytest.mark.slow
def test_the_example_installs_separately_and_passes_its_tests(need):
    assert passes(installed(need, ROOT / "plugins/example"), ROOT / "plugins/example/tests") == 6


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("my-policy", "policy", "MyPolicy(Policy)"),
        *slow(("records", "format", "RecordsPlugin(Format)")),
    ],
)
def test_a_new_plugin_has_a_plain_class_name_and_a_workflow_that_runs(name, kind, expected):
    id = name.replace("-", "_")
    said = papar("plugin", "new", f"papar-{name}", "--kind", kind).stderr
    assert said.endswith(f"papar run {id} sample.csv parts --direct\n")
    assert f"class {expected}:" in Path(f"papar-{name}/papar_{id}/component.py").read_text()
    write("site/new-1.dist-info/METADATA", "Name: new\nVersion: 1\n")
    write("site/new-1.dist-info/entry_points.txt", f"[papar_flows]\nnew = papar_{id}\n")
    sample = Path(f"papar-{name}/sample.csv")
    papar("run", id, sample, "out", "--direct", env={"PYTHONPATH": f"site:papar-{name}"})
    assert set(b"".join(parts()).splitlines()) == set(sample.read_bytes().splitlines())


def test_a_plugin_by_path_reaches_ranks_help_and_generated_programs():
    body = "cut: int\n field: str\n def assign(self, e): return e[self.field] > self.cut"
    plugin(
        "p",
        "policy",
        body,
        '<param name="cut" type="integer" default="150" help="Short."/>'
        '<param name="field" type="ValueId" default="seq_size"/>',
    )
    assert 'no distribution policy "mine"' in papar(*RUN, status=2).stderr
    papar(*RUN, env={"PAPAR_PLUGIN_PATH": "p"})
    assert all(parts())
    assert (
        "Short.  [integer; default: 150]" in papar("list", "mine", "--plugin", "p/mine.xml").stdout
    )
    papar("generate", "flow.xml", "--plugin", "p", "-o", "program.py")
    mpi(2, "program.py", "in.fa", "generated")
    assert parts("generated") == parts()


@pytest.mark.parametrize(
    ("kind", "body", "arguments", "status", "message"),
    [
        ("policy", "def assign(self, e): return e.index", "", 1, "which is not in 0 to 1"),
        *slow(
            ("policy", "def assign(self, e): return e.index / 9", "", 1, "one integer for each"),
            (
                "operator",
                "def run(self, engine, d): return Dataset([])",
                "",
                1,
                "was given 30 records and returned 0",
            ),
            (
                "policy",
                "pass",
                '<param name="width" default="1"/>',
                2,
                'no annotated attribute "width"',
            ),
            ("policy", "width: int", "", 2, 'needs "width"'),
            ("policy", "pass\nMine = 3", "", 2, "must inherit papar_flows.api.Policy"),
        ),
        ("policy", "pass\nimport absent", "", 2, "No module named 'absent'"),
    ],
)
def test_a_faulty_plugin_is_named(kind, body, arguments, status, message):
    plugin("culprit", kind, body, arguments, module="code_of_mine")
    (line,) = papar(*RUN, "--plugin", "culprit", status=status).stderr.splitlines()
    assert message in line
    assert f"plugin {Path('culprit').resolve()}" in line
    assert not Path("out").exists()


def test_two_plugins_that_claim_one_name_are_both_named():
    for folder in ("one", "two"):
        plugin(folder, "policy", "pass")
    message = papar(*RUN, "--plugin", "one", "--plugin", "two", status=2).stderr
    assert "one/mine.xml" in message
    assert "two/mine.xml" in message


def test_an_installed_plugin_that_cannot_be_imported_breaks_nothing_else():
    write("site/broken-1.dist-info/METADATA", "Name: broken\nVersion: 1\n")
    write("site/broken-1.dist-info/entry_points.txt", "[papar_flows]\nbroken = absent\n")
    words = [
        "run",
        "blast_block",
        write("in.fa", FASTA),
        "out",
        "--num-partitions",
        1,
        "--direct",
        "--quiet",
    ]
    (warning,) = papar(*words, env={"PYTHONPATH": "site"}).stderr.splitlines()
    assert warning.startswith("papar: warning: the plugin broken could not be loaded")
    assert parts() == [FASTA]


def test_an_observer_hears_a_run_and_cannot_fail_it():
    calls = {
        "job_started": "job",
        "job_finished": "job['id']",
        "published": "job.name",
        "failed": "type(job).__name__",
    }
    body = "\n ".join(
        f'def {n}(self, workflow, job, *_): print(\'["{n}", "%s"]\' % {v}); 1 / 0'
        for n, v in calls.items()
    )
    plugin("p", "observer", body)
    workflow(operator("j", "Distribute", policy="block"))
    done = papar(*RUN, "--plugin", "p")
    assert [*map(json.loads, done.stdout.splitlines())] == [
        ["job_started", "j"],
        ["job_finished", "j"],
        ["published", "out"],
    ]
    assert done.stderr.count("p_code.Mine failed") == 3
    warnings = json.loads(Path("out/manifest.json").read_text())["warnings"]
    assert [text.split(" failed in ")[1].split()[0] for text in warnings] == [
        "job_started:",
        "job_finished:",
    ]
    write("in.fa", FASTA + b"!\n")
    assert '["failed", "InputError"]' in papar(*RUN, "--plugin", "p", "--force", status=2).stdout


@pytest.mark.parametrize(
    ("name", "kind", "body", "breach"),
    [
        (
            "a",
            "policy",
            "def assign(self, e): return (e.index - e.first) % 2",
            "differs from that on one rank",
        ),
        (
            "b",
            "operator",
            "def run(self, engine, d): return d if d.batches[0] else d",
            "on empty input",
        ),
        *slow(
            (
                "c",
                "operator",
                "def run(s, e, d): return e.dataset(b.add('id', b['id'] * 0) for b in d.batches)",
                "lost, doubled",
            )
        ),
    ],
)
def test_the_contract_notices_a_breach(name, kind, body, breach):
    plugin(f"breach_{name}", kind, body)
    with pytest.raises(AssertionError, match=breach):
        getattr(testing, f"check_{kind}")("mine", plugins=[f"breach_{name}"])


def test_the_schemas_accept_our_files_and_refuse_mistakes():
    schemas = {
        Path(path).stem: etree.XMLSchema(file=path)
        for path in papar("plugin", "schemas").stdout.splitlines()
    }
    by_root = {"workflow": "workflow", "input": "inputdata", "plugin": "descriptor"}
    seen = set()
    for path in (
        path for top in ("configs", "operators", "plugins") for path in (ROOT / top).rglob("*.xml")
    ):
        root = etree.parse(path).getroot()
        schemas[by_root[root.tag]].assertValid(root)
        next(element for element in root.iter() if element.get("type")).set("type", "nonsense")
        assert not schemas[by_root[root.tag]].validate(root)
        seen.add(root.tag)
    assert seen == set(by_root)
