"""A file of the output: compressed if asked, and checksummed as it is written."""

import os
from functools import partial
from typing import Any

import xxhash

from papar_flows.base.threaded import Pipeline
from papar_flows.outputs.manifest import Role, checksum_of
from papar_flows.storage import compression, disk
from papar_flows.storage.location import Location

# Blocks of a fixed size make the compressed bytes independent of how the records were batched.
_BLOCK_BYTES = 4 << 20
THREAD_BYTES = 4 * _BLOCK_BYTES
"""The memory that each compressing thread may take."""


class ChecksummedFile:
    """An ``OutputFile``. ``shown`` is the folder's name in messages; ``threads`` compress.

    Its ``name`` may begin with folders. Without a ``folder`` nothing is kept.
    """

    def __init__(
        self,
        folder: Location | None,
        name: str,
        role: Role,
        compress: str | None,
        shown: str,
        threads: int = 0,
    ) -> None:
        self._suffix = compression.SUFFIXES[compress] if compress else ""
        self._folder, self._name = folder, name + self._suffix
        self._shown = os.path.join(shown, self._name)
        self._role = role
        self._compress = compress
        self._pending = bytearray()
        self._packer = Pipeline(partial(compression.compress, kind=compress or ""), threads)
        self._digest = xxhash.xxh3_64()
        self._size = 0
        with disk.writing(self._shown):
            if folder and "/" in name:
                (folder / name).parent.make_folders()
            self._file = (folder / self._name).create() if folder else open(os.devnull, "wb")  # noqa: SIM115

    @property
    def is_open(self) -> bool:
        """Whether it is still being written."""
        return not self._file.closed

    def write(self, data: Any) -> int:
        """Append a buffer; return its size."""
        view = memoryview(data).cast("B") if len(data) else memoryview(b"")
        if not self._compress:
            self._append(view)
            return len(view)
        rest = view
        while len(rest) >= (room := _BLOCK_BYTES - len(self._pending)):
            self._pending += rest[:room]
            block, self._pending, rest = self._pending, bytearray(), rest[room:]
            self._append(*self._packer.feed(block))
        self._pending += rest
        return len(view)

    def close(self) -> dict[str, Any]:
        """Finish the file; return its entry for the manifest."""
        if self.is_open:
            self._append(*self._packer.drain())
            self._packer.close()
            if self._compress and (self._pending or not self._size):
                self._append(compression.compress(self._pending, self._compress))
            with disk.writing(self._shown):
                self._file.close()
        checksum = self.checksum()
        return {"name": self._name, "bytes": self._size, "checksum": checksum, "role": self._role}

    def checksum(self) -> str:
        """That of what has been stored so far."""
        self._append(*self._packer.drain())
        return checksum_of(self._digest)

    def rename(self, name: str) -> None:
        """Finish the file, and give it another name."""
        self.close()
        if self._folder:
            with disk.writing(self._shown):
                (self._folder / self._name).rename(name + self._suffix)
        self._name = os.path.join(os.path.dirname(self._name), name + self._suffix)

    def _append(self, *pieces: Any) -> None:
        for data in pieces:
            self._digest.update(data)
            with disk.writing(self._shown):
                self._size += self._file.write(data)
