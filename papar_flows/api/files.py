"""Locks, syncing and manifests, for plugins that keep outputs of their own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from papar_flows.outputs.manifest import (
    MANIFEST,
    checksum,
    manifest_checksum,
    manifest_text,
    totals,
    with_checksum,
)
from papar_flows.storage.commit import sync, sync_folder
from papar_flows.storage.locks import Lock, lock

__all__ = [
    "MANIFEST",
    "Lock",
    "lock",
    "manifest_checksum",
    "manifest_text",
    "put",
    "sync",
    "sync_folder",
    "totals",
    "write_manifest",
]


def put(folder: Path, name: str, content: bytes) -> dict[str, Any]:
    """Write a small file; return its entry for a manifest."""
    (folder / name).write_bytes(content)
    return {"name": name, "bytes": len(content), "checksum": checksum(content)}


def write_manifest(manifest: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Save a manifest with its checksum; return it as a reader will find it."""
    content = with_checksum(manifest)
    (folder / MANIFEST).write_bytes(manifest_text(content))
    return content
