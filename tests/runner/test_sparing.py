"""A run destroys nothing that it reads or did not make, and publishes nothing from a moving input."""

import os
import stat
from pathlib import Path

import pytest

import papar_flows
import samples
from papar_flows import ConfigError, InputError
from papar_flows.orchestration.request import RunRequest
from papar_flows.runner.options import Options
from support import manifest, operator, parts, plugin, run_here, workflow, write

FASTA = samples.fasta(1, 9)


def block(source="in.fa", output="out", **keywords):
    return run_here("blast_block", source, output, **{"num_partitions": 2, **keywords})


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def fasta(in_tmp_path):
    write("in.fa", FASTA)


@pytest.mark.parametrize(
    "source", ["out/part-00000.fasta", "link.fa", "links", "alias/part-00001.fasta"]
)
@pytest.mark.parametrize("output", ["out", "alias"])
def test_a_part_of_an_output_does_not_replace_it(source, output):
    block()
    os.mkdir("links")
    for link in ("link.fa", "links/one.fa"):
        os.symlink(Path("out/part-00000.fasta").absolute(), link)
    os.symlink("out", "alias")
    before = everything()
    with pytest.raises(ConfigError, match="the run reads this, so it cannot replace"):
        block(source, output, force=True)
    assert everything() == before


def test_an_output_replaces_itself_only_with_all_its_records_as_they_are():
    block()
    with pytest.raises(ConfigError, match="the run reads this"):
        block("out", output_format="blastdb", force=True)
    body = """
    may_omit_records = True
    def run(self, engine, data):
        return engine.dataset(batch.slice(0, 1) for batch in data.drain())
    """
    flow = workflow(operator("o", "mine"), format="fasta")
    with pytest.raises(ConfigError, match=r"has \d of its 9 records"):
        run_here(flow, "out", plugins=plugin("operator", "Operator", body), force=True)
    assert b"".join(parts()) == FASTA


def test_a_file_that_only_a_parameter_names_is_not_replaced():
    run_here(workflow(operator("s", "Sort", key="seq_size")), "in.fa")
    body = """
    table: str
    def assign(self, entries):
        return entries.index % entries.partitions
    """
    folder = plugin("policy", "Policy", body, '<param name="table" type="path"/>')
    flow = workflow(operator("d", "Distribute", policy="mine", table="out/part-00000.fasta"))
    with pytest.raises(ConfigError, match=r"^out/part-00000.fasta: the run reads this"):
        run_here(flow, "in.fa", plugins=folder, force=True)


@pytest.mark.parametrize("work_dir", [None, "scratch"])
def test_an_input_in_the_kept_work_folder_stays(work_dir):
    write("wide.fa", FASTA.decode().encode("utf-16"))
    block("wide.fa", keep_work=True, work_dir=work_dir)
    (copy,) = Path().rglob("unpacked-0")
    with pytest.raises(ConfigError, match="the run reads this, but empties"):
        block(copy, force=True, work_dir=work_dir)
    assert copy.read_bytes() == FASTA


def test_a_folder_under_a_partitions_name_is_not_ours():
    block()
    os.remove("out/part-00001.fasta")
    write("out/part-00001.fasta/notes", "keep")
    with pytest.raises(ConfigError, match="not part of the earlier output"):
        block(force=True)


@pytest.mark.parametrize("mode", [0o700, 0o2770, 0o751])
def test_an_output_folder_keeps_its_mode_and_its_group(mode):
    group = 4242 if os.getuid() == 0 else os.getgroups()[-1]
    os.mkdir("out")
    os.chown("out", -1, group)
    os.chmod("out", mode)
    for _ in ("empty", "an earlier output"):
        block(force=True)
        assert (stat.S_IMODE(os.stat("out").st_mode), os.stat("out").st_gid) == (mode, group)
        groups = {path.stat().st_gid for path in Path("out").iterdir()}
        assert groups == {group if mode & stat.S_ISGID else os.getgid()}


def overwrite():
    before = os.stat("in.fa")
    while os.stat("in.fa").st_ctime_ns == before.st_ctime_ns:
        with open("in.fa", "r+b") as file:
            file.write(FASTA.replace(b"K", b"R"))
        os.utime("in.fa", ns=(before.st_atime_ns, before.st_mtime_ns))


def handle():
    """All that moves a file's ctime and leaves no other trace."""
    before = os.stat("in.fa")
    while os.stat("in.fa").st_ctime_ns == before.st_ctime_ns:
        os.link("in.fa", "backup.fa")
        os.remove("backup.fa")
        os.chmod("in.fa", before.st_mode)


def prepared(**more):
    paths = {"input_path": "in.fa", "output_path": "out", "num_partitions": 1}
    return RunRequest.of("blast_partition", {**paths, "engine": "in_process", **more}).run()


@pytest.mark.parametrize("mode", [None, 0o400])
def test_an_input_overwritten_with_its_time_restored_fails_the_run(mode):
    with pytest.raises(InputError, match="changed during the run"), prepared() as run:
        run.launch(run.plan.jobs)
        overwrite()
        if mode:
            os.chmod("in.fa", mode)
        run.publish()
    assert os.listdir() == ["in.fa"]


def test_an_input_may_be_linked_and_have_its_mode_set_during_the_run():
    with prepared() as run:
        run.launch(run.plan.jobs)
        handle()
        assert run.publish().records == 9


@pytest.mark.parametrize(
    ("change", "reused"), [(overwrite, None), (lambda: os.link("in.fa", "backup.fa"), True)]
)
def test_resume_tells_an_overwritten_input_from_a_linked_one(change, reused):
    with prepared(resume=True) as run:
        run.launch(run.plan.jobs[:1])
    change()
    with prepared(resume=True) as run:
        run.launch(run.plan.jobs)
        assert run.publish().jobs[0].get("reused") == reused


def test_options_that_come_as_text_are_parsed_by_type():
    given = {"ranks": "2", "force": "False", "resume": " TRUE ", "alert_imbalance": "1.5"}
    options, _ = Options.split({**given, "compress": "None", "work_dir": "", "direct": "0"})
    assert options == Options(ranks=2, resume=True, alert_imbalance=1.5)
    block()
    with pytest.raises(ConfigError, match="not empty"):
        papar_flows.run(
            "blast_block", input_path="in.fa", output_path="out", num_partitions="1", force="False"
        )
    with pytest.raises(ConfigError, match=r'^--force is "perhaps", but must be true or false$'):
        block(force="perhaps")
    with pytest.raises(ConfigError, match=r'^--ranks is "2.5", but must be an integer$'):
        block(ranks=2.5)


def test_our_own_folders_within_the_input_folder_are_not_input(caplog):
    write("in/a.fa", FASTA)
    for output in ("in/out", "in/out", "in/results/today"):
        assert not block("in", output, force=True, keep_work=True, work_dir="in/work")["warnings"]
        assert b"".join(parts(output)) == FASTA
    block("in.fa", "in/other")
    assert (made := block("in"))["records"] == 9
    assert made["warnings"] == [
        "in/other: this is an earlier output, so it is not read as part of in"
    ]
    write("in/results/b.fa", FASTA)
    assert block("in", "more")["records"] == 18


@pytest.mark.parametrize(
    "written", [{"output_format": f"{format}:tag=x"} for format in ("blastdb", "mublastp")]
    + [{"output_format": "fasta:tag=x", "compress": "gzip"}],
)  # fmt: skip
def test_a_tagged_output_is_read_again(written):
    block("in.fa", "tagged", **written)
    block("tagged", output_format="fasta")
    assert manifest()["records"] == 9
    assert b"".join(parts()).replace(b"\n", b"") == FASTA.replace(b"\n", b"")
