"""Splits FASTA records into titles and residues, and formats them again."""

import numpy as np

from papar_blast.formats import letters
from papar_blast.formats.fasta_scan import (
    ASTERISK,
    GREATER_THAN,
    HASH,
    HYPHEN,
    LOWER_A,
    LOWER_Z,
    PERIOD,
    QUESTION_MARK,
    SEMICOLON,
    UPPER_A,
    UPPER_Z,
)
from papar_blast.formats.sequences import Sequences
from papar_flows.api import Array, Payload, kernel, simd, text
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE

_RESIDUES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ*-.?"
_LINE_WIDTH = 80
_UPPER = np.uint64(0xDFDFDFDFDFDFDFDF)


def split_records(records: Payload) -> Sequences:
    """The titles and the lines of residues. The data must have 64 bytes of padding."""
    ends = np.empty(len(records.starts), np.int64)
    _title_ends(records.data, records.starts, records.sizes, ends)
    title_sizes = ends - records.starts - 1 - (records.data[ends - 1] == CARRIAGE_RETURN)
    return Sequences(
        Payload(records.data, records.starts + 1, title_sizes),
        Payload(records.data, ends + 1, records.starts + records.sizes - ends - 1),
    )


def canonical(lines: Payload) -> Payload:
    """The residues alone, in upper case. The data must have 64 bytes of padding."""
    residues = np.empty(int(lines.sizes.sum()) + 128, np.uint8)
    ends = np.zeros(len(lines.starts) + 1, np.int64)
    _canonical(lines.data, lines.starts, lines.sizes, residues, ends)
    return Payload(residues, ends[:-1], np.diff(ends))


def format_records(sequences: Sequences) -> Array:
    """Records with their residues, which are letters only, wrapped at 80 columns."""
    titles, residues = sequences.titles, sequences.letters
    size = int((titles.sizes + 2 + residues.sizes + -(-residues.sizes // _LINE_WIDTH)).sum())
    records = np.empty(size, np.uint8)
    _write(
        titles.data,
        titles.starts,
        titles.sizes,
        residues.data,
        residues.starts,
        residues.sizes,
        records,
    )
    return records


def guess_dbtype(head: bytes) -> str | None:
    """``nucl`` if nine in ten of the first residues are bases; None if they could be either type.

    X is left aside, since it stands for an unknown residue of any type.
    """
    lines = (line for line in head.upper().splitlines() if not line.startswith((b">", b";", b"#")))
    codes = letters.encoding(_RESIDUES)[np.frombuffer(b"".join(lines), np.uint8)]
    counts = np.bincount(codes, minlength=256)[: _RESIDUES.index(b"*")]
    bases, ambiguous, unknown = (
        counts[[_RESIDUES.index(letter) for letter in kind]].sum()
        for kind in (b"ACGTUN", b"RYKMSWBDHV", b"X")
    )
    known = counts.sum() - unknown
    if bases and bases >= 0.9 * known:
        return "nucl"
    # Bases make up about a quarter of a protein.
    return None if bases and 2 * bases >= known and bases + ambiguous >= 0.95 * known else "prot"


@kernel
def _title_ends(data: Array, starts: Array, sizes: Array, ends: Array) -> None:
    for i in range(len(starts)):
        ends[i] = text.find_byte(data, starts[i], starts[i] + sizes[i] - 1, NEWLINE)


@kernel
def _canonical(data: Array, starts: Array, sizes: Array, residues: Array, ends: Array) -> None:
    used = 0
    for i in range(len(starts)):
        at, stop = starts[i], starts[i] + sizes[i]
        while at < stop:
            is_letter = simd.mask_between(data, at, UPPER_A, UPPER_Z) | simd.mask_between(
                data, at, LOWER_A, LOWER_Z
            )
            run = simd.lowest_bit(~is_letter)
            for word in range(0, 64, 8):
                simd.store_word(residues, used + word, simd.load_word(data, at + word) & _UPPER)
            at, used = at + run, used + run
            if run < 64:
                byte = data[at]
                if byte == SEMICOLON or byte == HASH:
                    at = text.find_byte(data, at, stop, NEWLINE)
                residues[used] = byte
                used += (
                    byte == ASTERISK or byte == HYPHEN or byte == PERIOD or byte == QUESTION_MARK
                )
                at += 1
        ends[i + 1] = used


@kernel
def _write(
    titles: Array, title_starts: Array, title_sizes: Array,
    residues: Array, starts: Array, sizes: Array, records: Array,
) -> None:  # fmt: skip
    used = 0
    for i in range(len(starts)):
        records[used] = GREATER_THAN
        simd.copy_bytes(records, used + 1, titles, title_starts[i], title_sizes[i])
        used += title_sizes[i] + 2
        records[used - 1] = NEWLINE
        for done in range(0, sizes[i], _LINE_WIDTH):
            size = min(_LINE_WIDTH, sizes[i] - done)
            simd.copy_bytes(records, used, residues, starts[i] + done, size)
            used += size + 1
            records[used - 1] = NEWLINE
