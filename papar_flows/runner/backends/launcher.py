"""The command and the environment that start the ranks."""

import os
import shlex
import shutil
import site
import sys
import sysconfig
from pathlib import Path

from papar_flows.api import ConfigError
from papar_flows.base import host
from papar_flows.runner.backends import slurm

# Reuse freed arrays' pages, and take new ones 2 MiB at a time: page faults cost more than the work.
_FAST_MALLOC = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432:"
    "glibc.malloc.top_pad=16777216:glibc.malloc.trim_threshold=67108864",
}
# That keeps up to 80 MiB idle, and the huge pages of Arrow's allocator 20 more.
_LEAN_MALLOC = {"MIMALLOC_ALLOW_THP": "0"}
_SMALL_BUDGET = 128 << 20
# In one heap, what Arrow frees is of use to NumPy; but its gaps take up to 80 MB more of a rank.
_ONE_HEAP = {"ARROW_DEFAULT_MEMORY_POOL": "system"}
_AMPLE_SHARE = 1 << 30
# Without these, ranks listen on every network interface; and Open MPI (4, then 5) counts two threads
# of a core as one slot, and pins every run to the same cores.
ONE_HOST = {
    "UCX_TLS": "self,sm",
    # Its hooks on mmap take 40 ms to install, and serve only a network card's registration cache.
    "UCX_MEM_EVENTS": "no",
    "OMPI_MCA_btl": "^tcp",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}


def choose_ranks(launcher: str | None, asked: int | None, suggested: int) -> int | None:
    """How many ranks to start; ``None`` leaves it to the user's launcher."""
    return asked if asked or _custom(launcher) else suggested


def command(launcher: str | None, ranks: int | None) -> list[str]:
    """The launcher's words, up to the program that it runs."""
    if text := _custom(launcher):
        try:
            program, *words = shlex.split(text)
        except ValueError as error:
            raise ConfigError(f"--launcher: {error}") from None
        path = _beside_python(program) or shutil.which(program)
        if path is None:
            raise ConfigError(f'--launcher: there is no program "{program}"')
        if slurm.is_srun(path):
            is_bundled = _beside_python("mpiexec.gforker") is not None
            words = [*slurm.mpi_option(path, words, is_bundled), *words]
    else:
        # On one host gforker is quicker than Hydra, and opens no port.
        words = []
        path = (
            _beside_python("mpiexec.gforker")
            or _beside_python("mpiexec")
            or shutil.which("mpiexec")
        )
        if path is None:
            raise ConfigError("there is no mpiexec; install the mpich package, or give --launcher")
    return [path, *words, *(["-n", str(ranks)] if ranks else [])]


def is_gforker(command: list[str]) -> bool:
    """Whether the launcher is MPICH's simplest, whose ranks are its own children."""
    return os.path.basename(command[0]) == "mpiexec.gforker"


def is_small(memory: int | None) -> bool:
    """Whether ``--memory`` is so small that idle pages would outweigh the data."""
    return memory is not None and memory < _SMALL_BUDGET


def environment(launcher: str | None, ranks: int | None, memory: int | None) -> dict[str, str]:
    """The ranks' environment. What the user has set stands."""
    defaults = {"OPENBLAS_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}
    defaults |= _LEAN_MALLOC if is_small(memory) else _FAST_MALLOC
    if memory is None or memory >= _AMPLE_SHARE * (ranks or host.cores()):
        defaults |= _ONE_HEAP
    if _custom(launcher):
        defaults |= slurm.ENVIRONMENT  # srun may be behind a script
    else:
        defaults |= ONE_HOST
        if (ranks or 0) > host.cores():
            # A rank that waits would spin through the time of the one that it waits for.
            defaults["MPIR_CVAR_CH4_PROGRESS_THROTTLE"] = "1"
            defaults["MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT"] = "256"
    return {**defaults, **os.environ}


def is_bundled(engine: str | None, launcher: str | None) -> bool:
    """Whether these options leave the launch to our own mpiexec, on this host."""
    return not (engine or _custom(launcher))


def _custom(launcher: str | None) -> str:
    return (launcher or os.environ.get("PAPAR_LAUNCHER", "")).strip()


def _beside_python(program: str) -> str | None:
    """The MPI that came with this environment, whose folder is often not on ``PATH``."""
    folders = [
        Path(sys.executable).parent,
        sysconfig.get_path("scripts"),
        Path(site.getuserbase(), "bin"),
    ]
    return shutil.which(program, path=os.pathsep.join(map(str, folders)))
