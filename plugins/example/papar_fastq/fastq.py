"""A format."""

from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np

from papar_flows.api import (
    SIZE,
    START,
    Array,
    Fields,
    FileSplit,
    Format,
    InputFile,
    Payload,
    Records,
    Sample,
    text,
)


class Fastq(Format):
    """Four lines for each read: ``@name``, its bases, ``+``, and their qualities."""

    def extension(self) -> str:
        return "fastq"

    def weight(self) -> str:
        return "length"

    def fields(self) -> Fields:
        return {"pair": "string", "length": "integer", "qualities": "string"}

    def recognises(self, sample: Sample) -> bool:
        return [line[:1] for line in sample.head.split(b"\n", 3)[:3:2]] == [b"@", b"+"]

    def missing_end(self, data: Array) -> bytes:
        return text.missing_line_end(data)

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        start = next((at for at, line in text.lines(file) if line.strip()), len(file))
        while start < len(file):
            # Qualities may begin with "@" too, but then the line after next does not begin with "+".
            after = list(islice(text.lines(file, file.find(b"\n", start + size) + 1), 7))
            record_starts = (
                at
                for (at, a), (_, b) in zip(after, after[2:], strict=False)
                if a[:1] + b[:1] == b"@+"
            )
            stop = next(record_starts, len(file))
            yield FileSplit(start, stop, stop - start)
            start = stop

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        data, stretch = file.data, file.data[split.start : split.stop]
        feeds = np.flatnonzero(stretch == text.NEWLINE) + split.start
        starts, ends = (
            np.append(split.start, feeds[:-1] + 1),
            feeds - (data[feeds - 1] == text.CARRIAGE_RETURN),
        )
        filled = int(np.flatnonzero(ends > starts).max(initial=-1)) + 1
        count = min(len(feeds), filled + -filled % 4) // 4
        first, last = (
            offsets[: 4 * count].reshape(count, 4).T.copy() for offsets in (starts, ends)
        )
        sizes = last - first
        bad = (data[first[0]] != ord("@")) | (data[first[2]] != ord("+")) | (sizes[1] != sizes[3])
        if bad.any() or 4 * count < filled:
            at = first[0, bad.argmax()] if bad.any() else starts[4 * count]
            raise file.line_error(int(at), "this is not @name, bases, +, and as many qualities")
        by_name = {
            START: first[0],
            SIZE: feeds[3 : 4 * count : 4] + 1 - first[0],
            "length": sizes[1],
        }
        if "pair" in fields:
            blanks = np.flatnonzero(stretch <= text.SPACE) + split.start
            stops = blanks[np.searchsorted(blanks, first[0])]
            stops -= 2 * ((data[stops - 2] == ord("/")) & np.isin(data[stops - 1], list(b"12")))
            by_name["pair"] = Payload(data, first[0] + 1, stops - first[0] - 1).text()
        if "qualities" in fields:
            by_name["qualities"] = Payload(data, first[3], sizes[3]).text()
        yield Records.of(by_name)
