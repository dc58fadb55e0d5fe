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
from papar_blast.formats.fasta import Fasta
from papar_blast.formats.identity import identities
from papar_blast.formats.ncbi import aliases, ber, headers, index, masks, nucleotides, shard_aliases
from papar_blast.formats.ncbi.deflines import Deflines
from papar_blast.formats.ncbi.lookups import Lookups
from papar_blast.formats.sequences import (
    IDENTITY,
    WITHOUT_RESIDUES,
    Counting,
    SequenceFormat,
    Sequences,
    decoded,
)
from papar_flows.api import (
    SIZE,
    SIZE_2,
    START,
    START_2,
    FileSplit,
    Format,
    InputError,
    InputFile,
    OutputFile,
    Partition,
    Payload,
    Records,
    Sample,
    columns,
)

AMINO_ACIDS = b"-ABCDEFGHIKLMNPQRSTVWXYZU*OJ"
_IGNORED = {"prot": b".?", "nucl": b".?*X"}
"""What FASTA counts as residues, and makeblastdb leaves out."""
_TABLES = {
    "prot": letters.encoding(AMINO_ACIDS, _IGNORED["prot"]),
    "nucl": letters.encoding(nucleotides.ALPHABET, _IGNORED["nucl"], T="U", N="-"),
}


class BlastDb(SequenceFormat):
    """Each partition is an alias for its volumes, with the statistics of the whole database.

    Shards have the version of a database that they are made from. From FASTA they are version 5
    if its ids are parsed, and otherwise version 4.
    """

    version: int = 4
    statistics: tuple[tuple[str, int], ...] = ()
    """The ``STATS_*`` lines of the input's aliases."""
    label: ClassVar[str] = "blastdb"
    has_signature: ClassVar[bool] = True
    compressible: ClassVar[bool] = False
    always_volumes: ClassVar[bool] = True

    def locate(self, path: Path, insist: bool) -> list[list[Path]] | None:
        database = aliases.find(path, self.dbtype, insist)
        return database.volumes() if database else None

    def inspect(self, sample: Sample) -> Self:
        if sample.path.suffix not in (".pin", ".nin"):
            raise InputError(f"{sample.path}: there is no BLAST database of this name")
        header = index.Header.parse(str(sample.path), sample.head)
        database = sample.database and aliases.find(sample.database, header.dbtype, insist=True)
        statistics = tuple(database.statistics().items()) if database else ()
        learnt = replace(self, dbtype=header.dbtype, version=header.version, statistics=statistics)
        return learnt.dated(sample)

    def input_figures(self, files: Sequence[Path]) -> dict[str, int]:
        firsts = [i for i, file in enumerate(files) if file.suffix in (".pin", ".nin")]
        totals = np.zeros(2, np.int64)
        for first, stop in zip(firsts, [*firsts[1:], len(files)], strict=True):
            totals += _totals(*files[first:stop])
        figures = dict(zip(("sequences", "residues"), totals.tolist(), strict=True))
        return {"version": self.version, "volumes": len(firsts), **figures}

    def written_from(self, source: Format) -> Self:
        is_parsed = isinstance(source, Fasta) and source.parse_seqids
        like = source if isinstance(source, BlastDb) else BlastDb(version=5 if is_parsed else 4)
        written = super().written_from(source)
        return replace(written, version=like.version, statistics=like.statistics)

    def error(self, file: InputFile, at: int, cause: str) -> InputError:
        return InputError(f"{file.name}: byte {at}: {cause}")

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        header = _header(file)
        if header.version != self.version:
            raise InputError(
                f"{file.name}: this volume is version {header.version}, but the first is {self.version}"
            )
        _require_size(file, header.size + 4 * header.tables * (header.count + 1), file)
        for table, companion in zip(header.offsets(file.data), file.companions[:2], strict=False):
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
            for table, companion in zip(tables, file.companions[:2], strict=False)
        )
        packed = stored.sizes if self.dbtype == "prot" else tables[2, :-1] - stored.starts
        within = all(t[-1] <= len(c) for t, c in zip(tables, file.companions[:2], strict=False))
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
        records = Records.of(by_name)
        if named_masks := [(mask.name, mask.data) for mask in file.companions[2:]]:
            records = records.take(
                np.flatnonzero(masks.shown(named_masks, split.start, split.stop))
            )
        yield records

    def sequences(self, partition: Partition, records: Records) -> Sequences:
        stored = partition.payload(records).gathered()
        if self.dbtype == "prot":
            residues = decoded(
                partition, records, replace(stored, sizes=stored.sizes - 1), AMINO_ACIDS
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
        self._write(partition, stem, batches, lambda batch: batch, may_rename=False)

    def write_counted(
        self, partition: Partition, stem: str, batches: Iterator[Records], counted: Counting
    ) -> dict[str, Any]:
        if type(self).write_volume is not BlastDb.write_volume:
            return super().write_counted(partition, stem, batches, counted)
        return self._write(partition, stem, batches, counted, may_rename=True)

    def _write(
        self, partition: Partition, stem: str, batches: Iterator[Records],
        counted: Counting, may_rename: bool,
    ) -> dict[str, Any]:  # fmt: skip
        with tempfile.TemporaryDirectory(dir=partition.scratch) as scratch:
            lookups = Lookups(self.version, Path(scratch))
            offsets = index.Builder(self.version, self.dbtype, partition.scratch)
            prefix = stem + self.dbtype[0]
            files = {end: partition.create(prefix + end) for end in ("hr", "sq")}
            files["sq"].write(b"\0")
            ignored = 0
            for given in batches:
                first = offsets.header.count
                batch, new_headers, parsed, stored = self._content(partition, given, first)
                ignored += int(given["seq_size"].sum()) - int(counted(batch)["seq_size"].sum())
                files["hr"].write(letters.joined(new_headers))
                for chunk in stored.chunks():
                    files["sq"].write(chunk)
                with _reporting_damaged_headers(partition, batch):
                    lookups.add(new_headers, first, parsed)
                offsets.add(new_headers.sizes, stored.sizes, batch["seq_size"])
            stem = f"{stem[:-1]}-{self._digest(files)}" if may_rename else stem[:-1]
            name = self._complete(partition, stem, files, offsets, lookups)
        return {"name": name, "ignored": ignored} if ignored else {"name": name}

    def _digest(self, files: Mapping[str, OutputFile]) -> str:
        content = " ".join([str(self.version), *(file.checksum() for file in files.values())])
        return shard_aliases.digest(content.encode())

    def _complete(
        self, partition: Partition, stem: str, files: Mapping[str, OutputFile],
        offsets: index.Builder, lookups: Lookups,
    ) -> str:  # fmt: skip
        """Give a volume its name, its index and its lookups. Returns the name."""
        name, kind = f"{partition.name}.{stem}", self.dbtype[0]
        for ending, file in files.items():
            file.rename(f"{name}.{kind}{ending}")
        date = time.strftime("%b %d, %Y  %I:%M %p", time.gmtime(self.modified))
        _write_file(partition, f"{stem}.{kind}in", offsets.pieces(name, date))
        for ending, pieces in lookups.files(name, offsets.header.count):
            _write_file(partition, f"{stem}.{kind}{ending}", pieces)
            del pieces
        return name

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
            warnings.append(WITHOUT_RESIDUES.format(empty))
        statistics = dict(self.statistics)
        notes = {"dbtype": self.dbtype, "blastdb_version": self.version, "warnings": warnings}
        return shard_aliases.of_partitions(partitions, self.dbtype, statistics), {
            key: value for key, value in (notes | {"statistics": statistics}).items() if value
        }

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
        if isinstance(source := partition.source, Fasta) and source.parse_seqids:
            from papar_blast.formats.seqids import writing

            made = writing.headers(partition, batch, titles, self.dbtype, source.taxid_map)
            return batch, made, True, stored
        return batch, headers.from_titles(titles, first), False, stored


def _header(file: InputFile) -> index.Header:
    return index.Header.parse(file.name, file.bytes(0, index.HEADER_BYTES))


def _totals(index_file: Path, _: Path, sequence_file: Path, *mask_files: Path) -> tuple[int, int]:
    """The sequences that a volume shows, and their residues."""
    header = index.Header.read(index_file)
    if not mask_files:
        return header.count, header.residues
    named = [(str(file), np.fromfile(file, np.uint8)) for file in mask_files]
    rows = np.flatnonzero(masks.shown(named, 0, header.count))
    try:
        tables = header.offsets(np.memmap(index_file, mode="r"))
        ends = tables[1, rows + 1] if header.dbtype == "prot" else tables[2, rows]
        lengths = ends.astype(np.int64) - tables[1, rows] - 1
        if header.dbtype == "nucl":
            lengths = 4 * lengths + (np.memmap(sequence_file, mode="r")[ends - 1] & 3)
    except (ValueError, IndexError):
        raise InputError(f"{index_file}: the volume is truncated, or its offsets damaged") from None
    return len(rows), int(lengths.sum())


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
