"""``--skip-unchanged``."""

import os
from pathlib import Path

import pytest

import papar_flows
import samples
from support import operator, papar, plugin, problems, workflow, write


def run(**more):
    """Whether the output was written again."""
    before = os.stat("out").st_ino if os.path.exists("out") else None
    keep = os.open("out", os.O_RDONLY) if before else None  # or its inode could be used again
    arguments = {"input_path": "in", "output_path": "out", "skip_unchanged": True, **more}
    made = papar_flows.run("flow.xml", direct=True, engine="in_process", **arguments)
    assert made == papar_flows.read_manifest("out") and not problems()
    if keep:
        os.close(keep)
    return os.stat("out").st_ino != before


def overwrite(path):
    """Other content of the same size, with the time put back."""
    status = os.stat(path)
    write(path, Path(path).read_bytes().replace(b"A", b"C"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture(autouse=True)
def output(in_tmp_path):
    write("in/a.fa", samples.fasta(1, 20))
    workflow(operator("d", "Distribute", policy="block"))
    assert run(skip_unchanged=False)


@pytest.mark.parametrize(
    "change",
    [
        lambda: overwrite("in/a.fa"),
        lambda: write("in/b.fa", samples.fasta(2, 3)),
        lambda: workflow(operator("d", "Distribute", policy="cyclic")),
        lambda: overwrite("out/part-00001.fasta"),
        lambda: os.remove("out/part-00000.fasta"),
    ],
)
def test_a_change_to_an_input_the_workflow_or_the_output_is_noticed(change):
    assert not run()
    change()
    assert run() and not run()


@pytest.mark.parametrize(
    "more", [{"num_partitions": 3}, {"compress": "gzip"}, {"output_format": "blastdb"}]
)
def test_what_changes_the_output_counts_and_how_it_is_run_does_not(more):
    assert not run(memory="1G", force=True)
    assert run(**more) and not run(**more)


def test_a_file_or_a_folder_that_only_the_xml_names_counts():
    body = "table: str\ndef assign(self, entries):\n return entries.index % entries.partitions"
    folder = plugin("policy", "Policy", body, '<param name="table" type="String"/>')
    write("tables/one", "A")
    workflow(operator("d", "Distribute", policy="mine", table="tables/one"))
    assert run(plugins=folder) and not run(plugins=folder)
    overwrite("tables/one")
    assert run(plugins=folder)
    for table in ("tables", ".", os.getcwd()):  # the last two hold the input and the output too
        workflow(operator("d", "Distribute", policy="mine", table=table))
        assert run(plugins=folder) and run(plugins=folder)
    said = papar("run", "flow.xml", "in", "out", "--skip-unchanged", "--direct", "--plugin", folder)
    assert f'changes within the folder "{table}" cannot be seen' in said.stderr


def test_a_file_that_a_part_of_a_parameter_names_counts_though_a_field_has_its_name():
    body = "key: str\ntable: str\ndef assign(self, entries):\n return entries.index % 2"
    parameters = '<param name="key" type="ValueId"/><param name="table" type="String"/>'
    more = {"plugins": plugin("policy", "Policy", body, parameters), "column": "seq_size"}
    workflow(operator("d", "Distribute", policy="mine", key="$column", table="file=$column"))
    flow = Path("flow.xml")
    write(flow, flow.read_text().replace("</arguments>", '<param name="column"/></arguments>'))
    write("seq_size", "A")
    assert run(**more) and not run(**more)
    overwrite("seq_size")
    assert run(**more)


@pytest.mark.parametrize("written", [{}, {"table": "tables"}])
def test_a_folder_that_is_a_parameters_default_counts(written):
    body = "table: str\ndef assign(self, entries):\n return entries.index % entries.partitions"
    folder = plugin("policy", "Policy", body, '<param name="table" type="path" default="tables"/>')
    os.mkdir("tables")
    workflow(operator("d", "Distribute", policy="mine", **written))
    assert run(plugins=folder) and run(plugins=folder)


@pytest.mark.parametrize("side", ["input_format", "output_format"])
def test_a_file_or_a_folder_that_is_given_to_a_format_counts(side):
    parameters = '<param name="table" type="path"/><param name="mark" type="String" default="/"/>'
    base, body = "__import__('papar_blast').Fasta", "table: str = ''\nmark: str = ''"
    more = {"plugins": plugin("input_format", base, body, parameters)}
    write("tables/one", "A")
    more[side] = "mine:table=tables/one,mark=."
    assert run(**more) and not run(**more)
    overwrite("tables/one")
    assert run(**more) and not run(**more)
    for table in ("tables", "."):
        more[side] = f"mine:table={table}"
        assert run(**more) and run(**more)


@pytest.mark.parametrize(
    ("name", "source", "text"),
    [("blast_partition", "prot/a.fa", samples.fasta(1, 9)), ("dbh_cut", "edges/e.edges", "1 2\n")],
    ids=["sequences", "edges"],
)
def test_a_folder_that_is_named_as_a_field_or_a_type_does_not_count(name, source, text):
    for folder in ("seq_size", "source", "target"):
        os.mkdir(folder)
    words = ["run", name, write(source, text).parent, "o", "--num-partitions", 1, "--direct"]
    papar(*words)
    assert "nothing has changed" in papar(*words, "--skip-unchanged").stderr


@pytest.mark.parametrize(
    ("words", "text"),
    [(["bfs", "g.edges", "tree", "--source", 1], "1 2\n"), (["word_count", "t.txt", "o"], "a b\n")],
    ids=["bfs", "word_count"],
)
def test_a_keyword_names_no_file_and_no_folder(words, text):
    write(words[1], text)
    for name in ("manifest", "words"):
        write(name, "A")
    papar("run", *words, "--direct")
    for name in ("manifest", "words"):
        overwrite(name)
    assert "nothing has changed" in papar("run", *words, "--direct", "--skip-unchanged").stderr


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ('choices="fast exact"', r'flow.xml:\d+: mode is "fist"; did you mean "fast"'),
        ('choices="fast exact" default="slow"', 'the default is "slow"; choose from fast, exact'),
        ('choices="1 2" type="integer"', "only a String has choices"),
    ],
)
def test_a_keyword_is_one_of_its_choices(declared, message):
    body = "mode: str\ndef assign(self, entries):\n return entries.index % entries.partitions"
    folder = plugin("policy", "Policy", body, f'<param name="mode" {declared}/>')
    workflow(operator("d", "Distribute", policy="mine", mode="fist"))
    with pytest.raises(papar_flows.ConfigError, match=message):
        run(plugins=folder)


def test_the_command_says_so_and_starts_no_server(tmp_path):
    words = ["run", "flow.xml", "in", "out", "--skip-unchanged"]
    said = papar(*words, env={"PREFECT_HOME": str(tmp_path / "home")}).stderr
    assert said == "out: nothing has changed, so it stays as it is\n"
    assert sorted(os.listdir()) == ["flow.xml", "in", "out"]
