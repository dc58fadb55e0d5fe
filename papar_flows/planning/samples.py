"""Looks into the input's files: their compression, their encoding and how they begin."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from papar_flows.api import InputError, Sample
from papar_flows.api.plan import SourceFile
from papar_flows.base.frozen import frozen
from papar_flows.storage import compression, decoding
from papar_flows.storage.location import Location, in_parallel
from papar_flows.storage.schemes import locate

SAMPLE_BYTES = 1 << 20
_LOOK_BYTES, _LATER_BYTES = 1 << 16, 1 << 10
# UTF-32 has four bytes for a character, and a file of four may be its mark alone.
_WIDEST = 4
_ARCHIVE = re.compile(rb"PK\x03\x04|7z\xbc\xaf|.{257}ustar( {2})?\x00", re.DOTALL)


@frozen
class Head:
    """A file, with the encoding that a text format would read it in, and its beginning."""

    file: SourceFile
    stored: bytes
    """Decompressed. Unless that is all, it has more than a sample of ``size`` bytes needs."""
    size: int

    @property
    def is_whole(self) -> bool:
        """Whether the file has no more."""
        return len(self.stored) <= _stored_size(self.size, self.file.encoding)

    def sample(
        self, as_text: bool, manifest: Mapping[str, Any] | None = None, database: Path | None = None
    ) -> Sample:
        """For a format."""
        file, stored = self.file, self.stored
        if as_text and (_ARCHIVE.match(stored) or compression.detect_compression(stored[:16])):
            raise InputError(f"{file.name}: this is an archive, and not text; unpack it first")
        encoding = file.encoding if as_text else None
        head = b"".join(decoding.recoded([stored], encoding, file.name, self.is_whole))
        return Sample(
            locate(file.name).as_path,
            head[: self.size],
            self.is_whole and len(head) <= self.size,
            compression.plain_suffix(PurePath(file.name)),
            manifest,
            location_of(file),
            database,
            longer=lambda size: look_into(file, size).sample(as_text, manifest, database),
        )


def look_into_all(files: Sequence[SourceFile]) -> tuple[Head, ...]:
    """Each is opened once. Those after the first with content get short heads."""
    heads: list[Head] = []
    while len(heads) < len(files) and (not heads or len(heads[-1].stored) <= _WIDEST):
        heads.append(look_into(files[len(heads)], SAMPLE_BYTES))
    later = {location_of(file): file for file in files[len(heads) :]}
    return (*heads, *in_parallel(lambda each: look_into(later[each], _LATER_BYTES), [*later]))


def look_into(file: SourceFile, size: int) -> Head:
    """For a sample of ``size`` bytes."""
    with location_of(file).open() as opened:
        packing = compression.detect_compression(opened.read(16))
        opened.seek(0)
        pieces = compression.decompressed(opened, packing, file.name, _LOOK_BYTES)
        head = bytearray(next(pieces, b""))
        encoding = decoding.recoding_for(bytes(head))
        while len(head) <= (needed := _stored_size(size, encoding)) and (
            piece := next(pieces, b"")
        ):
            head += piece
    return Head(
        replace(file, compression=packing, encoding=encoding), bytes(head[: needed + 1]), size
    )


def location_of(file: SourceFile) -> Location:
    """By the name that it was given, unless that is a stream's."""
    return locate(file.path if file.is_spooled else file.name)


def _stored_size(size: int, encoding: str | None) -> int:
    return size * (1 if encoding in (None, decoding.BYTES) else _WIDEST)
