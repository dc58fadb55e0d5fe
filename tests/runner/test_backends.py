import os
import subprocess
import sys
from pathlib import Path

import pytest

import papar_flows
import reference
import samples
from papar_flows import ConfigError, PaparError, testing
from papar_flows.runner.backends import launcher
from support import manifest, papar, parts, plugin, write

FASTA = samples.fasta(1, 40)
ONE_PROCESS = """
    nice: int
    def run(self, submission):
        import subprocess
        command = ["nice", f"-n{self.nice}", *submission.command]
        yield events.Message(f"{submission.plan.workflow}: {' '.join(submission.jobs)} {self.nice}")
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as rank:
            yield from map(events.parse_event, filter(str.strip, rank.stdout))
"""
NICE = '<param name="nice" type="integer" default="1"/>'


def run(**options):
    paths = {"input_path": write("in.fa", FASTA), "output_path": "out"}
    return papar_flows.run("blast_partition", num_partitions=3, direct=True, **paths, **options)


def test_a_plugin_adds_a_back_end():
    folder = plugin("backend", "Backend", ONE_PROCESS, NICE)
    words = [write("in.fa", FASTA), "out", "--num-partitions", 3, "--direct", "--plugin", folder]
    said = papar("run", "blast_partition", *words, "--engine", "mine:nice=2").stderr.splitlines()
    assert said[0] == "blast_partition: sort distr 2"
    assert [line.partition(":")[0] for line in said[1:3]] == ["sort", "distr"]
    assert parts() == reference.blast("blast_partition", FASTA, 3)
    testing.check_backend("mine", [folder])


@pytest.mark.parametrize("format", ["", "own"])
def test_a_back_end_resumes_anothers_run_if_it_has_the_same_intermediates(format):
    body = f"{ONE_PROCESS}    intermediate_format: __import__('typing').ClassVar[str] = {format!r}"
    words = ["run", "blast_partition", write("in.fa", FASTA), "out", "--num-partitions", 3]
    words += ["--direct", "--force", "--keep-work", "--resume"]
    words += ["--plugin", plugin("backend", "Backend", body, NICE)]
    papar(*words)
    said = papar(*words, "--engine", "mine").stderr
    assert ("are another back end's" if format else "Reusing the finished job sort") in said
    assert parts() == reference.blast("blast_partition", FASTA, 3)


@pytest.mark.parametrize(("gibibytes", "is_shared"), [(None, True), (4, True), (3, False)])
def test_arrow_shares_numpys_heap_only_if_each_rank_has_ample_memory(gibibytes, is_shared):
    environment = launcher.environment(None, 4, gibibytes and gibibytes << 30)
    assert ("ARROW_DEFAULT_MEMORY_POOL" in environment) == is_shared


@pytest.mark.parametrize(("memory", "keeps_pages"), [("64M", False), ("128M", True)])
def test_ranks_keep_freed_pages_unless_the_budget_is_small(memory, keeps_pages, monkeypatch):
    monkeypatch.delenv("GLIBC_TUNABLES", raising=False)
    body = "def measure(s, e, d): return {'malloc': __import__('os').getenv('GLIBC_TUNABLES', '')}"
    figures = run(memory=memory, plugins=plugin("measure", "Measure", body))
    assert ("trim_threshold" in figures["malloc"]) == keeps_pages
    assert parts() == reference.blast("blast_partition", FASTA, 3)


def test_in_process_starts_no_process():
    body = "def measure(s, e, d): return {'pid': __import__('os').getpid()}"
    assert (
        run(engine="in_process", plugins=plugin("measure", "Measure", body))["pid"] == os.getpid()
    )
    assert parts() == reference.blast("blast_partition", FASTA, 3)
    assert [job["ranks"] for job in manifest()["stages"]] == [1, 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"engine": "in_proces"}, '--engine: there is no back end "in_proces"; did you mean "in_p'),
        ({"engine": "mpi:fast=1"}, '--engine: mpi has no parameter "fast"'),
        ({"engine": "in_process", "ranks": 2}, "in_process is one rank"),
    ],
)
def test_a_wrong_choice_is_refused(options, cause):
    with pytest.raises(ConfigError, match=cause):
        run(**options)
    assert os.listdir() == ["in.fa"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return []", r"job sort: the back end \S+ ended before the job had finished"),
        ("yield events.JobFinished('sort')", r"the back end \S+ failed: FileNotFoundError"),
        ("yield 'a line'", r"the back end \S+ yielded a str; events.parse_event"),
        ("raise OSError('no queue')", r"mine_\w+\.py:4: OSError: no queue"),
    ],
)
def test_a_faulty_back_end_is_named_and_publishes_nothing(body, cause):
    folder = plugin("backend", "Backend", f"def run(self, submission): {body}")
    with pytest.raises(PaparError, match=cause):
        run(engine="mine", plugins=folder)
    assert not Path("out").exists()


def test_in_process_leaves_the_environment_as_it_was():
    write("in.fa", ">a\nM\n")
    program = (
        "import os, papar_flows\n"
        "papar_flows.run('blast_block', input_path='in.fa', output_path='out', num_partitions=1,"
        " direct=True, engine='in_process')\n"
        "print([name for name in os.environ if name.startswith(('UCX_', 'OMPI_', 'PRTE_'))])"
    )
    bare = {k: v for k, v in os.environ.items() if not k.startswith(("UCX_", "OMPI_", "PRTE_"))}
    assert subprocess.check_output([sys.executable, "-c", program], env=bare) == b"[]\n"
    assert parts() == [b">a\nM\n"]
