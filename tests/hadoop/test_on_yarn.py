"""What needs the real thing: containers, attempts, applications and Prefect's tasks."""

import os
import re
import shutil
import signal
import site
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

import pytest

import reference
import samples
from hadoop.running import applications, command, engine, on_hadoop, state_of
from papar_flows import PaparError
from papar_flows.storage.schemes import locate
from support import ROOT, manifest, operator, papar, parts, plugin, start, wait_for, workflow, write

pytestmark = pytest.mark.hadoop
FASTA = samples.fasta(1, 300)
# The task's code in the master's container: one JVM for a job, rather than three.
UBER = {"mapreduce.job.ubertask.enable": "true", "yarn.app.mapreduce.am.resource.mb": 2048}
APPLICATION = re.compile(r"application_\d+_\d+")


def with_policy(body):
    folder = plugin("policy", "Policy", body)
    return workflow(operator("d", "Distribute", policy="mine")), folder


def test_from_and_to_hdfs_as_prefects_tasks(data, home, ui):
    command("hadoop", "fs", "-D", "dfs.blocksize=32768", "-mkdir", "-p", home)
    command(
        "hadoop",
        "fs",
        "-D",
        "dfs.blocksize=32768",
        "-put",
        write("a b.fa", FASTA).absolute().as_uri(),
        home,
    )
    words = [
        "run",
        data / "paper/figure8.xml",
        f"{home}/a b.fa",
        f"{home}/out",
        "--num-partitions",
        3,
    ]
    words += ["--input-format", "fasta", "--ranks", 2]
    papar(*words, "--engine", engine({}, split_size="32K", work=f"{home}/work"), env=ui[1])
    expected = reference.blast("blast_partition", FASTA, 3)
    assert command("hadoop", "fs", "-cat", f"{home}/out/part-*").stdout == b"".join(expected)
    assert papar("verify", f"{home}/out").stdout.endswith("whole; 3 files, 300 records\n")
    assert (locate(home).names(), locate(f"{home}/work").names()) == (["a b.fa", "out", "work"], [])
    run = ui[0].flow_run("a b.fa to out")
    wait_for(lambda: set(ui[0].tasks(run)) == {"sort", "distr"})
    log = "\n".join(entry["message"] for entry in ui[0].logs(run))
    assert [state_of(each) for each in set(APPLICATION.findall(log))] == ["SUCCEEDED"] * 3
    assert re.search(r"sort: sort, (map|reduce), \d+%", log)
    assert re.search(r"maps 2, reduces 2, .*shuffled [\d,]{6}", log)


def test_tasks_that_die_and_run_again_change_nothing():
    """A mapper's Python is killed after it has sent records, and a reducer's JVM as it writes."""
    dying = """
    def assign(self, entries):
        import os, sys
        if entries.first and sys.argv[3].endswith("_0"):
            os.kill(os.getpid(), 9)
        return entries.index % entries.partitions
    """
    writer = """
    def write(self, partition):
        import os, sys
        if partition.number and sys.argv[3].endswith("_0"):
            os.killpg(0, 9)
        super().write(partition)
    """
    flow, folder = with_policy(dying)
    base = '__import__("papar_blast").Fasta'
    options = {
        "plugins": [folder, plugin("input_format", base, writer, folder="f")],
        "input_format": "mine",
    }
    made = on_hadoop(flow, write("in.fa", FASTA), engine=engine({}), **options)
    counters = applications(made)[-1]["counters"]
    assert (counters["NUM_FAILED_MAPS"], counters["NUM_FAILED_REDUCES"]) == (1, 1)
    records = reference.blast("blast_block", FASTA, 300)
    assert parts() == [b"".join(records[n::2]) for n in range(2)]


@pytest.mark.parametrize("how", ["cancel", "kill"])
def test_the_application_ends_with_the_run(how, ui):
    flow, folder = with_policy("def assign(self, entries): __import__('time').sleep(300)")
    words = [
        "run",
        flow,
        write(f"{how}.fa", FASTA),
        "out",
        "--plugin",
        folder,
        "--engine",
        engine(UBER),
    ]
    with start(*words, *["--direct"] * (how == "kill"), env=ui[1]) as process:
        line = next(line for line in process.stderr if "distribute is" in line)
        if how == "kill":
            process.kill()
        else:
            papar("cancel", ui[0].flow_run("cancel.fa to out")["id"], env=ui[1])
            assert process.wait(60) == 130
        wait_for(lambda: state_of(APPLICATION.search(line)[0]) == "KILLED")
    assert not Path("out").exists()


def test_a_job_that_ends_unseen_needs_no_history_server():
    without = {"mapreduce.jobhistory.address": "localhost:9", "ipc.client.connect.max.retries": 0}
    words = ["run", "blast_block", write("in.fa", FASTA), "out", "--num-partitions", 1, "--direct"]
    with start(*words, "--engine", engine(UBER | without)) as process:
        survey = APPLICATION.search(process.stderr.readline())[0]
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: state_of(survey, "state") == "FINISHED")
        process.send_signal(signal.SIGCONT)
        assert process.wait(120) == 0, process.stderr.read()
    assert (parts(), applications(manifest())[0]["counters"]) == ([FASTA], {})


def test_a_job_that_passes_its_time_limit_is_ended(home):
    flow, folder = with_policy("def assign(self, entries): __import__('time').sleep(300)")
    with pytest.raises(PaparError, match="job d: it has reached --time-limit"):
        on_hadoop(
            flow, write("in.fa", FASTA), engine=engine(work=home), plugins=folder, time_limit="5s"
        )
    assert locate(home).names() == []


def test_a_failed_tasks_message_comes_without_a_trace_and_the_run_resumes(home):
    body = """
    def assign(self, entries):
        open({!r})
        return entries.index * 0
    """
    flow, folder = with_policy(body.format(os.path.abspath("needed")))
    flow = workflow(
        operator("s", "Sort", target="t", key="seq_size"),
        operator("d", "Distribute", "t", policy="mine"),
    )
    words = ["run", flow, write("in.fa", FASTA), "out", "--plugin", folder, "--direct", "--resume"]
    once = {**UBER, "mapreduce.map.maxattempts": 1}
    said = papar(*words, "--engine", engine(once, work=home), status=1).stderr
    assert re.search(
        r"^papar: \S+mine_\w+\.py:\d+: FileNotFoundError: .*needed'$", said, re.MULTILINE
    ), said
    assert "java" not in said
    write("needed", "")
    assert "Reusing the finished job s" in papar(*words, "--engine", engine(work=home)).stderr
    assert (manifest()["partitions"][0]["records"], locate(home).names()) == (300, [])


def test_an_environment_is_sent_in_an_archive():
    """It has this project's packages. To keep it small, the libraries are found where they lie."""
    venv.create("env", symlinks=True)
    (packages,) = Path("env").glob("lib/*/site-packages")
    for package in (*ROOT.glob("papar_flows"), *ROOT.glob("*/papar_*")):
        shutil.copytree(package, packages / package.name)
    write(packages / "libraries.pth", site.getsitepackages()[0])
    with tarfile.open("env.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add("env", ".")
    Path("env").rename("gone")
    where = """
    def assign(self, entries):
        import papar_flows
        assert "/environment/" in papar_flows.__file__ or "env.tar" in papar_flows.__file__
        assert "/plugins" in __file__, __file__
        return entries.index * 0
    """
    flow, folder = with_policy(where)
    source, chosen = write("in.fa", FASTA), engine(UBER, archive="env.tar.gz")
    on_hadoop(flow, source, engine=chosen, plugins=folder)
    assert parts() == [FASTA, b""]
    with pytest.raises(PaparError, match="a node lacks this Python environment, so send it"):
        on_hadoop(flow, source, "none", engine=engine(python="/no/python"), plugins=folder)


def test_a_generated_partitioner_needs_neither_mpi_nor_the_xml():
    flow, folder = with_policy("def assign(self, entries): return entries.index * 0 + 1")
    papar("generate", flow, "--plugin", folder, "--engine", engine(), "-o", "partitioner.py")
    os.remove(flow)
    write("blocked/mpi4py.py", "raise SystemExit('MPI is imported')")
    words = [sys.executable, "partitioner.py", write("in.fa", FASTA), "out", "--ranks", "2"]
    done = subprocess.run(
        words, env={**os.environ, "PYTHONPATH": os.path.abspath("blocked")}, capture_output=True
    )
    assert (done.returncode, parts()) == (0, [b"", FASTA]), done.stderr
