"""What this process may use of its machine, with the limits of its control group."""

import gc
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

DEVICES = ("auto", "cpu", "cuda", "gpu")
"""The values of ``--device``. The last two mean the same."""

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def cores() -> int:
    """The cores that this process may keep busy."""
    allowed = len(os.sched_getaffinity(0))
    for folder in _cgroup_folders("cpu"):
        words = read_words(folder / "cpu.max") or (
            read_words(folder / "cpu.cfs_quota_us") + read_words(folder / "cpu.cfs_period_us")
        )
        if len(words) == 2 and words[0].isdigit():
            allowed = min(allowed, math.ceil(int(words[0]) / int(words[1])))
    return max(allowed, 1)


def available_memory() -> int:
    """The bytes that this process and its siblings can fill, page cache included."""
    words = read_words(Path("/proc/meminfo"))
    available = int(words[words.index("MemAvailable:") + 1]) * 1024
    for folder in _cgroup_folders("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limit = read_words(folder / name)
            if limit and limit[0].isdigit():
                available = min(available, _left_of(int(limit[0]), folder))
    return available


def _left_of(limit: int, group: Path) -> int:
    """What a group's processes and their files in memory leave of its limit; a sixteenth at least."""
    words = read_words(group / "memory.stat")
    held = dict(zip(words[::2], words[1::2], strict=False))
    names = ("anon", "shmem") if "anon" in held else ("total_rss", "total_shmem")
    return max(limit - sum(int(held.get(name, 0)) for name in names), limit // 16)


def release_memory() -> None:
    """Collect the garbage, and hand the heap's free pages back to the system."""
    import ctypes

    gc.collect()
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's group and each one above it: any of them may set the limit."""
    for line in read_words(_MEMBERSHIP):
        _, controllers, group = [*line.split(":", 2), "", ""][:3]
        if not controllers or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            for level in (relative, *relative.parents):
                yield _CGROUPS / controllers / level


def read_words(path: Path) -> list[str]:
    """The words in one of the kernel's files; none if it is not there."""
    with suppress(OSError):
        return path.read_text().split()
    return []


def cache_folder() -> Path:
    """For what is compiled on first use."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("PAPAR_CACHE_DIR") or Path(home, "papar-flows"))
