"""Looks at the input: which files it is, and how the first of them begins."""

import json
import os
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from papar_flows import compression, host, recoding
from papar_flows.api import InputError, Sample
from papar_flows.api.files import MANIFEST
from papar_flows.plan import SourceFile

_SAMPLE_BYTES = 1 << 20
_LOOK_BYTES = 1 << 16


def earlier_manifest(folder: Path) -> dict[str, Any] | None:
    """The manifest, if ``folder`` is an output of ours."""
    with suppress(OSError, ValueError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(manifest, dict) and {"format_version", "workflow", "partitions"} <= set(
            manifest
        ):
            return manifest
    return None


def list_files(path: Path) -> tuple[SourceFile, ...]:
    """A file, the files of a folder in the order of their names, or an earlier output's partitions."""
    if manifest := earlier_manifest(path):
        files = _partition_files(path, manifest)
    elif path.is_dir():
        names = sorted(name for name in os.listdir(path) if not name.startswith((".", "_")))
        files = [describe(path / name) for name in names]
    else:
        files = [describe(path)]
    if (count := sum(bool(file.size) for file in files)) > (most := host.most_mapped_files()):
        raise InputError(
            f"{path}: there are {count:,} files, but vm.max_map_count allows {most:,}; "
            "join some, or raise it"
        )
    if not any(file.size for file in files):
        what = "the folder has no file with data" if path.is_dir() else "the file is empty"
        raise InputError(f"{path}: {what}")
    return tuple(file for file in files if file.size)


def located_files(groups: list[list[Path]]) -> tuple[SourceFile, ...]:
    """The files that a format has found: main files, each with its companions."""
    return tuple(
        replace(describe(path), compression=None, companions=None if i else len(group) - 1)
        for group in groups
        for i, path in enumerate(group)
    )


def describe(path: Path) -> SourceFile:
    """A file as it is now."""
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise InputError(f"{path}: this is a folder within the input folder; move it, or hide it")
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: this is a pipe or a device; save the data to a file first")
    with path.open("rb") as file:
        packing = compression.detect(file.read(16))
    return SourceFile(str(path), os.path.realpath(path), status.st_size, _stamp(status), packing)


def require_unchanged(file: SourceFile) -> None:
    """Raise unless the file is as it was when it was described."""
    with suppress(OSError):
        if _stamp(os.stat(file.path)) == file.stamp:
            return
    raise InputError(f"{file.name}: the file changed during the run; run again when it is at rest")


def as_text(files: tuple[SourceFile, ...]) -> tuple[SourceFile, ...]:
    """The files, for a format made of lines."""
    return tuple(
        replace(file, encoding=recoding.detect(_head(file, _LOOK_BYTES))) for file in files
    )


def sample(files: tuple[SourceFile, ...]) -> Sample:
    """The beginning of the first file that has one."""
    for file in files:
        if head := _head(file, _SAMPLE_BYTES):
            path, whole = Path(file.name), len(head) <= _SAMPLE_BYTES
            return Sample(path, head[:_SAMPLE_BYTES], whole, compression.plain_suffix(path))
    raise InputError(f"{files[0].name}: the file is empty when unpacked")


def _head(file: SourceFile, size: int) -> bytes:
    """Over ``size`` bytes, if there are."""
    head = bytearray()
    with open(file.path, "rb") as opened:
        pieces = compression.unpacked(opened, file.compression, file.name, size + 1)
        for piece in recoding.recoded(pieces, file.encoding, file.name):
            head += piece
            if len(head) > size:
                break
    return bytes(head)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def _partition_files(folder: Path, manifest: dict[str, Any]) -> list[SourceFile]:
    try:
        listed = [(n, f) for n, p in enumerate(manifest["partitions"]) for f in p["files"]]
        files = [
            (replace(describe(folder / file["name"]), partition=number), file["bytes"])
            for number, file in listed
            # A store lists each volume's identities beside it. They are no records.
            if "generation" not in manifest or not file["name"].endswith(".ids")
        ]
    except (KeyError, TypeError):
        raise InputError(f"{folder / MANIFEST}: the list of partitions is damaged") from None
    for file, size in files:
        if file.size != size:
            raise InputError(
                f"{file.name}: it has {file.size:,} bytes, but the manifest says {size}"
            )
    return [file for file, _ in files]
