"""A mapper's part of the input under Hadoop Streaming, which names it in the environment.

Hadoop passes on lines, without their offsets or their ends, and cuts a file between any two. A
program that needs more than that reads its split from the file.
"""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO, Self

from papar_flows.api.internal import decompressed, detect_compression, frozen, locate, reading

_STEP = 4 << 20
_LOOK = 1 << 16
_OVERLAP = 2
# What a record begins behind or with, and how far before its start a search must begin.
_BOUNDARIES = {False: (re.compile(rb"(?<=\n)"), 1), True: (re.compile(rb"(?=<[aA]\s)"), 0)}


@frozen
class Split:
    """The mapper has the records that begin in these bytes of the file."""

    file: str
    start: int
    stop: int

    @classmethod
    def of_task(cls) -> Self | None:
        """None outside Hadoop."""
        start, length = (setting(f"mapreduce.map.input.{key}") for key in ("start", "length"))
        if not (start and length):
            return None
        return cls(setting("mapreduce.map.input.file"), int(start), int(start) + int(length))

    def read(self, cut: str) -> tuple[int, Iterator[bytes]]:
        """Where its first record begins, and the records' bytes. ``cut`` is that of ``Passages``."""
        address = re.sub(r"^s3[an]:", "s3:", re.sub(r"^file:/+", "/", self.file))
        with reading(self.file):
            file = locate(address).open()
        packing = detect_compression(file.read(16))
        if packing:  # the first split has it all
            file.seek(0)
            return 0, iter(()) if self.start else decompressed(file, packing, self.file)
        start, stop = (_boundary(file, at, cut == "links") for at in (self.start, self.stop))
        file.seek(start)
        return start, (file.read(min(_STEP, stop - at)) for at in range(start, stop, _STEP))


def setting(name: str) -> str:
    """A property of the task's job, or an empty string."""
    return os.environ.get(name.replace(".", "_"), "")


def is_task() -> bool:
    """Whether Hadoop has started this process."""
    return bool(setting("mapreduce.task.attempt.id"))


def _boundary(file: BinaryIO, at: int, is_link: bool) -> int:
    if not at:
        return 0
    pattern, before = _BOUNDARIES[is_link]
    at -= before
    while True:
        file.seek(at)
        if match := pattern.search(window := file.read(_LOOK)):
            return at + match.start()
        if len(window) < _LOOK:
            return at + len(window)
        at += _LOOK - _OVERLAP
