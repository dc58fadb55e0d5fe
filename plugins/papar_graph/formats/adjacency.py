"""Adjacency lists: on each line a vertex, perhaps a colon, and then all that it has an edge to."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np

from papar_flows.api import Array, FileSplit, InputFile, Payload, Records, Sample, kernel, text
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, SPACE, TAB
from papar_graph.formats.edge_reader import comment_table, id_column, line_at
from papar_graph.formats.graph_text import GraphText
from papar_graph.isolated import ISOLATED
from papar_graph.numbering import ENDS
from papar_graph.reversing import with_reverses
from papar_operators.sniffing import Dialect, log_head
from papar_operators.sniffing.edge_head import COMMENT_ADVICE, comment_marks
from papar_operators.sniffing.stated import spelled

_COMMA, _SEMICOLON, _COLON, _NINE, _NUL = b",;:9\0"
_NOT_TEXT, _NAME_AS_COMMENT, _STRAY_QUOTE, _RECORDS, _COMMENTS, _BLANK = range(6)


class Adjacency(GraphText):
    """Blanks, commas and semicolons all separate, unless ``separator`` is given."""

    is_guessed: bool = False
    copies_bytes: ClassVar[bool] = False

    def inspect(self, sample: Sample) -> Self:
        return replace(self, isolated=True)

    def input_dialect(self) -> dict[str, Any]:
        return {**super().input_dialect(), "quote": spelled(self.stated.quote_or_usual)}

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        skipped = (self.skip or 0) + bool(self.has_header)
        start = next(islice(text.lines(file), skipped, None), (len(file),))[0]
        log_head(file, Dialect("", (), None, (), start, top=start), start)
        if self.is_guessed:
            cause = "the lines are read as adjacency lists; graph_edge:kind=edges or adjacency settles it"
            file.log.warn("adjacency", start, cause)
        return text.split_after(file, start, size)

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        room, stated = (split.stop - split.start) // 2 + 1, self.stated
        spans, state = np.empty((4, room), np.int64), np.array([-1, -1, -1, 0, 0, 0])
        count = _scan(
            file.data, split.start, split.stop, ord(self.separator or "\0"),
            ord(stated.quote_or_usual or "\0"), comment_table(comment_marks(stated)),
            spans.ravel(), room, state,
        )  # fmt: skip
        not_text, doubted, stray, records, comments, blank = state.tolist()
        if not_text >= 0:
            raise file.line_error(not_text, "this is not text")
        if stray >= 0:
            cause = "has a quote that encloses no name; if it is text, give graph_edge:quote=none"
            raise file.line_error(stray, f"{line_at(file, stray)} {cause}")
        if doubted >= 0 and stated.comment is None:
            file.log.warn(COMMENT_ADVICE, doubted, f"{line_at(file, doubted)} {COMMENT_ADVICE}")
        file.log.count(split.start, records=records, comments=comments, blank=blank)
        if count:
            spans = spans[:, :count]
            ends = (id_column(Payload(file.data, spans[i], spans[i + 1])) for i in (0, 2))
            alone = (spans[0] == spans[2]).view(np.uint8)
            edges = Records.of({**dict(zip(ENDS, ends, strict=True)), ISOLATED: alone})
            yield with_reverses(edges) if self.symmetric else edges


@kernel
def _separates(byte: int, separator: int) -> bool:
    if separator and separator != SPACE:
        return byte == separator or byte == CARRIAGE_RETURN
    is_blank = byte == SPACE or byte == TAB or byte == CARRIAGE_RETURN
    return is_blank or (not separator and (byte == _COMMA or byte == _SEMICOLON))


@kernel
def _put(spans: Array, slot: int, step: int, start: int, size: int) -> None:
    spans[slot], spans[slot + step] = start, size


@kernel
def _scan(
    data: Array, at: int, stop: int, separator: int, quote: int, comments: Array,
    spans: Array, step: int, state: Array,
) -> int:  # fmt: skip
    """Fill four rows ``step`` apart: where each source starts, its size, and the same of targets."""
    count = 0
    while at < stop:
        line, end, first = at, text.find_byte(data, at, stop, NEWLINE), count
        if text.find_byte(data, at, end, _NUL) < end:
            state[_NOT_TEXT] = line
            return count
        source = size = 0
        is_comment = False
        while at < end:
            start = at
            close = text.find_byte(data, at + 1, end, quote) if data[at] == quote else end
            if start + 1 < close < end and (
                close + 1 == end or data[close + 1] == _COLON or _separates(data[close + 1], separator)
            ):  # fmt: skip
                if size:
                    _put(spans, count, step, source, size)
                    _put(spans, count + 2 * step, step, start + 1, close - start - 1)
                    count += 1
                else:
                    source, size = start + 1, close - start - 1
                at = close + 1
                continue
            if data[at] == quote:
                state[_STRAY_QUOTE] = line
                return count
            while at < end and not _separates(data[at], separator):
                at += 1
            if at > start and not size:
                source, size = start, at - start - (at > start + 1 and data[at - 1] == _COLON)
                is_comment = comments[data[start]] != 0
                if is_comment:
                    break
            elif at == start + 1 and comments[data[start]]:
                break
            elif at > start and not (at == start + 1 and data[start] == _COLON):
                _put(spans, count, step, source, size)
                _put(spans, count + 2 * step, step, start, at - start)
                count += 1
            at += 1
        if is_comment:
            state[_COMMENTS] += 1
            is_name = size > 1 and data[source + 1] > _NINE and line > 0
            if is_name and state[_NAME_AS_COMMENT] < 0:
                state[_NAME_AS_COMMENT] = line
        else:
            state[_RECORDS if size else _BLANK] += 1
            if size and count == first:
                _put(spans, count, step, source, size)
                _put(spans, count + 2 * step, step, source, size)
                count += 1
        at = end + 1
    return count
