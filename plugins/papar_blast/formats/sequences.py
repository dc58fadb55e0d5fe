"""What the sequence formats share: any of them can be written from any other."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from itertools import groupby
from typing import Any, ClassVar, Self

import numpy as np

from papar_blast.formats import letters, volumes
from papar_flows.api import (
    SIZE,
    SIZE_2,
    START,
    START_2,
    Array,
    ConfigError,
    Dataset,
    Engine,
    Fields,
    Format,
    Partition,
    Payload,
    Records,
    Sample,
    columns,
    text,
)
from papar_flows.api.internal import Role, frozen

FIELDS = dict.fromkeys(("seq_start", "seq_size", "desc_start", "desc_size"), "integer")
"""The four-tuple index of the paper."""
IDENTITY = ("#identity_a", "#identity_b")
"""Two columns that every sequence format can read: a 128-bit hash of the title and the residues."""
IDENTITIES = "ids"
"""The extension of the file that lists a volume's identities."""
WITHOUT_RESIDUES = "sequences without residues, which BLAST cannot hold, were left out: {:,}"

Counting = Callable[[Records], Records]

# Pieces of this size stay in the cache from the gather to the write.
_PIECE_BYTES = 1 << 21
_CAPACITY = "volume capacity"


@frozen
class Sequences:
    """Titles, and residues as letters, which may have line ends and comments among them."""

    titles: Payload
    letters: Payload


class SequenceFormat(Format):
    """A partition is one or more volumes, each a set of files with one stem."""

    dbtype: str = ""
    """``prot`` or ``nucl``."""
    tag: str = ""
    """For a store: goes into the volumes' names, and has their identities written."""
    volume_bytes: int = volumes.USUAL_BYTES
    modified: int = 0
    """When the input last changed, which dates the output without making each run differ."""
    is_doubtful: bool = False
    """Whether ``dbtype`` is a guess of ``prot`` for letters that could be nucleotides."""
    references: ClassVar[tuple[str, ...]] = (START, SIZE, START_2, SIZE_2)
    always_volumes: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.dbtype not in ("", "prot", "nucl"):
            raise ConfigError(f'the sequence type is "{self.dbtype}"; choose from prot, nucl')
        if not re.fullmatch(r"\w*", self.tag):
            raise ConfigError("a tag has letters and digits only")

    def weight(self) -> str:
        return "seq_size"

    def fields(self) -> Fields:
        return FIELDS

    def input_dialect(self) -> dict[str, str]:
        return {"dbtype": self.dbtype}

    def written_from(self, source: Format) -> Self:
        if not isinstance(source, SequenceFormat):
            raise ConfigError(f"{self} can be written from sequences only, not from {source}")
        if source.dbtype_is_known() and self.dbtype not in ("", source.dbtype):
            raise ConfigError(
                f"the input is {source.dbtype}, so the output cannot be {self.dbtype}"
            )
        return replace(
            self,
            dbtype=self.dbtype or source.dbtype,
            modified=source.modified,
            is_doubtful=source.is_doubtful and not self.dbtype,
        )

    def dated(self, sample: Sample) -> Self:
        """This format with the input's time."""
        return replace(self, modified=int(sample.modified()))

    def dbtype_is_known(self) -> bool:
        """Whether the files state their type, which is otherwise a guess."""
        return True

    def needs(self, source: Format, fields: Fields, verbatim: bool) -> Sequence[str]:
        self.written_from(source)
        assert isinstance(source, SequenceFormat)
        return (*source.references, "seq_size", *(IDENTITY if self.tag else ()))

    def sequences(self, partition: Partition, records: Records) -> Sequences:
        """The content of records that were read in this format."""
        raise NotImplementedError

    def write_volume(self, partition: Partition, stem: str, batches: Iterator[Records]) -> None:
        """Write the files ``part-NNNNN.<stem><extension>``."""
        raise NotImplementedError

    def file_role(self, name: str) -> Role:
        return file_role(name)

    def writable(self, records: Records) -> Records:
        """Those of the records that the format can hold."""
        return records

    def survey(
        self, engine: Engine, data: Dataset, fields: Fields, verbatim: bool
    ) -> Mapping[str, Any]:
        if self.volume_bytes != volumes.USUAL_BYTES or not self.always_volumes:
            return {}
        whole = engine.job.state.get(volumes.WHOLE) or volumes.Extent.of(engine, data.batches)
        return {_CAPACITY: astuple(volumes.capacity(whole, is_compacted=bool(self.tag)))}

    def surveys_records(self, verbatim: bool) -> bool:
        return self.always_volumes or type(self).survey is not SequenceFormat.survey

    def write(self, partition: Partition) -> None:
        surveyed = partition.notes.pop(_CAPACITY, None)
        capacity = volumes.Extent(*surveyed) if surveyed else volumes.of_size(self.volume_bytes)
        pieces = self._pieces(partition, capacity)
        if not (self.tag or self.always_volumes):
            self.write_volume(partition, "", (batch for _, batch in pieces))
            return
        written: list[dict[str, Any]] = []
        for _, group in groupby(pieces, key=lambda piece: piece[0]):
            written.append(self._counted_volume(partition, len(written), (b for _, b in group)))
        partition.notes["volumes"] = written or [self._counted_volume(partition, 0, iter(()))]

    def _counted_volume(
        self, partition: Partition, number: int, batches: Iterator[Records]
    ) -> dict[str, Any]:
        stem = f"{self.tag}-{number:02d}" if self.tag else f"{number:02d}"
        volume: dict[str, Any] = {"name": f"{partition.name}.{stem}", "records": 0, "weight": 0}
        identities = partition.create(f"{stem}.{IDENTITIES}") if self.tag else None

        def counted(batch: Records) -> Records:
            volume["records"] += len(batch)
            volume["weight"] += int(batch["seq_size"].sum())
            if identities:
                identities.write(np.column_stack([batch[name] for name in IDENTITY]).astype("<u8"))
            return batch

        volume |= self.write_counted(partition, f"{stem}.", batches, counted)
        if identities:
            identities.rename(f"{volume['name']}.{IDENTITIES}")
        return volume

    def write_counted(
        self, partition: Partition, stem: str, batches: Iterator[Records], counted: Counting
    ) -> dict[str, Any]:
        """``write_volume``, with each batch passed through ``counted`` as it will be stored.

        Returns more keys for the volume's entry in the manifest, which may give it another ``name``.
        """
        self.write_volume(partition, stem, map(counted, batches))
        return {}

    def _pieces(
        self, partition: Partition, capacity: volumes.Extent
    ) -> Iterator[tuple[int, Records]]:
        """Small batches, each with the number of its volume. That depends on sizes alone."""
        earlier = 0
        for batch in map(self.writable, partition.batches()):
            sizes = volumes.sizes(batch)
            shares = columns.offsets_of(np.maximum(sizes, capacity.bytes // capacity.records + 1))
            numbers = (earlier + shares[:-1]) // capacity.bytes
            earlier += int(shares[-1])
            pieces = columns.offsets_of(sizes)[:-1] // _PIECE_BYTES
            cuts = np.flatnonzero(np.diff(numbers + pieces, prepend=-1)).tolist()
            for start, stop in zip(cuts, [*cuts[1:], len(batch)], strict=False):
                yield int(numbers[start]), batch.slice(start, stop)

    def encoded(
        self,
        partition: Partition,
        records: Records,
        table: Array,
        pad: int,
        before: int,
        after: int,
    ) -> tuple[Payload, Payload]:
        """The titles, and the residues in the codes of ``table`` between pad bytes."""
        assert isinstance(partition.source, SequenceFormat)
        sequences = partition.source.sequences(partition, records)
        try:
            return sequences.titles, letters.translate(sequences.letters, table, pad, before, after)
        except letters.UntranslatableError as error:
            start, size = (
                sequences.titles.starts[error.record],
                sequences.titles.sizes[error.record],
            )
            title = text.shown(sequences.titles.data[start : start + size].tobytes())
            cause = f"the letter {text.shown(bytes([error.byte]))} in {title} cannot be encoded"
            raise partition.error(
                records, error.record, f"{cause} in {self} {self.dbtype}"
            ) from None


def file_role(name: str) -> Role:
    """A file's role in the manifest, by its extension."""
    roles: dict[str, Role] = {IDENTITIES: "index", "msk": "index", "pal": "alias", "nal": "alias"}
    return roles.get(name.rpartition(".")[2], "data")


def decoded(partition: Partition, records: Records, codes: Payload, alphabet: bytes) -> Payload:
    """The letters of stored codes."""
    try:
        return letters.translate(codes, letters.decoding(alphabet))
    except letters.UntranslatableError as error:
        raise partition.error(records, error.record, f"{error.byte} is no residue's code") from None
