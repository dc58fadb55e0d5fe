"""The manifest of an output: what it holds, how it was made, and whether it is still whole."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import xxhash

from papar_flows import host
from papar_flows.api import InputError
from papar_flows.api.files import MANIFEST, manifest_checksum, manifest_text, totals
from papar_flows.plan import Plan
from papar_flows.planning.sources import earlier_manifest
from papar_flows.version import __version__

FORMAT_VERSION = 1

Manifest = dict[str, Any]


def build(plan: Plan, written: dict[str, Any], stages: list[dict[str, Any]]) -> Manifest:
    """The manifest, from what the last job wrote and each job's figures."""
    warnings = [warning for stage in stages for warning in stage.get("warnings", ())]
    for partition, notes in zip(
        written["partitions"], stages[-1].get("partitions", ()), strict=False
    ):
        partition.update(notes)
    stages = [{k: v for k, v in s.items() if k not in ("partitions", "warnings")} for s in stages]
    return {
        "format_version": FORMAT_VERSION,
        "papar_version": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "workflow": plan.workflow,
        "arguments": dict(plan.arguments),
        "plugins": list(plan.plugins),
        "input_format": plan.formats[0],
        "format": plan.formats[1],
        "input_bytes": sum(file.size for file in plan.files()),
        "fields": dict(plan.target.fields),
        "key_field": plan.target.key,
        "weight_field": plan.target.weight,
        **totals(written["partitions"]),
        **written,
        **({"warnings": warnings} if warnings else {}),
        "stages": stages,
    }


def current(folder: Path) -> Path:
    """An output's own folder; of a store, the generation in use."""
    return folder / "current" if (folder / "current" / MANIFEST).is_file() else folder


def read(folder: Path) -> Manifest:
    """The manifest of an output."""
    manifest = earlier_manifest(folder)
    if manifest is None:
        cause = (
            "this is not a manifest" if (folder / MANIFEST).is_file() else "there is no such file"
        )
        raise InputError(
            f"{folder / MANIFEST}: {cause}, so {folder} is no output, or a damaged one"
        )
    if manifest["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{folder / MANIFEST}: format version {manifest['format_version']} is from a later "
            "release of PaPar Flows, or the file is damaged"
        )
    return manifest


def listed_files(manifest: Manifest, folder: Path) -> dict[str, dict[str, Any]]:
    """Every file that the manifest lists, by name."""
    try:
        owners = [*manifest["partitions"], {"files": manifest.get("files", [])}]
        return {file["name"]: file for owner in owners for file in owner["files"]}
    except (KeyError, TypeError):
        raise InputError(f"{folder / MANIFEST}: the list of partitions is damaged") from None


def problems(folder: Path) -> Iterator[str]:
    """Each way in which an output differs from its manifest."""
    manifest = read(folder)
    as_written = (folder / MANIFEST).read_bytes() == manifest_text(manifest)
    if not as_written or manifest.get("checksum") != manifest_checksum(manifest):
        yield f"{folder / MANIFEST}: its content does not match its checksum"
        return
    files = listed_files(manifest, folder)
    with ThreadPoolExecutor(host.cores()) as pool:
        yield from filter(None, pool.map(lambda name: _problem(folder / name, files[name]), files))
    for name in sorted(set(os.listdir(folder)) - {MANIFEST, *files}):
        if name.startswith("part-"):
            yield f"{folder / name}: the manifest does not list it"


def _problem(path: Path, entry: dict[str, Any]) -> str | None:
    digest = xxhash.xxh3_64()
    try:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
            size = file.tell()
    except OSError as error:
        return f"{path}: {error.strerror}"
    if size != entry["bytes"]:
        return f"{path}: it has {size:,} bytes, but should have {entry['bytes']:,}"
    if f"xxh3:{digest.hexdigest()}" != entry["checksum"]:
        return f"{path}: its content does not match its checksum"
    return None
