"""An input of three times the free memory, from the disk, beside ``cp``. It needs root."""

import os
from contextlib import contextmanager
from pathlib import Path

import inputs
from sequences import partition
from timing import PAPAR

_CGROUPS = Path("/sys/fs/cgroup")


def run(bench):
    big = inputs.proteins(bench.folder, 16_000_000)
    path = bench.folder / big

    def forget():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    with memory_limit(path.stat().st_size // 3) as enter:
        commands = {
            "`cp`": f"mkdir out && cp --reflink=never {big} out/",
            "`blast_partition`": partition(big, "--direct --ranks 2"),
        }
        limited = {name: f"{enter} && {each} && sync -f out" for name, each in commands.items()}
        copied, ours = bench.compare(limited, before=forget).values()
    bench.at_most("Time against a cold `cp`", ours / copied, 3, "x")
    staged = [part["files"][0]["checksum"] for part in bench.manifest()["partitions"]]
    bench.shell(f"{PAPAR} verify out >&2")
    bench.run(f"PAPAR_PAYLOAD=map {commands['`blast_partition`']}")
    mapped = [part["files"][0]["checksum"] for part in bench.manifest()["partitions"]]
    bench.at_most("Partitions unlike those made in memory", sum(map(str.__ne__, staged, mapped)), 0)


@contextmanager
def memory_limit(size):
    """Yields a shell command that enters a new control group, in which the page cache counts too."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    groups = dict(line.split(":", 2)[1:] for line in lines)
    if "memory" in groups:
        parent, setting = _CGROUPS / f"memory{groups['memory']}", "memory.limit_in_bytes"
    else:  # in version 2, a group that has processes cannot have limited groups within it
        parent, setting = _CGROUPS, "memory.max"
    group = parent / f"papar-bench-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        raise SystemExit(f"cannot make a control group in {parent}: {error.strerror}") from None
    try:
        (group / setting).write_text(str(size))
        yield f"echo $$ > {group}/cgroup.procs"
    finally:
        group.rmdir()
