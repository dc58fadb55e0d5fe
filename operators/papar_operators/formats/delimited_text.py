"""Text records as an InputData file describes them: each value is followed by its delimiter."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from papar_flows.api import (
    Array,
    Column,
    ConfigError,
    Fields,
    FileSplit,
    InputError,
    InputFile,
    Partition,
    Payload,
    Records,
    columns,
    kernel,
    text,
)
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, SPACE
from papar_operators.formats.delimited import (
    DETAIL,
    NEXT,
    PROBLEM,
    Delimited,
    Scan,
    joined,
    warn_of_repeats,
)
from papar_operators.formats.described import Described
from papar_operators.sniffing import Dialect, Row, log_head, sniff
from papar_operators.sniffing.declared_head import LayoutHead

_TOO_FEW, _TOO_MANY = 1, 2


class Text(Described, Delimited):
    """A line feed in a delimiter also matches CR LF. Blank lines and comments are no records."""

    suffix: str = "txt"

    def __post_init__(self) -> None:
        for value in self.layout.values[:-1]:
            if not value.delimiter:
                raise ConfigError(f'the value "{value.name}" needs a <delimiter> after it')

    @cached_property
    def _delimiters(self) -> list[str]:
        return [(value.delimiter or "\n").replace("\r\n", "\n") for value in self.layout.values]

    @cached_property
    def _terminator_is_unambiguous(self) -> bool:
        """Whether the last delimiter ends a record wherever it is found."""
        *inner, last = self._delimiters
        overlaps = any(last.startswith(last[i:]) for i in range(1, len(last)))
        return not overlaps and not set(last) & set("".join(inner)) and "\n" not in last[:-1]

    @cached_property
    def _counts_lines(self) -> bool:
        return self.is_text() and self._delimiters[-1].endswith("\n")

    def account(self, file: InputFile, split: FileSplit, stretch: range, rows: Payload) -> None:
        if self._counts_lines:
            super().account(file, split, stretch, rows)
            if file.log.counts[stretch.start]["comments"]:
                self._warn_of_comments(file, stretch)
            if split.extra and (header := file.bytes(*split.extra)):
                warn_of_repeats(file, rows, header)

    def is_text(self) -> bool:
        return not (self.layout.start_position or {"\r", "\0"} & set("".join(self._delimiters)))

    def missing_end(self, data: Array) -> bytes:
        end, tail = self._delimiters[-1].encode(), data[-4096:].tobytes().replace(b"\r\n", b"\n")
        if end == b"\n":
            return text.missing_line_end(data)
        if not tail or re.search(re.escape(end) + rb"\s*\Z", tail):
            return b""
        return next(end[n:] for n in range(len(end), -1, -1) if tail.endswith(end[:n]))

    def header(self, file: InputFile) -> bytes:
        return file.bytes(*self._dialect(file).header_extent)

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        dialect, end = self._dialect(file), self._delimiters[-1].encode()
        start = dialect.start
        if self._counts_lines:
            log_head(file, dialect, start)
            self._warn_of_comments(file, range(start))
        if self._terminator_is_unambiguous and end.endswith(b"\n"):
            for split in text.split_after(file, start, size, end):
                yield replace(split, extra=dialect.header_extent)
            return
        while start < len(file):
            split = self.split_by_scanning(file, start, size)
            yield replace(split, extra=dialect.header_extent)
            start = split.stop

    def record_start(self, file: InputFile, first: FileSplit, at: int) -> int | None:
        end = self._delimiters[-1].encode()
        is_sure = self._terminator_is_unambiguous and end.endswith(b"\n")
        return text.start_after(file, at, end) if is_sure else None

    def scan(self, file: InputFile, at: int, stop: int, into: Scan) -> int:
        marks = [part.encode() for part in (*self._delimiters, *self.layout.comments)]
        count = _scan(
            file.data, at, stop,
            np.frombuffer(b"".join(marks), np.uint8), columns.offsets_of(np.array([*map(len, marks)])),
            self._terminator_is_unambiguous, into.slots, into.starts, into.sizes, into.capacity, into.state,
        )  # fmt: skip
        at, problem, number = into.state.tolist()
        if problem:
            line, value = (
                text.shown(file.bytes(at, file.find(b"\n", at))),
                self.layout.values[number],
            )
            cause = f"has no {self._delimiters[number]!r} after {value.name}"
            if problem == _TOO_MANY:
                cause = f"has more values than the {len(self.layout.values)} of {self.layout.id}"
            raise file.line_error(at, f"{line} {cause}")
        return count

    def convert(self, file: InputFile, name: str, values: Payload) -> Column:
        dtype = np.dtype(next(value.dtype for value in self.layout.values if value.name == name))
        return (
            text.strings(values) if dtype.kind == "S" else text.numbers(file, name, values, dtype)
        )

    def preamble(self, partition: Partition) -> bytes:
        names = (name + end for name, end in zip(self.fields(), self._delimiters, strict=True))
        return "".join(names).encode() if self.layout.header else b""

    def encode(self, records: Records, fields: Fields) -> Array:
        import pyarrow.compute as pc

        values = [columns.as_text(records.columns[name]).fill_null(b"") for name in self.fields()]
        for name, strings, delimiter in zip(self.fields(), values, self._delimiters, strict=True):
            for mark in {delimiter, self._delimiters[-1]} if fields[name] == "string" else ():
                if pc.any(pc.match_substring(strings, mark)).as_py():
                    raise InputError(f'a "{name}" holds the delimiter {mark!r}; write csv instead')
        return joined(values, self._delimiters)

    def _warn_of_comments(self, file: InputFile, stretch: range) -> None:
        """Of a line such as ``#rust,12``, if it fits the values and ``#`` is only the default."""
        values = self.layout.values
        if self.layout.states_comments or self.layout.comments != ("#",):
            return
        ends = [re.escape(end.encode()).replace(b"\n", b"r?\n") for end in self._delimiters]
        pattern = rb"(?m)^#(?![\s#])" + b"".join(
            rb"(?:(?!%b)%b)*+%b" % (end, b"." if v.type == "string" else rb"[-+.\deE ]", end)
            for v, end in zip(values, ends, strict=True)
        )
        is_named = values[0].type == "string"
        found = is_named and re.compile(pattern).search(file.data.data, stretch.start, stretch.stop)
        if found and not found[0].lower().startswith(f"#{values[0].name}".lower().encode()):
            cause = 'is left out as a comment; <comment value=""/> keeps it, and "#" confirms it'
            file.log.warn("comment", found.start(), f"{text.shown(found[0])} {cause}")

    def _dialect(self, file: InputFile) -> Dialect:
        by_lines = self._delimiters[-1] == "\n" and self._terminator_is_unambiguous
        return sniff(LayoutHead(file, self.layout, by_lines, partial(self._scan_first, file)))

    def _scan_first(self, file: InputFile, start: int) -> Row | None:
        count, scan = next(
            self.scans(file, start, len(file), list(self.fields()), max_records=1), (0, None)
        )
        if not (count and scan):
            return None
        extents = zip(scan.starts[1:], scan.sizes[1:], strict=True)
        cells = tuple(file.bytes(at, at + size).decode("latin-1") for at, size in extents)
        return Row(int(scan.starts[0]), int(scan.state[NEXT]), "", cells)


@kernel
def _match(data: Array, at: int, marks: Array, first: int, end: int) -> int:
    """Where the mark ends if it stands at ``at``, or -1."""
    for i in range(first, end):
        if marks[i] == NEWLINE and at < len(data) and data[at] == CARRIAGE_RETURN:
            at += 1
        if at >= len(data) or data[at] != marks[i]:
            return -1
        at += 1
    return at


@kernel
def _skip(data: Array, at: int, stop: int, marks: Array, bounds: Array, values: int) -> int:
    """Pass over blank lines and comments."""
    while at < stop:
        end = at
        while end < len(data) and (data[end] == SPACE or data[end] == CARRIAGE_RETURN):
            end += 1
        skipped = end == len(data) or data[end] == NEWLINE
        for comment in range(values, len(bounds) - 1):
            skipped |= _match(data, at, marks, bounds[comment], bounds[comment + 1]) >= 0
        if not skipped:
            break
        while end < len(data) and data[end] != NEWLINE:
            end += 1
        at = min(end + 1, len(data))
    return at


@kernel
def _scan(
    data: Array, at: int, stop: int, marks: Array, bounds: Array, unambiguous: int,
    slots: Array, starts: Array, sizes: Array, capacity: int, state: Array,
) -> int:  # fmt: skip
    last, count = len(slots) - 1, 0
    at = _skip(data, at, stop, marks, bounds, len(slots))
    while at < stop and count < capacity:
        state[NEXT] = starts[count] = at
        for value in range(len(slots)):
            # The mark that must not turn up first: a record's end, or in the last value one too many.
            forbidden = last if value < last else value - 1
            checked = (
                unambiguous
                and forbidden >= 0
                and (value < last or marks[bounds[forbidden]] != SPACE)
            )
            expected_byte, forbidden_byte = marks[bounds[value]], marks[bounds[max(forbidden, 0)]]
            start, end = at, -1
            while end < 0:
                byte = data[min(at, len(data) - 1)]
                if (
                    byte == expected_byte
                    or byte == forbidden_byte
                    or byte == CARRIAGE_RETURN
                    or at >= len(data)
                ):
                    end = _match(data, at, marks, bounds[value], bounds[value + 1])
                    if end < 0 and (
                        at >= len(data)
                        or (
                            checked
                            and _match(data, at, marks, bounds[forbidden], bounds[forbidden + 1])
                            >= 0
                        )
                    ):
                        state[PROBLEM] = _TOO_MANY if value == last and at < len(data) else _TOO_FEW
                        state[DETAIL] = value
                        return count
                at += 1
            if slots[value]:
                starts[slots[value] * capacity + count] = start
                sizes[slots[value] * capacity + count] = at - 1 - start
            at = end
        sizes[count] = at - starts[count]
        count += 1
        if count < capacity:
            at = _skip(data, at, stop, marks, bounds, len(slots))
    state[NEXT] = at
    return count
