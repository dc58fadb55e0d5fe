"""What this process may use of its machine, with the limits of its control group."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_NETWORK_FILE_SYSTEMS = re.compile(
    r"nfs4?|lustre|gpfs|beegfs|ceph|cifs|smb3|panfs|wekafs|9p|afs|fuse\.(sshfs|glusterfs|s3fs|gcsfuse)"
)


def cores() -> int:
    """The cores that this process may keep busy."""
    allowed = len(os.sched_getaffinity(0))
    for folder in _cgroup_folders("cpu"):
        words = _words(folder / "cpu.max") or (
            _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        )
        if len(words) == 2 and words[0].isdigit():
            allowed = min(allowed, math.ceil(int(words[0]) / int(words[1])))
    return max(allowed, 1)


def available_memory() -> int:
    """The bytes that this process and its siblings can fill, page cache included."""
    words = _words(Path("/proc/meminfo"))
    available = int(words[words.index("MemAvailable:") + 1]) * 1024
    for folder in _cgroup_folders("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limit = _words(folder / name)
            if limit and limit[0].isdigit():
                available = min(available, int(limit[0]))
    return available


def most_mapped_files() -> int:
    """How many input files a rank can map. Each takes two mappings, and the libraries some."""
    return (int((_words(Path("/proc/sys/vm/max_map_count")) or ["65530"])[0]) - 4000) // 2


def on_network(path: Path) -> bool:
    """Whether ``path`` lies on a file system where scattered small reads are slow."""
    device = path.stat().st_dev
    for mount in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        if mount.split()[2] == f"{os.major(device)}:{os.minor(device)}":
            return bool(_NETWORK_FILE_SYSTEMS.fullmatch(mount.partition(" - ")[2].split()[0]))
    return False


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's group and each one above it: any of them may set the limit."""
    for line in _words(_MEMBERSHIP):
        _, controllers, group = [*line.split(":", 2), "", ""][:3]
        if not controllers or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            for level in (relative, *relative.parents):
                yield _CGROUPS / controllers / level


def _words(path: Path) -> list[str]:
    with suppress(OSError):
        return path.read_text().split()
    return []
