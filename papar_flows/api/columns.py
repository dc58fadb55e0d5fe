"""A column is a NumPy array of numbers, or an Arrow array of anything else.

Arrow is imported only when a column needs it: it would add a tenth of a second to every rank.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from papar_flows.api import logical, textblocks
from papar_flows.base.errors import InputError
from papar_flows.kernels.kernel import Array as Array
from papar_flows.kernels.kernel import kernel

Column: TypeAlias = Any  # Array | pyarrow.Array

_WORTH_A_KERNEL = 1 << 15
_WORTH_A_BLOCK = 1 << 11


class Digits(np.ndarray[Any, Any]):
    """Strings that are all plain decimal numbers (``7``, but not ``007``), held as those numbers."""


def is_text(column: Column) -> bool:
    """Whether the column holds strings, in either form."""
    if isinstance(column, np.ndarray):
        return isinstance(column, Digits)
    return str(column.type) in ("string", "large_string", "binary", "large_binary")


def type_of(column: Column) -> str:
    """``string``, ``float``, ``integer``, ``unsigned`` (of 64 bits) or ``other``."""
    if is_text(column):
        return "string"
    name = str(column.dtype if isinstance(column, np.ndarray) else column.type)
    if name.startswith(("float", "double", "halffloat")):
        return "float"
    if name == "uint64":
        return "unsigned"
    return "integer" if name.removeprefix("u") in ("int8", "int16", "int32", "int64") else "other"


def as_arrow(column: Column) -> Any:
    """The column as an Arrow array, without a copy where the layouts agree."""
    import pyarrow as pa

    if not isinstance(column, np.ndarray):
        return column
    plain = np.ascontiguousarray(column)
    if plain.dtype.kind not in "iuf":
        return pa.array(plain)
    # pyarrow.array would import pandas, where it is installed, to look for its types.
    kind = pa.from_numpy_dtype(plain.dtype)
    numbers = pa.Array.from_buffers(kind, len(plain), [None, pa.py_buffer(plain)])
    if isinstance(column, Digits):
        return numbers.cast(pa.large_string()).view(pa.large_binary())
    return numbers


def field_type(arrow_type: Any) -> str:
    """A field's type, as a format gives it, for values of this type of Arrow's."""
    import pyarrow as pa

    if pa.types.is_duration(arrow_type):
        return logical.Counted.of("other", arrow_type.unit)
    if logical.is_nested(arrow_type):
        return logical.Nested.of(arrow_type)
    return type_of(from_arrow(pa.nulls(0, arrow_type))).replace("unsigned", "integer")


def from_arrow(array: Any) -> Column:
    """An Arrow array as a column: NumPy where it holds numbers and no nulls."""
    import pyarrow as pa

    # Values rather than a dictionary's codes, and offsets that cannot overflow.
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if str(array.type) in ("string", "large_string", "string_view", "binary", "binary_view"):
        array = array.cast(pa.large_binary())
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if array.null_count or not (
        pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
    ):
        return array
    kind = "f" if pa.types.is_floating(array.type) else str(array.type)[0]
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def cast(column: Column, arrow_type: Any, field: str) -> Any:
    """The column of ``field`` as an Arrow array of a given type."""
    import pyarrow as pa

    array = as_arrow(column)
    try:
        if pa.types.is_dictionary(arrow_type):
            array = array.cast(arrow_type.value_type)
        return array.cast(arrow_type)
    except pa.ArrowInvalid as error:
        raise InputError(
            f'the field "{field}" cannot be written as {arrow_type}: {error}'
        ) from None


def as_text(column: Column) -> Any:
    """The column as Arrow ``large_binary``; numbers are written in decimal."""
    import pyarrow as pa

    array = as_arrow(column)
    if not is_text(array):
        array = logical.as_text(array)
    return array.cast(pa.large_binary())


def as_numbers(column: Column, field: str) -> Array:
    """The column of ``field`` as NumPy numbers. It is an input error if they are not all there."""
    if not isinstance(column, np.ndarray):
        column = from_arrow(column)
    if not isinstance(column, np.ndarray):
        cause = "is empty in some records" if column.null_count else "is not always a number"
        raise InputError(f'the field "{field}" {cause}')
    return np.asarray(column)


def text_column(offsets: Array, data: Array) -> Any:
    """The strings ``data[offsets[i]:offsets[i + 1]]``, without a copy. Offsets are int64."""
    import pyarrow as pa

    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def text_buffers(column: Column) -> tuple[Array, Array]:
    """The offsets and the bytes of a column of strings, for a kernel."""
    return textblocks.buffers(as_text(column))


def joined_bytes(column: Column) -> Array:
    """A column's strings one after another, without a copy."""
    offsets, data = text_buffers(column)
    return data[offsets[0] : offsets[-1]]


def fixed_as_text(strings: Array) -> Any:
    """NumPy's NUL-padded byte strings as a column."""
    sizes, width = np.strings.str_len(strings), strings.dtype.itemsize
    padded = np.ascontiguousarray(strings).view(np.uint8).reshape(len(strings), width)
    return text_column(offsets_of(sizes), padded[np.arange(width) < sizes[:, None]])


def text_as_fixed(column: Column, width: int) -> Array:
    """The reverse, for strings of at most ``width`` bytes."""
    offsets, data = text_buffers(column)
    padded = np.zeros((len(column), width), np.uint8)
    padded[np.arange(width) < np.diff(offsets)[:, None]] = data[offsets[0] : offsets[-1]]
    return padded.view(f"S{width}").ravel()


def take(column: Column, indices: Array) -> Column:
    """The values at ``indices``."""
    if not isinstance(column, np.ndarray):
        is_int64 = isinstance(indices, np.ndarray) and indices.dtype == np.int64
        is_worth = is_int64 and len(indices) >= _WORTH_A_BLOCK
        strings = textblocks.take(column, indices) if is_worth and textblocks.fits(column) else None
        return column.take(as_arrow(indices)) if strings is None else strings
    simple = column.ndim == 1 and column.itemsize in (1, 2, 4, 8) and not column.dtype.hasobject
    if simple and len(indices) >= _WORTH_A_KERNEL and indices.dtype == np.int64:
        taken, bits = np.empty_like(column, shape=len(indices)), f"u{column.itemsize}"
        values, rows = np.ascontiguousarray(column).view(bits), np.ascontiguousarray(indices)
        if _take(values, rows.view(np.uint64), taken.view(bits)):
            return taken
    return column.take(indices)


@kernel
def _take(values: Array, indices: Array, taken: Array) -> int:
    """Twice as fast as NumPy's. Returns 0 at an index that NumPy should deal with."""
    size = np.uint64(len(values))
    for i in range(len(indices)):
        if indices[i] >= size:
            return 0
        taken[i] = values[indices[i]]
    return 1


def repeat(column: Column, counts: Array) -> Column:
    """Each value ``counts[i]`` times."""
    if isinstance(column, np.ndarray):
        return column.repeat(counts)
    return take(column, np.arange(len(column)).repeat(counts))


def concatenate(columns: Sequence[Column]) -> Column:
    """The columns one after another."""
    if all(isinstance(column, np.ndarray) for column in columns):
        return np.concatenate(columns).view(type(columns[0]))
    import pyarrow as pa

    arrays = [as_arrow(column) for column in columns]
    # A block is joined in Python, piece by piece.
    if sum(map(len, arrays)) >= _WORTH_A_BLOCK * len(arrays) and all(map(textblocks.fits, arrays)):
        return textblocks.concatenate(arrays)
    return pa.concat_arrays(arrays)


def narrow(numbers: Array) -> Array:
    """Integers that are not negative, in the smallest type that holds them."""
    return numbers.astype(np.min_scalar_type(int(numbers.max(initial=0))), copy=False)


def offsets_of(sizes: Array) -> Array:
    """Where each of some runs starts, and then where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    offsets[1:] = sizes
    return np.cumsum(offsets, out=offsets)


def ranges(starts: Array, sizes: Array) -> Array:
    """``range(start, start + size)`` for each pair, joined."""
    offsets = offsets_of(sizes)
    indices: Array = (starts - offsets[:-1]).repeat(sizes)
    indices += np.arange(len(indices))
    return indices
