"""Splits FASTA headers into def-lines with parsed ids, and makes a database's headers of them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from papar_blast.formats.seqids import items, parsing, rendering
from papar_blast.formats.seqids.items import FIRST, FIRST_SIZE, LINE, NUMBER, SHAPE, IdError
from papar_flows.api import Array, Payload, kernel, simd
from papar_flows.api.text import CARRIAGE_RETURN, SPACE, TAB

_RECORD, _START, _WORD_END, _END = range(4)
_CTRL_A, _HASH, _TILDE, _BACKSLASH, _LOWER_T = b"\x01#~\\t"
_TAB_WIDTH = 3
_PADDING = 64


class FastaDeflines:
    """The def-lines of a batch of headers. Ctrl-A joins them, and each begins with a word of ids.

    It and its methods raise ``IdError``.
    """

    def __init__(self, headers: Payload) -> None:
        self._count = len(headers.starts)
        self.text = np.empty(_TAB_WIDTH * int(headers.sizes.sum()) + _PADDING, np.uint8)
        lines = np.empty((self._count + 1, 4), np.int64)
        while (count := _split(headers.data, headers.starts, headers.sizes, self.text, lines)) < 0:
            if count < -1:
                raise IdError(-count - 2, items.FAULTS[items.BROKEN_LINE])
            lines = np.empty((2 * len(lines), 4), np.int64)
        self.records, starts, word_ends, ends = lines[:count].T.copy()
        """The record of each def-line."""
        self.words = Payload(self.text, starts, word_ends - starts)
        self.titles = Payload(self.text, word_ends + 1, (ends - word_ends - 1).clip(0))
        with self._blaming_the_record():
            self._ids = parsing.parse(self.words)

    def ids(self, dbtype: str, exact: bool = False) -> Array:
        """The items of the ids in a database of this type; see ``parsing.with_accessions``."""
        with self._blaming_the_record():
            return parsing.with_accessions(self._ids, self.words, dbtype, exact)

    def headers(self, ids: Array, taxids: Array) -> Payload:
        """Each record's Blast-def-line-set, with a taxid for each def-line."""
        lines = np.arange(len(self.records))
        ids_before = np.searchsorted(ids[:, LINE], np.arange(len(lines) + 1))
        opening, closing = ids_before[:-1] + 2 * lines, ids_before[1:] + 2 * lines + 1
        is_new = np.diff(self.records, prepend=-1, append=-1) != 0
        rows = np.zeros((len(ids) + 2 * len(lines), items.COLUMNS), np.int64)
        rows[np.arange(len(ids)) + 2 * ids[:, LINE] + 1] = ids
        rows[opening, SHAPE] = np.where(is_new[:-1], items.FIRST_TITLE, items.TITLE)
        rows[opening, FIRST], rows[opening, FIRST_SIZE] = self.titles.starts, self.titles.sizes
        rows[closing, SHAPE] = np.where(is_new[1:], items.LAST_TAXID, items.TAXID)
        rows[closing, NUMBER] = taxids
        parts = rendering.rendered(self.text, rows, rendering.as_ber)
        starts = parts.starts[opening[is_new[:-1]]]
        return Payload(parts.data, starts, np.diff(starts, append=parts.sizes.sum()))

    def by_record(self, values: Array) -> Payload:
        """The bytes of a contiguous value for each def-line, as one string for each record."""
        offsets = np.searchsorted(self.records, np.arange(self._count + 1)) * values.itemsize
        data = np.append(values.view(np.uint8), np.zeros(_PADDING, np.uint8))
        return Payload(data, offsets[:-1], np.diff(offsets))

    @contextmanager
    def _blaming_the_record(self) -> Iterator[None]:
        try:
            yield
        except IdError as error:
            raise IdError(int(self.records[error.record]), error.cause) from None


@kernel
def _split(data: Array, starts: Array, sizes: Array, text: Array, lines: Array) -> int:
    """Copy the headers as makeblastdb cleans them, and return how many def-lines they have.

    Returns -1 if ``lines`` is full, or -2 less the number of a record with a carriage return.
    """
    count = used = 0
    for record in range(len(starts)):
        at, stop = starts[record], starts[record] + sizes[record]
        while stop > at and data[stop - 1] == CARRIAGE_RETURN:
            stop -= 1
        while at <= stop:
            if count == len(lines):
                return -1
            lines[count, _RECORD], lines[count, _START], word_end = record, used, -1
            while at < stop and data[at] != _CTRL_A:
                byte = data[at]
                if word_end >= 0 and at + 64 <= len(data) and used + 64 <= len(text):
                    plain = simd.mask_between(data, at, SPACE, _TILDE)
                    plain &= ~simd.mask_equal(data, at, _BACKSLASH)
                    run = min(simd.lowest_bit(~plain), stop - at)
                    if run:
                        simd.copy_bytes(text, used, data, at, 64)
                        at, used = at + run, used + run
                        continue
                if byte == CARRIAGE_RETURN:
                    return -2 - record
                # makeblastdb escapes a header, and then takes these two characters for a tab as well.
                is_escape = byte == _BACKSLASH and at + 1 < stop and data[at + 1] == _LOWER_T
                is_tab = byte == TAB or is_escape
                if word_end < 0 and (is_tab or byte == SPACE):
                    word_end = used
                is_kept = word_end < 0 or SPACE <= byte <= _TILDE
                for _ in range(_TAB_WIDTH if is_tab else 1):
                    text[used] = SPACE if is_tab else byte if is_kept else _HASH
                    used += 1
                at += 1 + is_escape
            lines[count, _WORD_END], lines[count, _END] = word_end if word_end >= 0 else used, used
            count, at = count + 1, at + 1
    return count
