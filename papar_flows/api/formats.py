"""Input formats: how a file is cut into splits, read as records, and written again."""

import builtins
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Protocol, Self

import numpy as np

from papar_flows.api import columns
from papar_flows.api.columns import Array
from papar_flows.api.components import Component, Fields, undefined
from papar_flows.api.dataset import Dataset
from papar_flows.api.engine import Engine
from papar_flows.api.payload import Payload
from papar_flows.api.readlog import ReadLog
from papar_flows.api.records import SIZE, START, Records
from papar_flows.base.errors import ConfigError, InputError
from papar_flows.base.frozen import frozen
from papar_flows.outputs.manifest import Role
from papar_flows.storage.location import Location
from papar_flows.storage.schemes import locate

_STEP = 1 << 22
_NEWLINE = ord("\n")


@frozen
class Sample:
    """The beginning of the input's first file, decompressed."""

    path: Path
    head: bytes
    whole: bool
    """Whether ``head`` is all of the file."""
    suffix: str
    """The name's extension without a compressor's, or an empty string."""
    manifest: Mapping[str, Any] | None = None
    """That of the output which the file is a partition of."""
    location: Location | None = None
    database: Path | None = None
    """The name that was given, if ``Format.locate`` has found the files by it."""
    others: Callable[[], Sequence["Sample"]] = tuple
    """Short samples of the input's later files, for a format that unites their fields."""
    longer: Callable[[int], "Sample"] | None = None

    def open(self) -> BinaryIO:
        """The file as it is stored. Unlike ``path``, this works wherever it lies."""
        return (self.location or locate(self.path)).open()

    def of_size(self, size: int) -> "Sample":
        """One of the same file with at least ``size`` bytes, or all."""
        is_enough = self.whole or len(self.head) >= size
        return self if is_enough or not self.longer else self.longer(size)

    def modified(self) -> float:
        """When the file last changed, in seconds since 1970."""
        return (self.location or locate(self.path)).status().modified


@dataclass(frozen=True, eq=False)
class InputFile:
    """One input file, decompressed and mapped. At least 4,096 readable zeros follow ``data``."""

    name: str
    """What the user calls it."""
    path: Path
    data: Array
    offset: int = 0
    """The size of the input's earlier files."""
    companions: tuple["InputFile", ...] = ()
    """The files that ``Format.locate`` put behind this one."""
    address: int = 0
    """To refer to a companion's bytes, add its address less this file's."""
    log: ReadLog = field(default_factory=ReadLog)
    """Where ``splits`` and ``read`` count the lines, and warn of what may be misread."""
    constants: Mapping[str, tuple[str | None, str]] = field(default_factory=dict)
    """The fields that the engine adds from Hive's folders: each one's value and Arrow type."""

    def __len__(self) -> int:
        return len(self.data)

    def bytes(self, start: int, stop: int) -> bytes:
        """A short stretch of the file."""
        return self.data[start:stop].tobytes()

    def find(self, pattern: "builtins.bytes", start: int) -> int:
        """Where ``pattern`` next occurs, or the file's length."""
        step = 1 << 12
        while start < len(self):
            index = self.bytes(start, start + step + len(pattern)).find(pattern)
            if index >= 0:
                return start + index
            start += step
            step = min(2 * step, _STEP)
        return len(self)

    def line_error(self, at: int, cause: str) -> InputError:
        """An error that names the line on which the byte ``at`` lies."""
        before = self.data[:at]
        ends = sum(np.count_nonzero(before[i : i + _STEP] == _NEWLINE) for i in range(0, at, _STEP))
        error = InputError(f"{self.name}:{ends + 1}: {cause}")
        error.offset = at
        return error


def head_as_file(path: Path, head: bytes) -> InputFile:
    """A file's beginning, for what reads its first lines. No zeros follow it."""
    return InputFile(str(path), path, np.frombuffer(head, np.uint8))


@frozen
class FileSplit:
    """A run of whole records in a file, in whatever unit its format counts."""

    start: int
    stop: int
    bytes: int
    """Roughly what reading it costs."""
    extra: tuple[int, ...] = ()
    """Anything else that ``read`` needs to begin here."""


class OutputFile(Protocol):
    """A file of the output. It is compressed if the user asked, and its checksum is recorded."""

    def write(self, data: Any) -> object:
        """Append bytes, or anything else that is a buffer."""

    def close(self) -> object:
        """Finish the file now, rather than with its partition."""

    def checksum(self) -> str:
        """That of what has been stored so far."""

    def rename(self, name: str) -> None:
        """Finish the file, and give it a name that could not be known before. Keep its role."""


class Partition(Protocol):
    """One partition, as its format writes it."""

    number: int
    name: str
    """``part-NNNNN``."""
    notes: dict[str, Any]
    """More keys for the partition's entry in the manifest."""
    scratch: Path
    """A folder for temporary files."""
    count: int
    """How many records it has."""
    source: "Format"
    """The format that the records were read in."""
    fields: Fields
    """The fields to write, as they turned out: no ``id``, and ``unsigned`` for 64 bits of it."""
    verbatim: bool
    """Whether the input has the same format, and the records' bytes there are still right."""
    added: Fields
    """Those of ``fields`` that verbatim records lack; see ``Format.append_fields``."""
    arrow_types: Mapping[str, str]
    """See ``Format.arrow_types``. These are of the fields that this format has not read itself."""
    header: bytes
    """What the source format found before the first record."""
    inputs: Sequence[InputFile]
    """The files that the records were read from."""
    compress: str | None
    """What ``--compress`` says, for a format that ``compresses_itself``."""
    state: dict[str, Any]
    """For the format to keep things in from one partition to the next, on this rank.

    On MPI ranks it begins as a copy of the last job's ``state``.
    """

    def batches(self) -> Iterator[Records]:
        """The records in order, flat. They can be gone through once."""

    def payload(self, records: Records, second: bool = False) -> Payload:
        """The bytes that ``records`` have in the input; or their second pieces."""

    def error(self, records: Records, index: int, cause: str, second: bool = False) -> InputError:
        """An error at the place in the input of one of ``records``."""

    def create(self, extension: str) -> OutputFile:
        """The file ``part-NNNNN.extension``. It is closed when the partition is done."""


class Format(Component):
    """A kind of file. To read, define ``fields``, ``splits`` and ``read``.

    Records written in the format that they were read in are copied byte for byte. To be written
    from another format, or after a field has changed, define ``encode`` too.
    """

    _noun: ClassVar[str] = "format"
    label: ClassVar[str] = ""
    """The format's name in messages, where its class's name will not do."""
    has_signature: ClassVar[bool] = False
    """Whether ``recognises`` is sure enough to overrule the format that a workflow declares."""
    copies_bytes: ClassVar[bool] = True
    """Whether ``read`` gives ``START`` and ``SIZE``."""
    compressible: ClassVar[bool] = True
    """Whether ``--compress`` makes sense."""
    compresses_itself: ClassVar[bool] = False
    """Whether ``write`` obeys ``Partition.compress``, so that its files are not compressed again."""
    open_fields: ClassVar[bool] = False
    """Whether the format can write any fields, rather than those of ``fields()``."""
    more_fields: ClassVar[str] = ""
    """What to add to the message for an unknown field, if the input may have more than ``fields()``."""

    def extension(self) -> str:
        """The extension of a partition's file."""
        raise undefined(self, "extension")

    def is_text(self) -> bool:
        """Whether files in UTF-16 or with bare carriage returns are to be recoded before they are read."""
        return False

    def weight(self) -> str | None:
        """The field that measures a record's work; without one, each record counts 1."""
        return None

    def locate(self, path: Path, insist: bool) -> list[list[Path]] | None:
        """If ``path`` names a database of several files: each main file, with its companions.

        ``insist`` says that no other format is in question.
        """
        return None

    def recognises(self, sample: Sample) -> bool:
        """Whether the file looks like this format."""
        return False

    def inspect(self, sample: Sample) -> Self:
        """This format with what it learns from the input, such as the names of its columns."""
        return self

    def fields(self) -> Fields:
        """The fields of a record."""
        raise undefined(self, "fields")

    def members(self) -> Fields:
        """Values within ``fields``, such as ``user.id``. ``read`` gives any that a job names."""
        return {}

    def arrow_types(self) -> Mapping[str, str]:
        """Arrow's name for the type of any field of which ``fields`` says too little, such as ``bool``."""
        return {}

    def files_are_alike(self) -> bool:
        """Whether the records of all the input's files may stand in one file as they are."""
        return True

    def for_rewriting(self) -> Self:
        """This format for a run that writes the records from their fields, so that all else is lost."""
        return self

    def input_dialect(self) -> Mapping[str, Any]:
        """What ``inspect`` has settled, under the names of the parameters that would overrule it."""
        return {}

    def output_dialect(self, verbatim: bool) -> Mapping[str, Any]:
        """The same of the partitions that it writes. ``inspect`` finds it in their manifest."""
        return {}

    def input_figures(self, files: Sequence[Path]) -> Mapping[str, int]:
        """What the input's files state of themselves, such as a count, for ``papar inspect``."""
        return {}

    def marker_columns(self) -> Sequence[str]:
        """Columns that ``read`` adds to the fields, whose names start with ``#``."""
        return ()

    def written_from(self, source: "Format") -> Self:
        """This format as an output, with what it takes over from the input's."""
        return self

    def error(self, file: InputFile, at: int, cause: str) -> InputError:
        """An error at a byte of a file."""
        return file.line_error(at, cause)

    def missing_end(self, data: Array) -> bytes:
        """What to append to a file so that its last record is whole."""
        return b""

    def header(self, file: InputFile) -> bytes:
        """The bytes to repeat at the top of every partition."""
        return b""

    def splits(self, file: InputFile, size: int) -> Iterable[FileSplit]:
        """Cut the file at record boundaries, about every ``size`` bytes. One rank does this."""
        raise undefined(self, "splits")

    def guess_splits(
        self, file: InputFile, size: int, first: FileSplit, share: range
    ) -> Iterable[FileSplit]:
        """For a format whose ``splits`` must read all of a file: adjacent ones for about ``share``.

        The ranks share the bytes behind the ``first`` of ``splits``, and may guess where a record
        begins. If the guesses do not join up from there to the file's end, ``splits`` goes on.
        """
        return ()

    def record_start(self, file: InputFile, first: FileSplit, at: int) -> int | None:
        """The first byte from ``at`` on where a split may begin, or the file's length.

        It lets Hadoop cut a file anywhere behind its ``first`` split, whose ``extra`` the others
        get. Only the file's beginning and the bytes from ``at - 64`` on can be read. With None, and
        without ``guess_splits``, one task reads the whole file.
        """
        return None

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterable[Records]:
        """A split's records, with at least the columns ``fields``, ``START`` and ``SIZE``."""
        raise undefined(self, "read")

    def read_exact(self, file: InputFile, split: FileSplit) -> Records | None:
        """All fields of a split's records, if ``encode`` gives their very bytes back; else None.

        Where that holds for the whole input, and all fields travel anyway, no reference does.
        """
        return None

    def check_totals(self, file: InputFile, totals: Mapping[str, int]) -> None:
        """Raise, or warn, unless what all ranks have counted in ``file.log`` is what was expected."""

    def resolve_markers(self, engine: Engine, data: Dataset, needed: Collection[str]) -> Dataset:
        """Collective, if there are ``marker_columns``: the records, once all of them can be seen.

        ``data`` has every column that ``read`` gave, of which the workflow uses ``needed``.
        """
        return data

    def needs(self, source: "Format", fields: Fields, verbatim: bool) -> Sequence[str]:
        """The columns that ``write`` uses. Raise ``ConfigError`` if it cannot write these records."""
        if verbatim:
            return (START, SIZE)
        if type(self).encode is Format.encode and type(self).write is Format.write:
            raise ConfigError(f"{self} can only be written from {self} whose fields are unchanged")
        return tuple(fields)

    def survey(
        self, engine: Engine, data: Dataset, fields: Fields, verbatim: bool
    ) -> Mapping[str, Any]:
        """Collective, before anything is written: what every partition's ``notes`` begin with."""
        return {}

    def surveys_records(self, verbatim: bool) -> bool:
        """Whether ``survey`` looks at ``data``. On Hadoop that takes two more MapReduce jobs."""
        return type(self).survey is not Format.survey

    def preamble(self, partition: Partition) -> bytes:
        """The top of a file that is encoded from fields."""
        return b""

    def encode(self, records: Records, fields: Fields) -> Any:
        """The records as a buffer of bytes, made from their fields."""
        raise undefined(self, "encode")

    def encode_each(self, records: Records, fields: Fields) -> Any:
        """The same as a column with a string for each, by which a partition's size is foreseen; or None."""
        return None

    def can_append(self) -> bool:
        """Whether it has ``append_fields``. Otherwise records that gain a field are encoded."""
        return False

    def append_names(self, header: bytes, fields: Fields) -> bytes:
        """A ``header`` for records that have been through ``append_fields``."""
        return header

    def append_fields(self, stored: Payload, records: Records, fields: Fields) -> Any:
        """Each record's bytes with more fields, as a column of strings."""
        raise undefined(self, "append_fields")

    def write(self, partition: Partition) -> None:
        """Write one partition's files."""
        file = partition.create(self.extension())
        file.write(partition.header if partition.verbatim else self.preamble(partition))
        for records in partition.batches():
            if partition.added:
                rows = self.append_fields(partition.payload(records), records, partition.added)
                file.write(columns.joined_bytes(rows))
            elif partition.verbatim:
                for chunk in partition.payload(records).chunks():
                    file.write(chunk)
            else:
                file.write(self.encode(records, partition.fields))

    def reads_payload_once(self, source: "Format") -> bool:
        """Whether ``write`` is done with a batch's ``payload`` by the time that it takes the next.

        Bytes that wait in the work folder then give back their room as they are written.
        """
        return type(self).write is Format.write

    def file_role(self, name: str) -> Role:
        """``data``, ``index`` or ``alias``. Only ``data`` files are read when an output is an input."""
        return "data" if name.startswith("part-") else "index"

    def finish(
        self, partitions: Sequence[Mapping[str, Any]]
    ) -> tuple[dict[str, bytes], dict[str, Any]]:
        """Given the manifest's partitions: small files to add to the output, and keys to the manifest."""
        return {}, {}

    def format_version(self, verbatim: bool, partitions: Sequence[Mapping[str, Any]]) -> int:
        """The manifest's: 2 if a release that knows only version 1 would misread the partitions."""
        return 1

    def __str__(self) -> str:
        return self.label or type(self).__name__
