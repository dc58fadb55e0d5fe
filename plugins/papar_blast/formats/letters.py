"""Translates residues between letters and a database's codes."""

from dataclasses import dataclass

import numpy as np

from papar_flows.api import Array, Payload, kernel
from papar_flows.api.text import NEWLINE

_SKIP, _COMMENT, _INVALID = 253, 254, 255
_PADDING = 64


@dataclass
class UntranslatableError(Exception):
    """A byte that a table has no code for."""

    record: int
    byte: int


def encoding(alphabet: bytes, ignored: bytes = b"", **synonyms: str) -> Array:
    """A table from FASTA's bytes to positions in ``alphabet``; ``T="U"`` gives U the code of T."""
    table = np.full(256, _INVALID, np.uint8)
    table[list(b" \t\n\v\f\r0123456789" + ignored + ignored.lower())] = _SKIP
    table[list(b";#")] = _COMMENT
    for code, letter in enumerate(alphabet.decode()):
        table[[ord(letter), ord(letter.lower())]] = code
    for letter, others in synonyms.items():
        table[list((others + others.lower()).encode())] = alphabet.index(letter.encode())
    return table


def decoding(alphabet: bytes) -> Array:
    """A table from positions in ``alphabet`` to its letters."""
    return np.frombuffer(alphabet.ljust(256, bytes([_INVALID])), np.uint8)


def translate(
    strings: Payload, table: Array, pad: int = 0, before: int = 0, after: int = 0
) -> Payload:
    """Each string through ``table``, with a ``pad`` byte before and after if those are 1.

    The results lie one after another, and their sizes include the pads.
    """
    count = len(strings.starts)
    codes = np.empty(int(strings.sizes.sum()) + 2 * count + _PADDING, np.uint8)
    ends = np.zeros(count + 1, np.int64)
    done = _translate(
        strings.data, strings.starts, strings.sizes, table, pad, before, after, codes, ends
    )
    if done < count:
        raise UntranslatableError(done, int(ends[done + 1]))
    return Payload(codes, ends[:-1], np.diff(ends))


def joined(strings: Payload) -> Array:
    """The bytes of strings that lie one after another."""
    return strings.data[: int(strings.sizes.sum())]


@kernel
def _translate(
    data: Array, starts: Array, sizes: Array, table: Array,
    pad: int, before: int, after: int, codes: Array, ends: Array,
) -> int:  # fmt: skip
    used = 0
    for i in range(len(starts)):
        codes[used] = pad
        used += before
        first, marks = used, 0
        # Nearly every record takes this loop alone, which has no branch to mispredict.
        for at in range(starts[i], starts[i] + sizes[i]):
            code = table[data[np.uint64(at)]]
            codes[np.uint64(used)] = code
            used += code < _SKIP
            marks |= code + 2
        if marks > 255:
            used, commented = first, False
            for at in range(starts[i], starts[i] + sizes[i]):
                code = table[data[at]]
                commented = code == _COMMENT or (commented and data[at] != NEWLINE)
                if code == _INVALID and not commented:
                    ends[i + 1] = data[at]
                    return i
                codes[used] = code
                used += code < _SKIP and not commented
        codes[used] = pad
        used += after
        ends[i + 1] = used
    return len(starts)
