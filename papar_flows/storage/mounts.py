"""What kind of file system a file lies on."""

import os
import re
from pathlib import Path

_NETWORK_FILE_SYSTEMS = re.compile(
    r"nfs4?|lustre|gpfs|beegfs|ceph|cifs|smb3|panfs|wekafs|9p|afs|fuse\.(sshfs|glusterfs|s3fs|gcsfuse)"
)


def on_network(path: Path) -> bool:
    """Whether ``path`` lies on a file system where scattered small reads are slow."""
    return bool(_NETWORK_FILE_SYSTEMS.fullmatch(file_system(path.stat().st_dev)))


def file_system(device: int) -> str:
    """The type that is mounted from a file's ``st_dev``, or an empty string."""
    for mount in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        if mount.split()[2] == f"{os.major(device)}:{os.minor(device)}":
            return mount.partition(" - ")[2].split()[0]
    return ""
