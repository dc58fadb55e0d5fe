"""Records: a batch of rows, held as columns."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from papar_flows.api import columns, logical
from papar_flows.api.columns import Array, Column

# The engine's own columns. No field's name starts with "#".
START = "#start"
"""Where a record's bytes start in the input."""
SIZE = "#size"
"""How many bytes the record has there."""
START_2, SIZE_2 = "#start 2", "#size 2"
"""The same for a second piece, where a format keeps a record in two files."""
ORDINAL = "#ordinal"
"""A record's number in its input, for a writer that needs it."""
POSITION = "#position"
"""An entry's place in its dataset."""
MEMBERS = "#members"
"""In a packed batch: how many of a group's records the batch holds."""
HEAD = "#head"
"""In a packed batch: false for the rest of a group that began in an earlier batch."""


@dataclass(frozen=True, eq=False)
class Records:
    """A batch of records. Its columns are shared with other batches: never write to them.

    A *packed* batch also has ``groups``, with one row for each run of records. The fields that a
    group's records share are stored there, once. A group may go on in the next batch, so no group
    is too large. An *entry* is a row of ``groups`` in a packed batch, and otherwise a record.
    """

    columns: Mapping[str, Column]
    count: int
    groups: "Records | None" = None

    @classmethod
    def of(cls, named: Mapping[str, Column]) -> "Records":
        """A batch of one or more columns of equal length."""
        lengths = {len(column) for column in named.values()}
        if len(lengths) != 1:
            raise ValueError(f"the columns {list(named)} do not have one length")
        return cls(named, lengths.pop())

    @classmethod
    def concatenate(cls, batches: Sequence["Records"]) -> "Records":
        """One batch from several that have the same shape."""
        first = batches[0]
        if len(batches) == 1:
            return first
        joined = {n: columns.concatenate([b.columns[n] for b in batches]) for n in first.columns}
        groups = None if first.groups is None else cls.concatenate([b.entries for b in batches])
        return cls(joined, sum(map(len, batches)), groups)

    def __len__(self) -> int:
        return self.count

    def __contains__(self, field: str) -> bool:
        return field in self.columns or field in self.entries.columns

    def __getitem__(self, field: str) -> Column:
        """A field's value in each record: int64, uint64 or floats in NumPy; strings in Arrow."""
        column = self.column(field)
        if isinstance(column, columns.Digits):
            return columns.as_text(column)
        if isinstance(column, np.ndarray) and column.dtype.kind in "iu" and column.itemsize < 8:
            return column.astype(np.int64)
        if hasattr(column, "type") and logical.is_wide_timestamp(column.type):
            return logical.narrow_timestamps(column, field)
        return column

    def column(self, field: str) -> Column:
        """A field's value in each record as it is stored, which may be narrow or ``Digits``."""
        if field in self.columns:
            return self.columns[field]
        if self.groups is None or field not in self.groups.columns:
            raise KeyError(f"{field}: a field is read only if a parameter or reads() names it")
        return columns.repeat(self.groups.columns[field], self.groups.columns[MEMBERS])

    @property
    def entries(self) -> "Records":
        """One row for each entry."""
        return self if self.groups is None else self.groups

    @cached_property
    def offsets(self) -> Array:
        """In a packed batch, each entry's first record, and then the number of records."""
        return columns.offsets_of(self.entries.columns[MEMBERS])

    @property
    def nbytes(self) -> int:
        """The size of the columns."""
        size = sum(int(column.nbytes) for column in self.columns.values())
        return size if self.groups is None else size + self.groups.nbytes

    def shares(self, fields: Collection[str]) -> bool:
        """Whether each of ``fields`` has one value for each entry."""
        return all(field in self.entries.columns for field in fields)

    def take(self, entries: Array) -> "Records":
        """The entries at these indices."""
        if self.groups is None:
            taken = {name: columns.take(column, entries) for name, column in self.columns.items()}
            return Records(taken, len(entries))
        groups = self.groups.take(entries)
        members = columns.ranges(self.offsets[entries], groups.columns[MEMBERS])
        return Records(
            Records(self.columns, self.count).take(members).columns, len(members), groups
        )

    def slice(self, start: int, stop: int) -> "Records":
        """The entries from ``start`` up to ``stop``, without a copy."""
        groups = None
        if self.groups is not None:
            groups = self.groups.slice(start, stop)
            start, stop = int(self.offsets[start]), int(self.offsets[stop])
        return Records({n: c[start:stop] for n, c in self.columns.items()}, stop - start, groups)

    def select(self, fields: Collection[str]) -> "Records":
        """Those of ``fields`` that the batch has."""
        names = set(fields)
        groups = None if self.groups is None else self.groups.select({*names, MEMBERS, HEAD})
        return Records({n: c for n, c in self.columns.items() if n in names}, self.count, groups)

    def drop(self, field: str) -> "Records":
        """The batch without ``field``."""
        return self.select({*self.columns, *self.entries.columns} - {field})

    def add(self, field: str, column: Column) -> "Records":
        """The batch with one more value for each record."""
        if len(column) != self.count:
            raise ValueError(f'"{field}" has {len(column)} values for {self.count} records')
        rest = self.drop(field)
        return Records({**rest.columns, field: column}, self.count, rest.groups)

    def add_to_entries(self, field: str, column: Column) -> "Records":
        """The batch with one more value for each entry."""
        if self.groups is None:
            return self.add(field, column)
        rest = self.drop(field)
        return Records(rest.columns, self.count, rest.entries.add(field, column))

    def map(self, change: Callable[[Column], Column]) -> "Records":
        """The batch with ``change`` applied to every column."""
        groups = None if self.groups is None else self.groups.map(change)
        return Records({n: change(c) for n, c in self.columns.items()}, self.count, groups)

    def pack(self, shared: Collection[str], heads: Array) -> "Records":
        """A flat batch as groups that begin where ``heads`` is true and agree in ``shared``.

        Floats may agree and yet differ, as 0.0 and -0.0 do, so each record also keeps its own.
        """
        starts = np.flatnonzero(heads)
        if not heads[0]:
            starts = np.concatenate([[0], starts])
        once = {name: columns.take(self.columns[name], starts) for name in shared}
        members = np.diff(starts, append=self.count).astype(np.uint32)
        groups = Records({**once, MEMBERS: members, HEAD: heads[starts]}, len(starts))
        rest = {n: c for n, c in self.columns.items() if n not in once or _has_floats(c)}
        return Records(rest, self.count, groups)

    def unpack(self) -> "Records":
        """The same records, flat."""
        if self.groups is None:
            return self
        shared = {n: self.column(n) for n in self.groups.columns if n not in (MEMBERS, HEAD)}
        return Records({**self.columns, **shared}, self.count)


def _has_floats(column: Column) -> bool:
    parts = [column] if isinstance(column, np.ndarray) else logical.comparable(column)
    return any(columns.type_of(part) == "float" for part in parts)


def slices(records: Records, size: int) -> Iterator[Records]:
    """Flat records, ``size`` at a time."""
    count = len(records)
    return (records.slice(at, min(at + size, count)) for at in range(0, count, size))
