"""FASTA. A record runs from its ``>`` up to the next one that begins a line."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from papar_blast.formats import fasta_scan, fasta_text
from papar_blast.formats.identity import identities
from papar_blast.formats.seqids import TAXIDS_IN_TITLES
from papar_blast.formats.sequences import IDENTITY, SequenceFormat, Sequences
from papar_flows.api import (
    SIZE,
    START,
    Array,
    ConfigError,
    Dataset,
    Engine,
    FileSplit,
    Format,
    InputError,
    InputFile,
    Partition,
    Payload,
    Records,
    Sample,
    columns,
    text,
)
from papar_flows.api.internal import head_as_file
from papar_flows.api.text import CARRIAGE_RETURN

_LEADING_COMMENTS = re.compile(rb"(?:[ \t\r]*+(?:[;#][^\n]*+)?\n)*+[ \t]*+")
_BOM_BYTES = 3
_BATCH_RECORDS = 1 << 18


class Fasta(SequenceFormat):
    """``seq_size`` counts residues; the starts are offsets into the input, its files joined."""

    parse_seqids: bool = False
    """Whether a BLAST database that is written from this has the ids parsed."""
    taxid_map: str = ""
    """Where its taxids are from: a file, or ``TAXIDS_IN_TITLES``."""
    label: ClassVar[str] = "fasta"
    has_signature: ClassVar[bool] = True
    references: ClassVar[tuple[str, ...]] = (START, SIZE)

    def dbtype_is_known(self) -> bool:
        return False

    def recognises(self, sample: Sample) -> bool:
        try:
            # The mark alone: a fault further on is for ``inspect`` to report.
            head = sample.head[text.text_start(str(sample.path), sample.head[:_BOM_BYTES]) :]
        except InputError:
            head = sample.head
        return head.startswith(b">", _leading_comments_size(head)) and b"\0" not in head[:4096]

    def inspect(self, sample: Sample) -> Self:
        _first_record(head_as_file(sample.path, sample.head))
        self._check_taxid_map()
        if self.dbtype:
            return self.dated(sample)
        guessed = fasta_text.guess_dbtype(sample.head[: 1 << 17])
        return replace(self, dbtype=guessed or "prot", is_doubtful=not guessed).dated(sample)

    def _check_taxid_map(self) -> None:
        if self.taxid_map and not self.parse_seqids:
            raise ConfigError("--taxid-map needs --parse-seqids, as with makeblastdb")
        if self.taxid_map not in ("", TAXIDS_IN_TITLES) and not os.path.isfile(self.taxid_map):
            cause = "this is a folder or a pipe; name a file"
            cause = cause if os.path.exists(self.taxid_map) else "No such file or directory"
            raise InputError(f"--taxid-map {self.taxid_map}: {cause}")

    def marker_columns(self) -> Sequence[str]:
        return IDENTITY if self.parse_seqids else ()

    def resolve_markers(self, engine: Engine, data: Dataset, needed: Collection[str]) -> Dataset:
        from papar_blast.formats.seqids.checking import checked

        return checked(engine, data, self.taxid_map)

    def is_text(self) -> bool:
        return True

    def missing_end(self, data: Array) -> bytes:
        return text.missing_line_end(data)

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        start = _first_record(file)
        above = file.bytes(text.text_start(file.name, file.bytes(0, 4)), start).split(b"\n")[:-1]
        comments = sum(bool(line.strip()) for line in above)
        file.log.count(-1, comments=comments, blank=len(above) - comments)
        return text.split_after(file, start, size, following=b">")

    def record_start(self, file: InputFile, first: FileSplit, at: int) -> int:
        return text.start_after(file, at, following=b">")

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        state = np.array([split.start, 0, 0])
        while (at := int(state[0])) < split.stop:
            index = np.empty((4, min(_BATCH_RECORDS, (split.stop - at) // 32 + 1)), np.int64)
            count = fasta_scan.scan(
                file.data, split.stop, index[0], index[1], index[2], index[3], state
            )
            if state[1]:
                raise _bad_byte(file, int(state[0]))
            file.log.count(split.start, records=int(state[2]))
            starts, sizes, header_sizes, residues = index[:, :count]
            by_name = {START: starts, SIZE: sizes, "seq_size": columns.narrow(residues)}
            if "seq_start" in fields:
                by_name["seq_start"] = starts + header_sizes + file.offset
            if "desc_start" in fields:
                by_name["desc_start"] = starts + 1 + file.offset
            if "desc_size" in fields:
                by_name["desc_size"] = (
                    header_sizes - 2 - (file.data[starts + header_sizes - 2] == CARRIAGE_RETURN)
                )
            if IDENTITY[0] in fields:
                sequences = fasta_text.split_records(Payload(file.data, starts, sizes))
                by_name |= identities(sequences.titles, fasta_text.canonical(sequences.letters))
            yield Records.of(by_name)

    def sequences(self, partition: Partition, records: Records) -> Sequences:
        return fasta_text.split_records(partition.payload(records).gathered())

    def write_volume(self, partition: Partition, stem: str, batches: Iterator[Records]) -> None:
        file, source = partition.create(f"{stem}fasta"), partition.source
        assert isinstance(source, SequenceFormat)
        for batch in batches:
            if isinstance(source, Fasta):
                for chunk in partition.payload(batch).chunks():
                    file.write(chunk)
            else:
                file.write(fasta_text.format_records(source.sequences(partition, batch)))
        file.close()

    def write(self, partition: Partition) -> None:
        if self._only_copies(partition.source):
            self.write_volume(partition, "", partition.batches())
        else:
            super().write(partition)

    def reads_payload_once(self, source: Format) -> bool:
        # A subclass may write in its own way.
        return type(self) is Fasta and self._only_copies(source)

    def _only_copies(self, source: Format) -> bool:
        """Whether there is nothing to cut into volumes, or to convert."""
        return isinstance(source, Fasta) and not self.tag


def _leading_comments_size(head: bytes) -> int:
    """The size of the blank lines and comments that ``head`` begins with."""
    match = _LEADING_COMMENTS.match(head)
    return match.end() if match else 0


def _first_record(file: InputFile) -> int:
    for at, line in text.lines(file):
        rest = line.lstrip()
        if rest.startswith(b">"):
            return at + len(line) - len(rest)
        if rest and not rest.startswith((b";", b"#")):
            hint = "; it looks like FASTQ" if rest.startswith(b"@") else ""
            hint = "; for binary records, give --input-format" if b"\0" in rest else hint
            cause = f'this is not FASTA: the line {text.shown(line)} does not start with ">"'
            raise file.line_error(at, cause + hint)
    return len(file)


def _bad_byte(file: InputFile, at: int) -> InputError:
    byte = file.bytes(at, at + 1)
    hint = "; a header must begin its line" if byte == b">" else ""
    return file.line_error(at, f"{text.shown(byte)} is not a residue{hint}")
