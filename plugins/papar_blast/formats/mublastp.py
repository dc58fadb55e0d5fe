"""muBLASTP's databases: ``NAME.data``, ``NAME.descriptions`` and ``NAME.sequences``."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from papar_blast.formats import letters, varints
from papar_blast.formats.identity import identities
from papar_blast.formats.sequences import IDENTITY, SequenceFormat, Sequences, decoded
from papar_flows.api import (
    ORDINAL,
    SIZE,
    SIZE_2,
    START,
    START_2,
    Array,
    ConfigError,
    Fields,
    FileSplit,
    Format,
    InputError,
    InputFile,
    Partition,
    Payload,
    Records,
    Sample,
    columns,
)
from papar_flows.api.internal import head_as_file, manifest_in

_ALPHABET = b"LAGSVETKDPIRNQFYMHCWBZXU"
_PAD = 0x1F
_VERSION = 3
_HEADER_NUMBERS = 7
_ORIGINAL = "#original_ordinal"
_TYPICAL_BYTES = 256


class MuBlastp(SequenceFormat):
    """A sequence keeps the ordinal that it had in the input, as muBLASTP's ``sortdb`` leaves it."""

    label: ClassVar[str] = "mublastp"
    has_signature: ClassVar[bool] = True
    compressible: ClassVar[bool] = False

    def locate(self, path: Path, insist: bool) -> list[list[Path]] | None:
        if manifest := manifest_in(path):
            names = sorted(path.glob("part-*.data"))
            return (
                [_files(name) for name in names]
                if names and _is_mublastp_output(manifest)
                else None
            )
        name = path if path.suffix == ".data" else Path(f"{path}.data")
        if name.is_file() and (insist or name == path or not path.exists()):
            return [_files(name)] if insist or name.with_suffix(".sequences").exists() else None
        return None

    def inspect(self, sample: Sample) -> Self:
        if sample.path.suffix != ".data":
            raise InputError(f"{sample.path}: there is no muBLASTP database of this name")
        return replace(self, dbtype="prot").dated(sample)

    def written_from(self, source: Format) -> Self:
        written = super().written_from(source)
        if written.dbtype != "prot":
            raise ConfigError(
                "mublastp holds proteins, and these look like nucleotides; if not, give mublastp:prot"
            )
        return written

    def needs(self, source: Format, fields: Fields, verbatim: bool) -> Sequence[str]:
        ordinal = _ORIGINAL if isinstance(source, MuBlastp) else ORDINAL
        return (*super().needs(source, fields, verbatim), ordinal)

    def error(self, file: InputFile, at: int, cause: str) -> InputError:
        return InputError(f"{file.name}: byte {at}: {cause}")

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        head, at = _varints(file, 0, _HEADER_NUMBERS)
        descriptions, *volumes = file.companions
        done = title_offset = volume = 0
        stored = 1
        while done < head[1]:
            count = min(int(head[1]) - done, max(1, size // _TYPICAL_BYTES))
            rows, end = _varints(file, at, 4 * count)
            if (rows[2::4] != rows[1::4] + 2).any():
                raise self.error(file, at, "the lengths that follow contradict each other")
            ends = stored + np.cumsum(rows[2::4])
            fitting = int(np.searchsorted(ends, len(volumes[volume]), "right"))
            if not fitting:
                if volume + 1 == len(volumes) or len(volumes[volume]) - stored > 1:
                    raise _mismatch(volumes[volume], file)
                volume, stored = volume + 1, 0
                continue
            if fitting < count:
                rows, end = _varints(file, at, 4 * fitting)
            cost = int(ends[fitting - 1]) - stored
            yield FileSplit(at, end, cost, (fitting, title_offset, volume, stored))
            at, done, title_offset, stored = (
                end,
                done + fitting,
                title_offset + int(rows[::4].sum()),
                stored + cost,
            )
        if title_offset != len(descriptions):
            raise _mismatch(descriptions, file)
        if len(volumes[volume]) - stored != 1:
            raise _mismatch(volumes[volume], file)

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        count, title_offset, number, stored = split.extra
        descriptions, volume = file.companions[0], file.companions[1 + number]
        rows = _varints(file, split.start, 4 * count)[0].reshape(-1, 4).T.copy()
        titles = Payload(
            descriptions.data, columns.offsets_of(rows[0])[:-1] + title_offset, rows[0]
        )
        codes = Payload(volume.data, columns.offsets_of(rows[2])[:-1] + stored + 1, rows[1])
        by_name = {
            START: codes.starts + (volume.address - file.address),
            SIZE: codes.sizes,
            START_2: titles.starts + (descriptions.address - file.address),
            SIZE_2: titles.sizes,
            "seq_start": codes.starts,
            "seq_size": columns.narrow(codes.sizes),
            "desc_start": titles.starts,
            "desc_size": titles.sizes,
            _ORIGINAL: rows[3],
        }
        yield Records.of(by_name | (identities(titles, codes) if IDENTITY[0] in fields else {}))

    def sequences(self, partition: Partition, records: Records) -> Sequences:
        residues = decoded(partition, records, partition.payload(records).gathered(), _ALPHABET)
        return Sequences(partition.payload(records, second=True).gathered(), residues)

    def write_volume(self, partition: Partition, stem: str, batches: Iterator[Records]) -> None:
        descriptions, volume = (
            partition.create(stem + end) for end in ("descriptions", "sequences")
        )
        stored, volumes = 1, 1
        volume.write(bytes([_PAD]))
        index: list[Array] = []
        count = residues = longest = 0
        for batch in batches:
            titles, codes = self.encoded(partition, batch, letters.encoding(_ALPHABET), _PAD, 1, 1)
            for chunk in titles.chunks():
                descriptions.write(chunk)
            ends, first = columns.offsets_of(codes.sizes), 0
            while first < len(batch):
                room = ends[first] + self.volume_bytes - stored
                last = max(int(np.searchsorted(ends, room, "right")) - 1, first + (stored <= 1))
                volume.write(codes.data[ends[first] : ends[last]])
                stored, first = stored + int(ends[last] - ends[first]), last
                if first < len(batch):
                    volume.close()
                    volume, stored, volumes = (
                        partition.create(f"{stem}sequences{volumes}"),
                        0,
                        volumes + 1,
                    )
            ordinals = batch[_ORIGINAL if _ORIGINAL in batch else ORDINAL]
            index.append(
                varints.encode(
                    np.column_stack([titles.sizes, codes.sizes - 2, codes.sizes, ordinals])
                )
            )
            count, residues = count + len(batch), residues + int(ends[-1]) - 2 * len(batch)
            longest = max(longest, int(codes.sizes.max()) - 2)
        volume.write(bytes([_PAD]))
        data = partition.create(f"{stem}data")
        for piece in (
            varints.encode(np.array([_VERSION, count, residues, longest, 0, count, volumes])),
            *index,
        ):
            data.write(piece)
        for file in (descriptions, volume, data):
            file.close()


def _is_mublastp_output(manifest: Path) -> bool:
    try:
        return bool(json.loads(manifest.read_bytes())["format"] == "mublastp")
    except (ValueError, KeyError, TypeError):
        return False


def _files(data: Path) -> list[Path]:
    with data.open("rb") as file:
        head = head_as_file(data, file.read(10 * _HEADER_NUMBERS))
    version, *_, kind, _, volumes = _varints(head, 0, _HEADER_NUMBERS)[0].tolist()
    if version != _VERSION or kind != 0 or not 0 < volumes < 10_000:
        raise InputError(f"{data}: byte 0: this is not the index of a muBLASTP protein database")
    names = ["descriptions", *(f"sequences{number or ''}" for number in range(volumes))]
    return [data, *(data.with_suffix(f".{name}") for name in names)]


def _varints(file: InputFile, at: int, count: int) -> tuple[Array, int]:
    numbers, end = varints.decode(file.data, at, count)
    if end < 0:
        raise InputError(f"{file.name}: after byte {at}: the index is truncated or damaged")
    return numbers, end


def _mismatch(file: InputFile, index: InputFile) -> InputError:
    return InputError(
        f"{file.name}: its {len(file):,} bytes are not what {index.name} describes; "
        "it is truncated, or of another database"
    )
