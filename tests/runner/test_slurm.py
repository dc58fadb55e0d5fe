import os
import re
import signal
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import faults
import reference
from slurm import cluster as cluster
from support import BIN, PAPAR, ROOT, alive, manifest, papar, parts, problems, wait_for, write

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slurm")]

SRUN = "srun --nodes=2"
EXPECTED = reference.blast("blast_partition", faults.FASTA, 2)
ADVICE = "started ranks that do not see each other: give srun --mpi=pmi2 for MPICH"


def partition(cluster, *more, source="in.fa", output="out", launcher=SRUN, **settings):
    write("in.fa", faults.FASTA)
    words = [source, output, "--num-partitions", 2, "--direct", "--launcher", launcher, *more]
    return cluster.run(PAPAR, "run", "blast_partition", *words, **settings).stderr


@contextmanager
def hanging(cluster, *more, launcher=SRUN, env=None):
    """A run, and its rank on each node. Afterwards nothing of it may be left."""
    faults.prepare("hang")
    words = [*faults.WORDS, "--direct", "--launcher", launcher, *more]
    with cluster.start(PAPAR, *words, env=env) as run:
        ranks = faults.hanging_ranks()
        job = ranks[0].environ()["SLURM_JOB_ID"]
        yield run, {rank.environ()["SLURMD_NODENAME"]: rank for rank in ranks}
        wait_for(lambda: not alive(ranks), 20)
    cluster.wait_for_end(job)
    assert not Path("out").exists()


def error_of(run):
    said = run.communicate(timeout=60)[1]
    assert run.returncode == 1 and "srun: error" not in said and "slurmstepd" not in said, said
    return said.splitlines()[-1]


@pytest.fixture(scope="module")
def weekly(cluster, need, tmp_path_factory):
    """The manual's commands have been given, and its crontab falls due within a minute.

    The first test asks for it and the last looks at the outcome, so the others fill that minute.
    """
    need("scrontab")
    folder, page = tmp_path_factory.mktemp("weekly"), (ROOT / "docs/slurm.md").read_text()
    for theirs, ours in {"/opt/papar/bin": BIN, "/db": folder, "/srv": folder}.items():
        page = page.replace(f"{theirs}/", f"{ours}/")
    script, commands, crontab = re.findall(r"(?s)```\w+\n(.*?)```", page)
    write(folder / "refresh.sh", script)
    write(folder / "nr", faults.FASTA)
    cluster.wait_for_end(cluster.run("bash", "-ec", commands).stdout.split()[-1])
    current = folder / "store/current"
    assert current.exists(), [log.read_text() for log in folder.glob("*.log")]
    first = manifest(current)

    write(folder / "nr", faults.FASTA + b">new\nMKVLAAGIVGLLLAQW\n")
    cluster.run("scrontab", write(folder / "crontab", crontab))
    listing = ["squeue", "--noheader", "--name=refresh", "--format=%S"]
    due = cluster.run(*listing, env={"SLURM_TIME_FORMAT": "%a-%H:%M"}).stdout.strip()
    # Slurm lets no one start such a job before its time.
    cluster.run("scrontab", write(folder / "crontab", crontab.replace("0 2 * * 0", "* * * * *")))
    return SimpleNamespace(current=current, first=first, due=due)


def test_the_manuals_batch_script_makes_a_store(weekly):
    assert (weekly.first["records"], weekly.first["stages"][0]["ranks"]) == (200, 4)


def test_plain_srun_joins_the_ranks_of_two_nodes(cluster):
    partition(cluster, launcher=f"{SRUN} --ntasks=3")
    assert parts() == EXPECTED
    assert [job["ranks"] for job in manifest()["stages"]] == [3, 3]


@pytest.mark.parametrize(("option", "env"), [("--mpi=none", {}), ("", {"SLURM_MPI_TYPE": "none"})])
def test_the_users_own_mpi_type_stands_and_a_wrong_one_is_explained(cluster, option, env):
    assert ADVICE in partition(cluster, launcher=f"{SRUN} {option}", env=env, status=2)
    assert os.listdir() == ["in.fa"]


def test_a_sites_mpich_gets_pmi2_where_slurm_has_no_default(cluster):
    program = (
        "import shutil; from papar_flows.runner.backends import slurm; "
        "print(*slurm.mpi_option(shutil.which('srun'), [], is_bundled=False))"
    )
    assert cluster.run(sys.executable, "-c", program).stdout == "--mpi=pmi2\n"


def test_a_generated_program_says_which_mpi_type_it_needs(cluster):
    papar("generate", "blast_partition", "--num-partitions", 2, "-o", "cut.py")
    program = [sys.executable, "cut.py", write("in.fa", faults.FASTA), "out"]
    srun = SRUN.split()
    assert cluster.run(*srun, *program, status=2).stderr.count(f"cut.py: srun {ADVICE}") == 1
    assert not Path("out").exists()
    said = cluster.run(*srun, "--mpi=pmi2", *program, "--work-dir", cluster.local, status=2).stderr
    assert "the work folder cannot be seen from n2" in said
    cluster.run(*srun, "--mpi=pmi2", "--kill-on-bad-exit", *program)
    assert parts() == EXPECTED


@pytest.mark.parametrize(
    ("node", "rank", "option"), [("n2", 1, ""), ("n1", 0, "--kill-on-bad-exit=0")]
)
def test_a_rank_that_dies_ends_the_others_and_is_named_with_its_node(cluster, node, rank, option):
    with hanging(cluster, launcher=f"{SRUN} {option}") as (run, ranks):
        ranks[node].kill()
        assert f"job distr: rank {rank} on {node} was ended by a signal (Killed)" in error_of(run)


def test_no_rank_outlives_papar(cluster):
    with hanging(cluster) as (run, _):
        family = psutil.Process(run.pid).children(recursive=True)
        run.kill()
        wait_for(lambda: not alive(family), 20)


def test_a_cancelled_step_is_blamed_on_no_rank(cluster):
    with hanging(cluster) as (run, ranks):
        cluster.run("scancel", ranks["n1"].environ()["SLURM_JOB_ID"] + ".0")
        assert error_of(run) == "papar: job distr: Slurm cancelled the step"


def test_a_stopped_rank_is_named_and_the_time_limit_ends_it(cluster):
    settings = {"PAPAR_STALL_WARNING": "1s"}
    with hanging(cluster, "--time-limit", "8s", env=settings) as (run, ranks):
        ranks["n2"].send_signal(signal.SIGSTOP)
        stopped = f"rank 1 on n2 (pid {ranks['n2'].pid}) has not responded for"
        *log, error = run.communicate(timeout=60)[1].splitlines()
    assert run.returncode == 1
    assert sum(stopped in line for line in log) == 1
    assert error.startswith(f"papar: job distr: the time limit of 8s is up; {stopped}")


def test_a_work_folder_on_one_nodes_disk_is_refused(cluster):
    said = partition(cluster, "--work-dir", cluster.local, status=2)
    folder = rf"{cluster.local}/papar-out-\w+"
    assert re.search(rf"(?m)^papar: {folder}: the work folder cannot be seen from n2; put ", said)
    assert "sort" not in said and os.listdir() == ["in.fa"]


def test_a_work_folder_that_an_earlier_run_left_on_the_other_node_is_refused(cluster):
    partition(cluster, "--work-dir", cluster.local, "--keep-work", launcher="srun --nodelist=n1")
    (work,) = cluster.run("sh", "-c", f"echo {cluster.local}/papar-out-*").stdout.split()
    cluster.run("cp", "-r", work, "stale")
    cluster.run("srun", "--nodelist=n2", "cp", "-r", "stale", work)
    said = partition(cluster, "--work-dir", cluster.local, "--force", status=2)
    assert f"papar: {work}: the work folder on n2 is not the one on n1" in said


def test_an_output_on_one_nodes_disk_is_refused(cluster):
    said = partition(cluster, "--work-dir", "work", output=cluster.local / "parts", status=2)
    assert f"papar: {cluster.local}: the output's folder cannot be seen from n2" in said


def test_an_input_on_one_nodes_disk_is_refused_unless_only_that_node_reads_it(cluster):
    source = cluster.local / "in.fa"
    cluster.run("cp", write("in.fa", faults.FASTA), source)
    said = partition(cluster, source=source, status=2)
    assert f"papar: {source}: the input cannot be seen from n2" in said
    cluster.run("srun", "--nodelist=n2", "touch", source)
    assert f"{source}: the input is another file on n2" in partition(
        cluster, source=source, status=2
    )
    cluster.run("gzip", source)
    partition(cluster, source=f"{source}.gz")
    assert parts() == EXPECTED


def test_the_manuals_scrontab_line_refreshes_the_store(weekly):
    assert weekly.due == "Sun-02:00"
    wait_for(lambda: manifest(weekly.current)["records"] == 201, 150)
    assert manifest(weekly.current)["stages"][0]["ranks"] == 4
    assert problems(weekly.current.parent) == []
