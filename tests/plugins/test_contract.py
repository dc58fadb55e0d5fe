"""What a plugin may rely on, and what it is told when it breaks its side."""

import os
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import samples
from papar_flows import ConfigError, PaparError, testing
from support import manifest, operator, papar, parts, plugin, run_all, run_here, workflow, write

TABLE = "k,v\n3,ccc\n1,a\n4,dddd\n2,bb\n"
ADDS_FIELD = """
    def reads(self): return ("%s",)
    def fields(self, given): return {**given, "minus": "integer"}
    def run(self, engine, data):
        return engine.dataset(%s for b in data.drain())
"""
READS_BYTES = "def reads(self): return (START, SIZE)\n"
SIZES = "np.array([len(text) for text in engine.payload(b).text().to_pylist()])"
ADDON = '<param name="attr"/>'


def sorted_by_mine(key):
    addon = f'<addon operator="mine" attr="{key}"/>'
    return workflow(operator("s", "Sort", key=key, more=addon))


def test_a_field_that_an_operator_adds_can_be_sorted_by():
    folder = plugin("operator", "Operator", ADDS_FIELD % ("k", 'b.add("minus", -b["k"])'))
    flow = workflow(
        operator("a", "mine", target="added"), operator("s", "Sort", "added", key="minus")
    )
    run_here(flow, write("in.csv", TABLE), plugins=folder)
    assert parts() == [b"k,v\n4,dddd\n3,ccc\n2,bb\n1,a\n"]


def test_a_field_that_an_add_on_only_declares_can_be_sorted_by():
    body = """
        def reads(self): return ("k",)
        def fields(self, given): return {**given, "minus": "integer"}
        def apply(self, engine, data): return [b.add("minus", -b["k"]) for b in data.drain()]
    """
    first = operator("a", "Sort", target="added", key="v", more='<addon operator="mine"/>')
    flow = workflow(first, operator("s", "Sort", "added", key="minus"))
    run_here(flow, write("in.csv", TABLE), plugins=plugin("addon", "AddOn", body))
    assert parts() == [b"k,v\n4,dddd\n3,ccc\n2,bb\n1,a\n"]


@pytest.mark.slow
def test_the_check_notices_a_field_that_is_declared_and_never_added():
    folder = plugin("operator", "Operator", ADDS_FIELD % ("key", "b"))
    with pytest.raises(AssertionError, match=r'Mine .* returned records without the field "minus"'):
        testing.check_operator("mine", plugins=[folder])


# Plain edges would travel without references, if nothing asked for their bytes.
EDGES = "100\t200\n1\t2\n10\t20\n"
BYTES_ADDON = f"""attr: str\n{READS_BYTES}
def apply(self, engine, data): return [b.add(self.attr, {SIZES}) for b in data.drain()]"""


@pytest.mark.slow
def test_an_add_on_gets_the_records_bytes():
    folder = plugin("addon", "AddOn", BYTES_ADDON, ADDON)
    run_here(sorted_by_mine("size"), write("in.txt", EDGES), plugins=folder)
    assert parts() == [b"1\t2\n10\t20\n100\t200\n"]
    for row in testing.check_addon("mine", plugins=[folder]):
        assert row["result"] == len("{id}\t{key}\t{weight}\t{name}\n".format(**row))


def test_a_policy_gets_the_records_bytes_in_a_later_job():
    body = f"""{READS_BYTES}def place(self, engine, inputs, partitions):
    return [[(b, {SIZES} // 7) for b in data.drain()] for data in inputs]"""
    sort = operator("s", "Sort", target="sorted", key="vertex_a")
    flow = workflow(sort, operator("d", "Distribute", "sorted", policy="mine"))
    run_here(flow, write("in.txt", EDGES), plugins=plugin("policy", "Policy", body))
    assert parts() == [b"1\t2\n10\t20\n", b"100\t200\n"]


def test_a_measure_gets_the_records_bytes():
    body = f"""{READS_BYTES}def measure(self, engine, data):
    return {{"longest": max({SIZES}.max() for b in data.batches)}}"""
    folder = plugin("measure", "Measure", body)
    made = run_here("edge_cut", write("in.txt", EDGES), num_partitions=2, plugins=folder)
    assert made["longest"] == 8


def test_bytes_that_are_not_there_are_refused_with_the_reason():
    pq.write_table(pa.table({"k": [1]}), "in.parquet")
    folder = plugin("addon", "AddOn", BYTES_ADDON, ADDON)
    with pytest.raises(PaparError, match=r"mine_\w+.py:\d+: .*records' bytes, but parquet has"):
        run_here(sorted_by_mine("size"), "in.parquet", plugins=folder)
    folder = plugin("addon", "AddOn", BYTES_ADDON.replace(READS_BYTES, ""), ADDON, "silent")
    with pytest.raises(PaparError, match=r"silent/mine_\w+.py:\d+: .*return them from reads\(\)"):
        run_here(sorted_by_mine("size"), write("in.txt", EDGES), plugins=folder)


def test_a_place_for_errors_may_be_asked_for_where_there_is_none():
    pq.write_table(pa.table({"k": [2, 1]}), "in.parquet")
    folder = plugin(
        "operator", "Operator", READS_BYTES + "def run(self, engine, data): return data"
    )
    assert run_here(workflow(operator("j", "mine")), "in.parquet", plugins=folder)["records"] == 2


@pytest.mark.parametrize(
    "member", ["required_fields: int = 2", "def required_fields(self, count): return 1 / 0"]
)
def test_a_class_may_use_a_method_s_new_name_for_something_else(member):
    folder = plugin("policy", "Policy", f"{member}\ndef assign(s, e): return e.index % 2")
    run_here(workflow(USES["policy"][1]), write("in.csv", TABLE), plugins=folder)
    assert parts()[:2] == [b"k,v\n3,ccc\n4,dddd\n", b"k,v\n1,a\n2,bb\n"]


USES = {
    "operator": ("Operator", operator("j", "mine")),
    "addon": ("AddOn", operator("j", "Sort", key="x", more='<addon operator="mine" attr="x"/>')),
    "policy": ("Policy", operator("j", "Distribute", policy="mine")),
    "format_operator": ("FormatOperator", operator("j", "Sort", key="k", shape="mine")),
    "measure": ("Measure", operator("j", "Sort", key="k")),
}


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("operator", "pass", 'must define "run"'),
        ("operator", "def run(s, e, d): pass", "returned nothing; it must return a Dataset"),
        ("operator", "def run(s, e, d): raise SystemExit(0)", r"called exit\(0\)"),
        ("operator", "def run(s, e, d): return d.batches[0]", "returned a Records; it must"),
        ("operator", "def run(s, e, d): return Dataset([1, 2])", "failed: rank 0: TypeError"),
        (
            "addon",
            "def compute(s, r): return np.ones(len(r) - 1)",
            "returned 0 values for a batch of 1",
        ),
        ("addon", "def compute(s, r): return np.int8(7)", "returned 0 values for a batch"),
        ("addon", "def apply(s, e, d): pass", "returned nothing; it must return a batch"),
        ("addon", "def apply(s, e, d): return []", "lost or made records"),
        ("addon", "def apply(s, e, d): return d.drain()", 'returned records without the field "x"'),
        ("policy", "pass", 'must define "assign"'),
        ("policy", "def assign(s, e): pass", "returned 1 values of type object for 4 entries"),
        ("policy", "def place(s, e, i, p): pass", "must return pairs of a batch"),
        ("policy", "def place(s, e, i, p): return [[]]", "lost or made records"),
        ("format_operator", "def apply(s, e, d, k): pass", "returned nothing; it must return"),
        ("measure", "def measure(s, e, d): return 'good'", "returned a str; it must return a dict"),
        ("measure", "def measure(s, e, d): return {'a': {1}}", "failed: .*cannot hold a set"),
        ("measure", "def measure(s, e, d): return {'records': 1}", 'returned "records", which'),
    ],
)
def test_a_wrong_result_names_the_component_and_its_plugin(kind, body, cause):
    base, job = USES[kind]
    is_addon = kind == "addon"
    folder = plugin(kind, base, "attr: str\n" * is_addon + body, ADDON * is_addon)
    owner = re.escape(f"(mine, of the plugin {Path(folder).resolve()})")
    with pytest.raises(PaparError, match=rf"^the [\w -]+ mine_\w+\.Mine {owner} {cause}"):
        run_here(workflow(job), write("in.csv", TABLE), plugins=folder)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("def fields(s, given): pass", r"the operator mine_\w+\.Mine must return the fields"),
        ("def bind_schema(s, given): pass", r"the operator mine_\w+\.Mine must return an operator"),
        ("def fields(s, given): return given['x']", r"\S+/mine_\w+\.py:4: KeyError: 'x'"),
        ("def __post_init__(s): 1 / 0", r"\S+/mine_\w+\.py:4: ZeroDivisionError"),
    ],
)
def test_a_fault_while_planning_is_one_line_too(body, cause):
    folder = plugin("operator", "Operator", body)
    with pytest.raises(ConfigError, match=f"^flow.xml:4: {cause}"):
        run_here(workflow(operator("j", "mine")), write("in.csv", TABLE), plugins=folder)


@pytest.mark.parametrize("kind", USES)
@pytest.mark.parametrize("result", ["None", "'key'", "1 / 0"])
def test_a_wrong_answer_from_reads_is_one_line(kind, result):
    base, job = USES[kind]
    body = "attr: str\n" * (kind == "addon") + f"def reads(self): return {result}"
    folder = plugin(kind, base, body, ADDON * (kind == "addon"))
    cause = r"mine_\w+\.(Mine must return a tuple of field names from reads|py:\d: ZeroDivision)"
    with pytest.raises(ConfigError, match=cause):
        run_here(workflow(job), write("in.csv", TABLE), plugins=folder)


def test_a_policy_that_is_not_returned_from_weighed_by_is_named():
    folder = plugin("policy", "Policy", "def weighed_by(self, weight): pass")
    with pytest.raises(ConfigError, match=r"^flow.xml:4: the policy \S+ must return a policy"):
        run_here(workflow(USES["policy"][1]), write("in.csv", TABLE), plugins=folder)


@pytest.mark.parametrize("name", ["partitions", "warnings"])
@pytest.mark.parametrize("call", ["record", "notes.update"])
def test_a_figure_that_the_manifest_has_a_form_for_is_refused_in_another(name, call):
    folder = plugin("operator", "Operator", f"def run(s, e, d): e.{call}({name}=4); return d")
    with pytest.raises(PaparError, match=rf'mine_\w+\.(py:4|Mine).* "{name}" only as a list'):
        run_here(workflow(operator("j", "mine")), write("in.csv", TABLE), plugins=folder)


def test_a_measure_may_use_the_names_that_a_store_has():
    figures = {"generation": "x", "parent": 2.5, "history": 3}
    folder = plugin("measure", "Measure", f"def measure(s, e, d): return {figures}")
    run_here(workflow(USES["measure"][1]), write("in.csv", TABLE), plugins=folder)
    assert "<dd>2.5" in Path(papar("report", "out").stdout.strip()).read_text()
    assert {name: manifest()[name] for name in figures} == figures


@pytest.mark.parametrize(
    "override", ["def required_fields(s, more=0):", "@staticmethod\ndef required_fields():"]
)
def test_an_override_under_the_new_name_is_called_in_any_form(override):
    folder = plugin("policy", "Policy", f"{override} raise ConfigError('called')")
    with pytest.raises(ConfigError, match="called"):
        run_here(workflow(USES["policy"][1]), write("in.csv", TABLE), plugins=folder)


@pytest.mark.slow
def test_the_check_notices_a_measure_that_would_not_run():
    folder = plugin("measure", "Measure", "def measure(s, e, d): return {'a': 1}", folder="other")
    write("other/mine.xml", Path("other/mine.xml").read_text().replace('id="mine"', 'id="other"'))
    idle = plugin("measure", "Measure", "def reads(self): return ('absent',)")
    with pytest.raises(AssertionError, match="mine would not run; it may read only"):
        testing.check_measure("mine", [folder, idle])


@pytest.mark.slow
def test_an_algorithm_s_values_may_be_narrower_than_its_messages():
    body = "value_type = np.int32\nmessage_type = int"
    folder = plugin("operator", "__import__('papar_medusa').Components", body)
    flow = workflow(operator("j", "mine"))
    run_here(flow, write("in.txt", EDGES), plugins=folder, output_format="rows")
    assert b"".join(parts()) == b"1\t1\n2\t1\n10\t10\n20\t10\n100\t100\n200\t100\n"


def test_a_format_that_leaves_out_a_column_is_named():
    body = """
        def fields(self): return {"k": "integer"}
        def splits(self, file, size): yield FileSplit(0, len(file), len(file))
        def read(self, file, split, fields): yield Records.of({START: np.zeros(1), SIZE: np.ones(1)})
    """
    flow, folder = (
        workflow(USES["measure"][1], format="mine"),
        plugin("input_format", "Format", body),
    )
    with pytest.raises(PaparError, match=r'the format \S+ \(mine, .* without the column "k"'):
        run_here(flow, write("in", "x"), plugins=folder)


@pytest.mark.slow
def test_a_measure_of_any_type_is_shown_as_text():
    figures = '{"grade": "<b>A\\x1b", "sizes": np.arange(2), "ok": np.True_, "none": None}'
    folder = plugin("measure", "Measure", f"def measure(self, engine, data): return {figures}")
    words = ["in.txt", "out", "--num-partitions", 1, "--direct", "--plugin", folder]
    write("in.txt", EDGES)
    said = papar("run", "edge_cut", *words).stderr
    assert r", grade <b>A\x1b, sizes [0, 1], ok true, none null, " in said
    assert r"<dd>&lt;b&gt;A\x1b</dd>" in Path(papar("report", "out").stdout.strip()).read_text()
    assert testing.check_measure("mine", [folder])["sizes"] == [0, 1]


@pytest.mark.slow
def test_the_check_notices_a_measure_that_sees_only_its_rank():
    folder = plugin("measure", "Measure", "def measure(s, e, data): return {'seen': len(data)}")
    with pytest.raises(AssertionError, match="the figures depend on the ranks"):
        testing.check_measure("mine", [folder])


@pytest.mark.parametrize(
    "setting", ["value_type = str", "value_type = bool", "message_type = 'f4'"]
)
def test_an_algorithm_with_an_unsupported_type_is_told_so(setting):
    folder = plugin("operator", "__import__('papar_medusa').Components", setting)
    flow = workflow(operator("j", "mine"))
    cause = rf"flow.xml:4: the operator \S+ has the {setting.split()[0]} \S+; use float or int"
    with pytest.raises(ConfigError, match=cause):
        run_here(flow, write("in.txt", EDGES), plugins=folder, output_format="rows")


@pytest.mark.parametrize("program", ["touch", "/bin/sh", "./blastp", "{here}/blastp"])
def test_a_workflow_cannot_choose_the_program_that_searches(program):
    write("blastp", '#!/bin/sh\n: > "${0%/*}/ran"\n').chmod(0o700)
    params = {"folder": ".", "query": "q", "options": "[]"}
    job = operator("j", "BlastSearch", program=program.format(here=os.getcwd()), **params)
    with pytest.raises(ConfigError, match=r'flow.xml:4: (program is "|there is no blastp on PATH)'):
        run_here(workflow(job), write("in.csv", "shard\npart\n"))
    assert not Path("ran").exists()


@pytest.mark.slow
def test_the_check_notices_an_operator_that_runs_what_a_workflow_names():
    body = "tool: str\ndef run(s, e, d): __import__('subprocess').run([%s]); return d"
    arguments = '<param name="tool" default="true"/>'
    testing.check_runs_no_program(
        "mine", [plugin("operator", "Operator", body % "'true'", arguments)]
    )
    folder = plugin("operator", "Operator", body % "s.tool", arguments, "careless")
    with pytest.raises(AssertionError, match='mine ran the program that "tool" named'):
        testing.check_runs_no_program("mine", [folder])


def test_internal_operators_are_not_listed():
    folder = plugin("operator", "Operator", "pass")
    listed = set(re.findall(r"(?m)^  (\w+)", papar("list", "--plugin", folder).stdout))
    assert listed & {"mine", "Sort", "Reconcile", "BlastSearch", "Probe"} == {"mine", "Sort"}


def test_the_engines_collectives_warnings_and_context_on_three_ranks():
    body = """
        def run(self, engine, data):
            rank, ranks = engine.rank, engine.ranks
            ring = np.zeros(4, np.int64)
            sent = {(rank + 1) % ranks: np.full(rank + 1, rank)}
            sizes = engine.isendrecv(sent, {(rank - 1) % ranks: ring}).wait()
            engine.ibarrier().wait()
            engine.warn("from every rank")
            engine.warn(f"from rank {rank} in {engine.job.id}")
            engine.record(
                state=list(engine.job.state),
                sums=engine.allreduce(np.array([rank, 1], np.uint8), np.add),
                nan=np.isnan(engine.allreduce(np.array([np.nan if rank == 1 else 0.0]), np.maximum)),
                last=engine.bcast(np.full(2, rank / 2), ranks - 1),
                prefixes=engine.allgather(engine.prefix_sum(10**rank)),
                rings=engine.allgather((ring, *sizes.values())),
            )
            engine.job.state["left"] = True
            return data
    """
    flow = workflow(operator("a", "mine", target="x"), operator("b", "mine", "x"))
    write("in.fa", samples.fasta(1, 9))
    run_all(3, [(flow, "in.fa", "out", {"plugins": plugin("operator", "Operator", body)})])
    expected = {
        "state": [],
        "sums": [3, 3],
        "nan": [True],
        "last": [1.0, 1.0],
        "prefixes": [[0, 111], [1, 111], [11, 111]],
        "rings": [[[2, 2, 2, 0], 24], [[0, 0, 0, 0], 8], [[1, 1, 0, 0], 16]],
    }
    for job in manifest()["stages"]:
        assert {key: job[key] for key in expected} == expected
    by_rank = [f"from rank {rank} in {job}" for job in "ab" for rank in range(3)]
    assert manifest()["warnings"] == ["from every rank", *by_rank]
