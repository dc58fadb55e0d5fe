"""Requests to the Java beside this process, which has Hadoop's own client; see ``java/Bridge.java``.

A message is a count of fields, and then each one's size and bytes. A reply begins with its error.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import IO, Any

from papar_flows.api import PaparError

BLOCK_BYTES = 4 << 20
"""The most in one field, so that Java's heap need not grow with a record."""

_COUNT = struct.Struct(">i")


class Bridge:
    """One request at a time."""

    def __init__(self, replies: IO[bytes], requests: IO[bytes]) -> None:
        self._replies, self._requests = replies, requests

    def call(self, *fields: Any) -> list[bytes]:
        """Each field is bytes, or is sent as text."""
        self.send(*fields)
        return self.receive()

    def send(self, *fields: Any) -> None:
        """The first half of ``call``."""
        try:
            self._requests.write(_COUNT.pack(len(fields)))
            for field in fields:
                is_bytes = isinstance(field, bytes | bytearray | memoryview)
                content = field if is_bytes else str(field).encode(errors="backslashreplace")
                self._requests.write(_COUNT.pack(len(content)))
                self._requests.write(content)
            self._requests.flush()
        except BrokenPipeError:
            raise self.hung_up() from None

    def receive(self) -> list[bytes]:
        """The second."""
        problem, *fields = (self._take(self._count()) for _ in range(self._count()))
        if problem:
            raise PaparError(f"Hadoop: {without_trace(problem.decode(errors='replace'))}")
        return fields

    def hung_up(self) -> PaparError:
        """The error for a Java that has ended."""
        return PaparError("Hadoop has ended this task")

    def read(self, path: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """Some or all of a file."""
        stop = int(self.call("size", path)[0]) if stop is None else stop
        for at in range(start, stop, BLOCK_BYTES):
            yield self.call("read", path, at, min(BLOCK_BYTES, stop - at))[0]

    def _count(self) -> int:
        count: int = _COUNT.unpack(self._take(_COUNT.size))[0]
        return count

    def _take(self, size: int) -> bytes:
        if len(content := self._replies.read(size)) < size:
            raise self.hung_up()
        return content


class Blocks:
    """Takes bytes, and passes them on in blocks."""

    def __init__(self) -> None:
        self.size = 0
        self._block = bytearray()

    def write(self, data: Any) -> None:
        """Append a buffer of bytes."""
        rest = memoryview(data)
        self.size += len(rest)
        while len(rest) >= (room := BLOCK_BYTES - len(self._block)):
            self._block += rest[:room]
            rest = rest[room:]
            self.flush()
        self._block += rest

    def flush(self) -> None:
        """Pass on what there is."""
        self._pass_on(self._block)
        self._block = bytearray()

    def _pass_on(self, block: bytearray) -> None:
        raise NotImplementedError


class Writer(Blocks):
    """A new file, which is whole once it is closed."""

    def __init__(self, bridge: Bridge, path: str) -> None:
        super().__init__()
        self._bridge, self._path = bridge, path

    def close(self) -> None:
        """Finish it."""
        self.flush()
        self._bridge.call("close", self._path)

    def _pass_on(self, block: bytearray) -> None:
        self._bridge.call("append", self._path, block)


def put(bridge: Bridge, path: str, pieces: Iterable[Any]) -> None:
    """Write a file from an iterable of buffers."""
    file = Writer(bridge, path)
    for piece in pieces:
        file.write(piece)
    file.close()


def without_trace(text: str) -> str:
    """Java's message on one line, up to its stack trace."""
    return " ".join(text.partition("\n\tat ")[0].split())[:1000]
