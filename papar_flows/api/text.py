"""What formats made of lines have in common."""

import codecs
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from papar_flows.api import columns, numerals
from papar_flows.api.columns import Array, Column
from papar_flows.api.formats import FileSplit, InputFile
from papar_flows.api.payload import Payload
from papar_flows.base import printing
from papar_flows.base.errors import InputError
from papar_flows.kernels.kernel import kernel
from papar_flows.kernels.simd import count_bits, lowest_bit, mask_equal, prefetch
from papar_flows.storage import decoding
from papar_flows.storage.mapping import fetch

TAB, NEWLINE, CARRIAGE_RETURN, SPACE, QUOTE, ZERO = b'\t\n\r "0'
"""Bytes by name, for kernels."""

_LOOK = 1 << 16
_NEAR_BYTES = 1 << 15


def text_start(name: str, head: bytes) -> int:
    """Where text begins, after a byte-order mark. Refuses what would be misread line by line."""
    if not (encoding := decoding.encoding_of(head)).startswith("utf-8"):
        raise InputError(
            f"{name}:1: the file is UTF-16 or UTF-32 text; convert it, as with iconv -f UTF-16 -t UTF-8"
        )
    if b"\r" in head[:-1].partition(b"\n")[0].rstrip(b"\r"):
        raise InputError(
            f"{name}:1: lines end in a bare carriage return; convert them, as with tr '\\r' '\\n'"
        )
    return len(codecs.BOM_UTF8) if encoding == "utf-8-sig" else 0


def small_file(path: Path, most: int) -> str:
    """The text of a file that a parameter names, however it is encoded, if it has ``most`` bytes at most."""
    return decoding.decode(decoding.read_small(path, most))


def lines(file: InputFile, at: int = 0) -> Iterator[tuple[int, bytes]]:
    """Each line with its offset and its line end: for looking at the top of a file."""
    at = at or text_start(file.name, file.bytes(0, _LOOK))
    while at < len(file):
        end = file.find(b"\n", at) + 1
        yield at, file.bytes(at, min(end, at + 16 * _LOOK))
        at = end


def missing_line_end(data: Array) -> bytes:
    """The line end that the last line lacks, in the style of the file's other lines."""
    if not len(data) or data[-1] == NEWLINE:
        return b""
    crlf = data[:_LOOK].tobytes().partition(b"\n")[0].endswith(b"\r")
    return b"\r\n" if crlf and data[-1] != CARRIAGE_RETURN else b"\n"


def split_after(
    file: InputFile, start: int, size: int, end: bytes = b"\n", following: bytes = b""
) -> Iterator[FileSplit]:
    """Splits from ``start`` on, cut after an ``end`` that has ``following`` behind it."""
    while start < len(file):
        # Or a file that is not in memory would be read whole, by the megabytes around each fault.
        fetch(file.data[start + size :][:_NEAR_BYTES])
        stop = min(file.find(end + following, start + size) + len(end), len(file))
        yield FileSplit(start, stop, stop - start)
        start = stop


def start_after(file: InputFile, at: int, end: bytes = b"\n", following: bytes = b"") -> int:
    """``Format.record_start`` where ``split_after`` makes the splits."""
    return min(file.find(end + following, max(at - len(end), 0)) + len(end), len(file))


def shown(text: bytes) -> str:
    """A user's bytes, short and printable, for a message."""
    line = text.strip(b"\r\n").decode(errors="backslashreplace")
    safe = printing.printable(line[:61])
    return f'"{safe[:60]}{"..." if len(safe) > 60 else ""}"'


def strings(values: Payload) -> Column:
    """A column of strings: ``Digits`` if they are all plain decimal numbers."""
    parsed = np.empty(len(values.starts), np.uint64)
    if _parse_decimals(values.data, values.starts, values.sizes, parsed) < len(parsed):
        return values.text()
    return columns.narrow(parsed).view(columns.Digits)


def numbers(
    file: InputFile,
    field: str,
    values: Payload,
    dtype: np.dtype[Any],
    missing: Sequence[str] = (),
    decimal_comma: bool = False,
    widen: bool = False,
) -> Column:
    """A column of numbers, or an error at the first line that has none.

    The strings in ``missing`` become nulls. With ``widen``, integers may turn out to be floats.
    """
    column = strings(values)
    if isinstance(column, np.ndarray) and (
        dtype.kind == "f" or column.max() <= np.iinfo(dtype).max
    ):
        return np.asarray(column).astype(dtype)
    dtypes = [dtype, *([np.dtype(np.float64)] if widen else [])]
    parsed = numerals.parse_numbers(column, dtypes, missing, decimal_comma, tidy=False)
    if isinstance(parsed, int):
        is_float = widen or dtype.kind == "f"
        expected = "a number" if is_float else f"an integer that fits {dtype.name}"
        at, cell = cell_at(values, parsed)
        raise file.line_error(at, f"{field} is {cell}, which is not {expected}")
    return parsed


def cell_at(values: Payload, index: int) -> tuple[int, str]:
    """Where one of ``values`` starts, and its text for a message."""
    at = int(values.starts[index])
    return at, shown(values.data[at : at + min(int(values.sizes[index]), 200)].tobytes())


@kernel
def find_byte(data: Array, at: int, stop: int, byte: int) -> int:
    """Where ``byte`` next occurs in an input file, or ``stop``."""
    while at < stop:
        matches = mask_equal(data, at, byte)
        if matches:
            return min(at + lowest_bit(matches), stop)
        at += 64
    return stop


@kernel
def count_byte(data: Array, at: int, stop: int, byte: int) -> int:
    """How often ``byte`` occurs in a stretch of an input file."""
    count = 0
    while at + 64 <= stop:
        prefetch(data, at + 2048)
        count += count_bits(mask_equal(data, at, byte))
        at += 64
    if at < stop:
        count += count_bits(mask_equal(data, at, byte) & ((1 << (stop - at)) - 1))
    return count


@kernel
def parse_decimal(data: Array, start: int, size: int, numbers: Array, slot: int) -> int:
    """If the string is a plain decimal number that fits 64 bits, store it and return 1."""
    if size == 0 or size > 20 or (size > 1 and data[start] == ZERO):
        return 0
    number = np.uint64(0)
    for at in range(start, start + size):
        digit = np.uint64(data[at]) - np.uint64(ZERO)
        if digit > np.uint64(9) or (size == 20 and number > (~digit) // np.uint64(10)):
            return 0
        number = number * np.uint64(10) + digit
    numbers[slot] = number
    return 1


@kernel
def _parse_decimals(data: Array, starts: Array, sizes: Array, numbers: Array) -> int:
    i = 0
    while i < len(starts) and parse_decimal(data, starts[i], sizes[i], numbers, i):
        i += 1
    return i
