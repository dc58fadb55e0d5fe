"""A file on a server, read by ranges and written by blocks."""

import io
import os
import posixpath
from abc import abstractmethod
from collections.abc import Callable, Generator
from typing import Any, BinaryIO, Self

from papar_flows.base.errors import InputError, transient
from papar_flows.base.frozen import frozen
from papar_flows.base.threaded import Pipeline
from papar_flows.storage.location import Location
from papar_flows.storage.remote.client import retrying

Pieces = Generator[bytes, None, None]

# A reader that goes on asks for ever more at once; one that only looks costs little.
_FIRST_REQUEST, _LARGEST_REQUEST = 1 << 17, 16 << 20


@frozen
class RemoteFile(Location):
    """That nothing is there is a ``FileNotFoundError``. Any other failure is a ``PaparError``, so
    that no one takes it for that.
    """

    def __post_init__(self) -> None:
        scheme, _, rest = self.text.partition("://")
        server, _, path = rest.partition("/")
        object.__setattr__(self, "text", f"{scheme.lower()}://{server}/{path}".removesuffix("/"))

    @property
    def server(self) -> str:
        """What stands between the scheme and the path: a bucket, or a host and a port."""
        return self.text.split("/")[2]

    @property
    def path(self) -> str:
        """The rest, without a slash in front."""
        return "/".join(self.text.split("/")[3:])

    @property
    def parent(self) -> Self:
        return type(self)(posixpath.dirname(self.text)) if self.path else self

    def open(self) -> BinaryIO:
        status = self.status()
        return io.BufferedReader(_Reader(self, status.size, status.has_ranges))

    def read_range(self, start: int, stop: int) -> bytes:
        def attempt() -> bytes:
            content = b"".join(self.pieces(start, stop))
            if len(content) != stop - start:
                raise _changed(self)
            return content

        return retrying(self, attempt)

    @abstractmethod
    def pieces(self, start: int, stop: int) -> Pieces:
        """One attempt at a range of bytes, which may raise ``Interrupted``."""


@frozen
class WritableFile(RemoteFile):
    """On a server that takes outputs."""

    @abstractmethod
    def put(self, content: bytes, replace: bool = True) -> None:
        """Write a small file. Without ``replace``, one that is there is a ``FileExistsError``."""

    @abstractmethod
    def remove(self) -> None:
        """Remove the file, if it is there."""


class Upload(io.BufferedIOBase):
    """Sends blocks on threads while the next is filled. Only ``close`` finishes the file."""

    def __init__(
        self,
        block_bytes: Callable[[int], int],
        send: Callable[[int, bytearray], None],
        finish: Callable[[], None],
        threads: int = 1,
    ) -> None:
        """The first two are given a block's number. Even an empty file has one block."""
        self._block_bytes, self._send_block, self._finish = block_bytes, send, finish
        self._sender = Pipeline(self._sent, threads)
        self._block, self._filled, self._count = bytearray(), 0, 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        rest = view = memoryview(data)
        while len(rest) > (room := self._block_bytes(self._count) - self._filled):
            self._fill(rest[:room])
            rest = rest[room:]
            self._send()
        self._fill(rest)
        return len(view)

    def close(self) -> None:
        if self.closed:
            return
        try:
            self._send()
            list(self._sender.drain())
            self._finish()
        finally:
            self._sender.close()
            super().close()

    def __del__(self) -> None:
        """A file that was given up is not finished."""

    def _fill(self, piece: memoryview) -> None:
        start, self._filled = self._filled, self._filled + len(piece)
        if self._filled <= len(self._block):
            memoryview(self._block)[start : self._filled] = piece
        else:
            del self._block[start:]
            self._block += piece

    def _send(self) -> None:
        del self._block[self._filled :]
        # A block that has been sent is filled again, as fresh memory costs more than the copy.
        spare = self._sender.feed((self._count, self._block))
        self._block, self._filled, self._count = next(iter(spare), bytearray()), 0, self._count + 1

    def _sent(self, numbered: tuple[int, bytearray]) -> bytearray:
        self._send_block(*numbered)
        return numbered[1]


class _Reader(io.RawIOBase):
    """If a transfer breaks, it goes on from the byte that it has reached."""

    def __init__(self, file: RemoteFile, size: int, has_ranges: bool) -> None:
        self._file, self._size = file, size
        self._first_request = _FIRST_REQUEST if has_ranges else size
        self._request, self._at, self._stop = self._first_request, 0, 0
        self._pieces: Pieces | None = None
        self._piece = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        at = offset + (0, self._at, self._size)[whence]
        if at != self._at:
            self._hang_up()
            self._at, self._piece, self._request = at, memoryview(b""), self._first_request
        return at

    def readinto(self, buffer: Any) -> int:
        if not self._piece and self._at < self._size:
            self._piece = memoryview(retrying(self._file, self._next_piece))
        count = min(len(buffer), len(self._piece))
        buffer[:count], self._piece = self._piece[:count], self._piece[count:]
        self._at += count
        return count

    def close(self) -> None:
        self._hang_up()
        super().close()

    def _next_piece(self) -> bytes:
        pieces, self._pieces = self._pieces, None
        if pieces is None or self._at >= self._stop:
            self._stop = min(self._at + self._request, self._size)
            self._request = max(self._request, min(4 * self._request, _LARGEST_REQUEST))
            pieces = self._file.pieces(self._at, self._stop)
        if not (piece := next(pieces, b"")):
            raise _changed(self._file)
        self._pieces = pieces
        return piece

    def _hang_up(self) -> None:
        if self._pieces:
            self._pieces.close()
        self._pieces = None


def _changed(file: RemoteFile) -> InputError:
    return transient(InputError(f"{file}: the file changed while it was read"))
