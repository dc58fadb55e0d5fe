"""The command and the environment that start the ranks."""

import os
import shlex
import shutil
import site
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from papar_flows import host
from papar_flows.api import ConfigError
from papar_flows.plan import Job, Plan
from papar_flows.runner.options import Options

# Below this much input, one more rank costs more to start than it saves.
_BYTES_PER_RANK = 32 << 20
_TYPICAL_COMPRESSION = 3
# Reuse freed arrays' pages, and take new ones 2 MiB at a time: page faults cost more than the work.
_MALLOC = (
    "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432:"
    "glibc.malloc.top_pad=16777216:glibc.malloc.trim_threshold=67108864"
)
# Without these, ranks listen on every network interface; and Open MPI (4, then 5) counts two threads
# of a core as one slot, and pins every run to the same cores.
_ONE_HOST = {
    "UCX_TLS": "self,sm",
    "OMPI_MCA_btl": "^tcp",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}


def choose_ranks(plan: Plan, jobs: Sequence[Job], options: Options) -> int | None:
    """How many ranks to start; ``None`` leaves it to the user's launcher."""
    if options.ranks or _custom(options):
        return options.ranks
    size = sum(
        file.size * (_TYPICAL_COMPRESSION if file.compression else 1) for file in plan.files()
    )
    justified = -(-size // _BYTES_PER_RANK)
    return min(host.cores(), max(job.ranks_hint or justified for job in jobs))


def command(options: Options, ranks: int | None) -> list[str]:
    """The launcher's words, up to the program that it runs."""
    if custom := _custom(options):
        try:
            program, *words = shlex.split(custom)
        except ValueError as error:
            raise ConfigError(f"--launcher: {error}") from None
        found = _beside_python(program) or shutil.which(program)
        if found is None:
            raise ConfigError(f'--launcher: there is no program "{program}"')
    else:
        # On one host gforker is quicker than Hydra, and opens no port.
        words = []
        found = (
            _beside_python("mpiexec.gforker")
            or _beside_python("mpiexec")
            or shutil.which("mpiexec")
        )
        if found is None:
            raise ConfigError("there is no mpiexec; install the mpich package, or give --launcher")
    return [found, *words, *(["-n", str(ranks)] if ranks else [])]


def environment(options: Options) -> dict[str, str]:
    """The ranks' environment. What the user has set stands."""
    defaults = {"OPENBLAS_NUM_THREADS": "1", "GLIBC_TUNABLES": _MALLOC, "PYTHONUNBUFFERED": "1"}
    if not _custom(options):
        defaults |= _ONE_HOST
        if (options.ranks or 0) > host.cores():
            # A rank that waits would spin through the time of the one that it waits for.
            defaults["MPIR_CVAR_CH4_PROGRESS_THROTTLE"] = "1"
            defaults["MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT"] = "256"
    return {**defaults, **os.environ}


def _custom(options: Options) -> str:
    return (options.launcher or os.environ.get("PAPAR_LAUNCHER", "")).strip()


def _beside_python(program: str) -> str | None:
    """The MPI that came with this environment, whose folder is often not on ``PATH``."""
    folders = [
        Path(sys.executable).parent,
        sysconfig.get_path("scripts"),
        Path(site.getuserbase(), "bin"),
    ]
    return shutil.which(program, path=os.pathsep.join(map(str, folders)))
