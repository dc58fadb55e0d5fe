"""Locks, syncing and manifests, for plugins that keep outputs of their own."""

import errno
import fcntl
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from papar_flows.api.errors import ConfigError

MANIFEST = "manifest.json"


def lock(descriptor: int, how: int) -> None:
    """``flock``. Lustre mounted without that option has no locks; work must still be possible."""
    try:
        fcntl.flock(descriptor, how)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise


class Lock:
    """Held by one process at a time, and never by a dead one. Its file goes when it is released."""

    def __init__(self, path: Path, busy: str) -> None:
        self._path = path
        while True:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            except FileNotFoundError:
                if path.parent.exists():
                    raise
                continue  # the last holder has just removed the folder
            try:
                lock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(self._descriptor)
                raise ConfigError(busy) from None
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(self._descriptor), path.stat()):
                    return
            os.close(self._descriptor)

    def release(self) -> None:
        """Let the next process in."""
        self._path.unlink(missing_ok=True)
        os.close(self._descriptor)


def sync_folder(folder: Path) -> None:
    """Have a folder and its files on disk."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(sync, [*folder.iterdir(), folder]))


def sync(path: Path) -> None:
    """Have one file or one folder's entries on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def put(folder: Path, name: str, content: bytes) -> dict[str, Any]:
    """Write a small file; return its entry for a manifest."""
    (folder / name).write_bytes(content)
    return {"name": name, "bytes": len(content), "checksum": _checksum(content)}


def totals(partitions: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A manifest's ``records`` and ``imbalance``."""
    weights = [partition["weight"] for partition in partitions]
    return {
        "records": sum(partition["records"] for partition in partitions),
        "imbalance": max(weights) * len(weights) / sum(weights) if sum(weights) else 1.0,
    }


def manifest_checksum(manifest: Mapping[str, Any]) -> str:
    """What the manifest's key ``checksum`` should be."""
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    return _checksum(json.dumps(rest, sort_keys=True).encode())


def manifest_text(manifest: Mapping[str, Any]) -> bytes:
    """The file's bytes."""
    return (json.dumps(manifest, indent=1) + "\n").encode()


def write_manifest(manifest: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Save a manifest with its checksum; return it as a reader will find it."""
    content: dict[str, Any] = json.loads(json.dumps(manifest))
    content["checksum"] = manifest_checksum(content)
    (folder / MANIFEST).write_bytes(manifest_text(content))
    return content


def _checksum(content: bytes) -> str:
    return f"xxh3:{xxhash.xxh3_64_hexdigest(content)}"
