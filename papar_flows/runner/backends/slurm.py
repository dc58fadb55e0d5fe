"""What ``srun`` must be told for its tasks to be the ranks of one MPI program."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache

# Without these, the other tasks wait for ever for one that has died, or has left with status 0.
ENVIRONMENT = {"SLURM_KILL_BAD_EXIT": "1", "SLURM_WAIT": "60"}
ADVICE = "give srun --mpi=pmi2 for MPICH, or --mpi=pmix for Open MPI"

_ASK_SECONDS = 20
_PRINT_LIBRARY = (
    "import mpi4py; mpi4py.rc(initialize=False); from mpi4py import MPI; "
    "print(MPI.Get_library_version())"
)


def is_srun(program: str) -> bool:
    """Whether a launcher is Slurm's."""
    return os.path.basename(program) == "srun"


def mpi_option(srun: str, words: list[str], is_bundled: bool) -> list[str]:
    """The ``--mpi`` to add to the user's ``words``, if any. ``is_bundled`` says whose MPI it is."""
    if os.environ.get("SLURM_MPI_TYPE") or any(word.startswith("--mpi") for word in words):
        return []
    if is_bundled:
        wanted = "pmi2"
    else:
        # A site's default suits the site's own MPI.
        settings = _output(os.path.join(os.path.dirname(srun), "scontrol"), "show", "config")
        if re.search(r"(?m)^MpiDefault\s*= (?!none|\(null\))", settings):
            return []
        library = _output(sys.executable, "-P", "-c", _PRINT_LIBRARY)
        wanted = "pmix" if "Open MPI" in library else "pmi2"
    return [f"--mpi={wanted}"] if wanted in _output(srun, "--mpi=list").split() else []


def lone_task(ranks: int) -> int | None:
    """This task's number, if srun has started several and MPI has not joined them."""
    variables = os.environ
    is_launched_anew = variables.get("PMI_SIZE", variables.get("OMPI_COMM_WORLD_SIZE")) == "1"
    if ranks > 1 or is_launched_anew or "SLURM_PTY_PORT" in variables:
        return None
    is_one_of_many = variables.get("SLURM_STEP_NUM_TASKS", "1") != "1"
    return int(variables.get("SLURM_PROCID", "0")) if is_one_of_many else None


@cache
def _output(*command: str) -> str:
    """Empty if it cannot be had: the launch itself will then say what is wrong."""
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ASK_SECONDS
        )
        return (done.stdout + done.stderr).decode(errors="replace")
    return ""
