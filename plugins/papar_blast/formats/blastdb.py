"""NCBI BLAST databases: protein and nucleotide, versions 4 and 5."""

import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from papar_blast.formats import letters
from papar_blast.formats.identity import identities
from papar_blast.formats.ncbi import aliases, ber, headers, index, nucleotides
from papar_blast.formats.ncbi.deflines import Deflines
from papar_blast.formats.ncbi.lookups import Lookups
from papar_blast.formats.sequences import IDENTITY, Counting, SequenceFormat, Sequences, decoded
from papar_flows.api import (
    SIZE,
    SIZE_2,
    START,
    START_2,
    Array,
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

_HEADER_BYTES = 1 << 20
_AMINO_ACIDS = b"-ABCDEFGHIKLMNPQRSTVWXYZU*OJ"
_IGNORED = {"prot": b".?", "nucl": b".?*X"}
"""What FASTA counts as residues, and makeblastdb leaves out."""
_TABLES = {
    "prot": letters.encoding(_AMINO_ACIDS, _IGNORED["prot"]),
    "nucl": letters.encoding(nucleotides.ALPHABET, _IGNORED["nucl"], T="U", N="-"),
}


class BlastDb(SequenceFormat):
    """Each partition is an alias for its volumes, with the statistics of the whole database.

    Shards have the version of a database that they are made from, and otherwise version 4.
    """

    version: int = 4
    label: ClassVar[str] = "blastdb"
    has_signature: ClassVar[bool] = True
    compressible: ClassVar[bool] = False
    always_volumes: ClassVar[bool] = True

    def locate(self, path: Path, insist: bool) -> list[list[Path]] | None:
        return aliases.find(path, self.dbtype, insist)

    def inspect(self, sample: Sample) -> Self:
        if sample.path.suffix not in (".pin", ".nin"):
            raise InputError(f"{sample.path}: there is no BLAST database of this name")
        header = index.Header.parse(str(sample.path), sample.head)
        return replace(self, dbtype=header.dbtype, version=header.version).dated(sample)

    def input_figures(self, files: Sequence[Path]) -> dict[str, int]:
        headers = []
        for file in (file for file in files if file.suffix in (".pin", ".nin")):
            with file.open("rb") as opened:
                headers.append(index.Header.parse(str(file), opened.read(_HEADER_BYTES)))
        return {
            "version": self.version,
            "volumes": len(headers),
            "sequences": sum(header.count for header in headers),
            "residues": sum(header.residues for header in headers),
        }

    def written_from(self, source: Format) -> Self:
        version = source.version if isinstance(source, BlastDb) else 4
        return replace(super().written_from(source), version=version)

    def error(self, file: InputFile, at: int, cause: str) -> InputError:
        return InputError(f"{file.name}: byte {at}: {cause}")

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        header = _header(file)
        if header.version != self.version:
            raise InputError(
                f"{file.name}: this volume is version {header.version}, but the first is {self.version}"
            )
        _require_size(file, header.size + 4 * header.tables * (header.count + 1), file)
        for table, companion in zip(header.offsets(file.data), file.companions, strict=False):
            _require_size(companion, int(table[-1]), file)
        cost = sum(map(len, file.companions)) // max(header.count, 1) + 1
        step = max(1, size // cost)
        for start in range(0, header.count, step):
            stop = min(start + step, header.count)
            yield FileSplit(start, stop, cost * (stop - start))

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        tables = _header(file).offsets(file.data)[:, split.start : split.stop + 1].astype(np.int64)
        titles, stored = (
            Payload(companion.data, table[:-1], np.diff(table))
            for table, companion in zip(tables, file.companions, strict=False)
        )
        packed = stored.sizes if self.dbtype == "prot" else tables[2, :-1] - stored.starts
        within = all(table[-1] <= len(c) for table, c in zip(tables, file.companions, strict=False))
        if (
            not within
            or (bad := (titles.sizes <= 0) | (packed <= 0) | (packed > stored.sizes)).any()
        ):
            number = split.start + (int(bad.argmax()) if within else 0)
            raise InputError(f"{file.name}: sequence {number}: the offsets are damaged")
        lengths = packed - 1
        if self.dbtype == "nucl":
            lengths = 4 * lengths + (stored.data[stored.starts + lengths] & 3)
        elif (
            stored.data[stored.starts[-1] + lengths[-1]]
            or titles.data[titles.starts[-1]] != ber.SEQUENCE
        ):
            raise InputError(
                f"{file.name}: sequence {split.stop - 1}: the volume's files are not of one database"
            )
        by_name = {
            START: stored.starts + (file.companions[1].address - file.address),
            SIZE: stored.sizes,
            START_2: titles.starts + (file.companions[0].address - file.address),
            SIZE_2: titles.sizes,
            "seq_start": stored.starts,
            "seq_size": columns.narrow(lengths),
            "desc_start": titles.starts,
            "desc_size": titles.sizes,
        }
        if IDENTITY[0] in fields:
            by_name |= identities(headers.renumbered(titles, 0, step=0)[0], stored)
        yield Records.of(by_name)

    def sequences(self, partition: Partition, records: Records) -> Sequences:
        stored = partition.payload(records).gathered()
        if self.dbtype == "prot":
            residues = decoded(
                partition, records, replace(stored, sizes=stored.sizes - 1), _AMINO_ACIDS
            )
        else:
            codes = nucleotides.unpack(stored, records["seq_size"])
            residues = decoded(partition, records, codes, nucleotides.ALPHABET)
        with _reporting_damaged_headers(partition, records):
            return Sequences(
                Deflines(partition.payload(records, second=True).gathered()).titles(), residues
            )

    def writable(self, records: Records) -> Records:
        """BLAST has no empty sequences. makeblastdb leaves them out too, so E-values agree."""
        lengths = records.columns["seq_size"]
        return records if lengths.all() else records.take(np.flatnonzero(lengths))

    def write_volume(self, partition: Partition, stem: str, batches: Iterator[Records]) -> None:
        self.write_counted(partition, stem, batches, lambda batch: batch)

    def write_counted(
        self, partition: Partition, stem: str, batches: Iterator[Records], counted: Counting
    ) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(dir=partition.scratch) as scratch:
            lookups = Lookups(self.version, Path(scratch))
            ignored = self._write_files(partition, stem, batches, counted, lookups)
        return {"ignored": ignored} if ignored else {}

    def _write_files(
        self, partition: Partition, stem: str, batches: Iterator[Records],
        counted: Counting, lookups: Lookups,
    ) -> int:  # fmt: skip
        """Returns how many characters were left out."""
        prefix, name = stem + self.dbtype[0], f"{partition.name}.{stem[:-1]}"
        header_file, sequence_file = (
            partition.create(f"{prefix}hr"),
            partition.create(f"{prefix}sq"),
        )
        sequence_file.write(b"\0")
        count = ignored = 0
        header_sizes: list[Array] = []
        stored_sizes: list[Array] = []
        lengths = [np.empty(0, np.int64)]
        for given in batches:
            batch, new_headers, parsed, stored = self._content(partition, given, count)
            ignored += int(given["seq_size"].sum()) - int(counted(batch)["seq_size"].sum())
            header_file.write(letters.joined(new_headers))
            for chunk in stored.chunks():
                sequence_file.write(chunk)
            with _reporting_damaged_headers(partition, batch):
                lookups.add(new_headers, count, parsed)
            header_sizes.append(new_headers.sizes)
            stored_sizes.append(stored.sizes)
            lengths.append(batch["seq_size"])
            count += len(batch)
        header_file.close()
        sequence_file.close()
        _write_file(
            partition, f"{prefix}in", self._index(name, header_sizes, stored_sizes, lengths)
        )
        del header_sizes, stored_sizes, lengths  # the lookups need the room
        for ending, pieces in lookups.files(name, count):
            _write_file(partition, prefix + ending, pieces)
            del pieces
        return ignored

    def _index(
        self, name: str, header_sizes: list[Array], stored_sizes: list[Array], lengths: list[Array]
    ) -> Iterator[Any]:
        """The index file of the volume ``name``, in pieces."""
        tables = [index.table(header_sizes, 0), index.table(stored_sizes, 1)]
        if max(tables[0][-1], tables[1][-1]) >= 1 << 32:
            raise InputError(f"{name}: a sequence is too long for a BLAST volume")
        residues = np.concatenate(lengths)
        if self.dbtype == "nucl":
            tables.append(tables[1] + np.append(nucleotides.packed_sizes(residues), 0))
        header = index.Header(
            self.version, self.dbtype, len(residues), int(residues.sum()),
            int(residues.max(initial=0)),
        )  # fmt: skip
        yield header.encode(name, time.strftime("%b %d, %Y  %I:%M %p", time.gmtime(self.modified)))
        yield from (table.astype(">u4") for table in tables)

    def finish(
        self, partitions: Sequence[Mapping[str, Any]]
    ) -> tuple[dict[str, bytes], dict[str, Any]]:
        volumes = [volume for partition in partitions for volume in partition["volumes"]]
        warnings = []
        if self.is_doubtful:
            warnings.append(
                "the sequences are stored as proteins, but could be nucleotides; "
                "--output-format blastdb:prot or blastdb:nucl settles it, or a refresh's --dbtype"
            )
        if ignored := sum(volume.get("ignored", 0) for volume in volumes):
            listed = " ".join(_IGNORED[self.dbtype].decode())
            warnings.append(
                f"characters that are no residues to BLAST ({listed}) were left out: {ignored:,}"
            )
        if empty := sum(p["records"] for p in partitions) - sum(v["records"] for v in volumes):
            warnings.append(
                f"sequences without residues, which BLAST cannot hold, were left out: {empty:,}"
            )
        notes = {"dbtype": self.dbtype, "blastdb_version": self.version, "warnings": warnings}
        return aliases.aliases(partitions, self.dbtype), {k: v for k, v in notes.items() if v}

    def _content(
        self, partition: Partition, batch: Records, first: int
    ) -> tuple[Records, Payload, bool, Payload]:
        """The records as stored, headers from ``first`` on, whether any has parsed ids, and the sequences."""
        if isinstance(partition.source, BlastDb):
            source_headers = partition.payload(batch, second=True).gathered()
            new_headers, parsed = headers.renumbered(source_headers, first)
            return batch, new_headers, parsed > 0, partition.payload(batch)
        protein = self.dbtype == "prot"
        titles, codes = self.encoded(partition, batch, _TABLES[self.dbtype], 0, 0, protein)
        lengths = codes.sizes - protein
        batch = batch.add("seq_size", lengths)
        if not lengths.all():
            return self._content(partition, self.writable(batch), first)
        stored = codes if protein else nucleotides.pack(codes)
        return batch, headers.from_titles(titles, first), False, stored


def _header(file: InputFile) -> index.Header:
    return index.Header.parse(file.name, file.bytes(0, 1 << 20))


def _require_size(file: InputFile, size: int, index_file: InputFile) -> None:
    if len(file) != size:
        cause = "it is truncated" if len(file) < size else "it is of another database"
        raise InputError(
            f"{file.name}: it has {len(file):,} bytes, but {index_file.name} calls for {size:,}; {cause}"
        )


@contextmanager
def _reporting_damaged_headers(partition: Partition, records: Records) -> Iterator[None]:
    try:
        yield
    except ber.DamagedError as error:
        raise partition.error(
            records, error.record, "this header is damaged", second=True
        ) from None


def _write_file(partition: Partition, ending: str, pieces: Iterable[Any]) -> None:
    file = partition.create(ending)
    for piece in pieces:
        file.write(piece)
    file.close()
