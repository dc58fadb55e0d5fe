"""Tables in memory: those of pandas, of Polars, and anything that gives Arrow's."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from papar_flows.api import Array, InputError, columns

_GROUP_ROWS = 1 << 18


class Frame:
    """A table of Arrow's, and the model for the other kinds."""

    def __init__(self, table: Any) -> None:
        self._table = table

    @property
    def names(self) -> list[str]:
        """Those of its columns."""
        return list(self._table.schema.names)

    def __len__(self) -> int:
        return len(self._table)

    def as_arrow(self, names: Sequence[str] | None = None) -> Any:
        """Some columns, or all that a file needs, as a ``pyarrow.Table``."""
        return pa.table(self._table if names is None else self._table.select(names))

    def shards(self, rows: Array, ends: Sequence[int]) -> list[Any]:
        """Tables of its own kind, of the ``rows`` between each two of ``ends``."""
        schema = self._table.schema
        roomy = pa.schema(
            [field.with_type(_roomy(field.type)) for field in schema], schema.metadata
        )
        taken = self._table.cast(roomy).take(columns.as_arrow(rows))
        return [taken.slice(start, stop - start).cast(schema) for start, stop in pairwise(ends)]

    def require_sortable_in_files(self, keys: Sequence[str]) -> None:
        """Raise if one has categories in an order of their own, which files are not sorted by."""
        table = self.as_arrow([name for name in self.names if name in keys])
        for name in (field.name for field in table.schema if getattr(field.type, "ordered", False)):
            categories = table[name].combine_chunks().dictionary
            is_plain = not isinstance(categories.type, pa.BaseExtensionType)
            if not (is_plain and categories.equals(categories.sort())):
                raise InputError(
                    f'"{name}" has ordered categories, but written shards are sorted by value; '
                    "sort the table first, and leave this key out"
                )

    def save(self, file: BinaryIO) -> None:
        """As Parquet."""
        import pyarrow.parquet as pq

        try:
            pq.write_table(self.as_arrow(), file, _GROUP_ROWS)
        except pa.ArrowException as error:
            raise InputError(f"the table cannot be written as Parquet: {error}") from None


class _Pandas(Frame):
    """The named levels of its index may be keys too."""

    @property
    def names(self) -> list[str]:
        own = list(map(str, self._table.columns))
        return own + [
            str(n) for n in self._table.index.names if n is not None and str(n) not in own
        ]

    def as_arrow(self, names: Sequence[str] | None = None) -> Any:
        table = self._table
        levels = {
            str(n): table.index.get_level_values(n) for n in table.index.names if n is not None
        }
        places = {str(name): place for place, name in enumerate(table.columns)}
        try:
            if names is None:
                return pa.Table.from_pandas(table, preserve_index=True if levels else None)
            arrays = {}
            for name in names:
                each = table.iloc[:, places[name]] if name in places else levels[name]
                arrays[name] = pa.array(each, from_pandas=True)
            return pa.table(arrays)
        except (pa.ArrowException, ValueError, OverflowError) as error:
            cause = "; ".join(map(str, error.args))
            column = "a column of the DataFrame" if names is None else f'the column "{name}"'
            raise InputError(f"{column} is not of one type: {cause}") from None

    def shards(self, rows: Array, ends: Sequence[int]) -> list[Any]:
        return [self._table.take(rows[start:stop]) for start, stop in pairwise(ends)]


class _Polars(Frame):
    @property
    def names(self) -> list[str]:
        return list(self._table.columns)

    def as_arrow(self, names: Sequence[str] | None = None) -> Any:
        # By place, since a name such as "*" or "^a$" would be a pattern.
        chosen = self._table if names is None else self._table[:, [*map(self.names.index, names)]]
        for name in (n for n, kind in chosen.schema.items() if str(kind).endswith("Int128")):
            raise InputError(
                f'the column "{name}" has integers of 128 bits, which Arrow lacks; cast it'
            )
        return chosen.to_arrow()

    def shards(self, rows: Array, ends: Sequence[int]) -> list[Any]:
        taken = self._table[np.ascontiguousarray(rows), :]
        return [taken.slice(start, stop - start) for start, stop in pairwise(ends)]


def frame_of(table: Any) -> Frame:
    """Whichever library it is of. None is imported that the caller has not."""
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(table).__mro__}
    if ("pandas", "DataFrame") in kinds:
        frame: Frame = _Pandas(table)
    elif ("polars", "DataFrame") in kinds:
        frame = _Polars(table)
    elif isinstance(table, pa.Table | pa.RecordBatch):
        frame = Frame(table)
    elif hasattr(table, "__arrow_c_stream__") and not kinds & {
        ("pandas", "Series"),
        ("polars", "Series"),
    }:
        frame = Frame(pa.table(table))
    else:
        advice = "; collect it first" * hasattr(table, "collect")
        raise InputError(f"a table is a DataFrame or Arrow's, not a {type(table).__name__}{advice}")
    if len(set(frame.names)) < len(frame.names):
        raise InputError("the table's columns need distinct names")
    return frame


def _roomy(kind: Any) -> Any:
    """Arrow takes no rows of views, and joins a column's chunks first, which may pass 2 GiB."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_roomy(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(kind.value_field.with_type(_roomy(kind.value_type)))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(kind.value_field.with_type(_roomy(kind.value_type)), kind.list_size)
    if pa.types.is_string(kind) or pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary(kind) or pa.types.is_binary_view(kind) else kind
