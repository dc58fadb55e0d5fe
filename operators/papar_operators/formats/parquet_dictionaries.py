"""The categories of a dictionary column: found in all the input, and given to every row group."""

from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from papar_flows.api import InputFile, logical
from papar_operators.formats import parquet_reading as reading

# Every row group repeats the dictionary, so only an order is worth a large one.
_MOST_BYTES, _MOST_ORDERED_BYTES = 1 << 20, 16 << 20
_ROWS = 1 << 10


class Categories:
    """Those of one leaf, in an order that agrees with each dictionary that was added, if any does."""

    def __init__(self, column: str, kind: Any, warn: Callable[[str], None]) -> None:
        self._column, self._kind, self._warn = column, kind, warn
        self._latest = self._values = pa.nulls(0, kind.value_type)
        self._is_whole, self._is_ordered = True, bool(kind.ordered)
        self._is_mixed = False
        self._successions: dict[tuple[Any, Any], None] = {}

    def add(self, file: InputFile, leaf: int) -> None:
        """Take in the dictionaries of a file's row groups."""
        for found in _dictionaries(file, leaf) if self._is_whole else ():
            dictionary = found.cast(self._values.type)
            if dictionary.equals(self._latest):
                continue
            self._is_mixed, self._latest = bool(len(self._values)), dictionary
            self._values = pc.unique(pa.concat_arrays([self._values, dictionary]))
            if self._values.nbytes > (_MOST_ORDERED_BYTES if self._is_ordered else _MOST_BYTES):
                lost = "its order and unused values" if self._is_ordered else "its unused values"
                self._warn(f'the dictionary of "{self._column}" is too large to keep {lost}')
                self._values, self._is_whole, self._is_ordered = self._values[:0], False, False
                return
            if self._is_ordered:
                self._successions.update(dict.fromkeys(pairwise(dictionary.to_pylist())))

    def settle(self) -> Any:
        """After the last file: the leaf's type in the output."""
        if self._is_ordered and self._is_mixed:
            sorter = TopologicalSorter(dict.fromkeys(self._values.to_pylist(), ()))
            for earlier, later in self._successions:
                sorter.add(later, earlier)
            try:
                self._values = pa.array(list(sorter.static_order()), self._values.type)
            except CycleError:
                self._is_ordered = False
                self._warn(
                    f'the column "{self._column}" is no longer ordered: '
                    "the input's row groups order its values in different ways"
                )
        codes = self._kind.index_type
        bits = codes.bit_width - pa.types.is_signed_integer(codes)
        fits = self._is_whole and len(self._values) <= 1 << bits
        codes = codes if fits or codes.bit_width >= 32 else pa.int32()
        return pa.dictionary(codes, self._kind.value_type, self._is_ordered)

    def encoded(self, array: Any) -> Any:
        """A row group's values as codes. Those that are no category follow, as they appear."""
        values = self._values
        codes = pc.index_in(array, value_set=values)
        if codes.null_count > array.null_count:
            values = pc.unique(pa.concat_arrays([values, pc.unique(array).drop_null()]))
            codes = pc.index_in(array, value_set=values)
        return pa.DictionaryArray.from_arrays(codes, values)


def _dictionaries(file: InputFile, leaf: int) -> Iterator[Any]:
    for number, group in enumerate(reading.footer_of(file).row_groups()):
        is_coded = reading.chunk_of(file, group, leaf).is_coded
        for batch in reading.batches(file, number, [leaf], _ROWS, [leaf]):
            array = logical.storage(batch.column(0))
            while array.type.num_fields:
                member = array.field(0) if pa.types.is_struct(array.type) else array.values
                array = logical.storage(member)
            if len(array.dictionary):
                yield array.dictionary
                if is_coded:
                    break
