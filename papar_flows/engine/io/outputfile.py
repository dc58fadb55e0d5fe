"""A file of the output: compressed if asked, and checksummed as it is written."""

import os
from typing import Any

import xxhash

from papar_flows.outputs.manifest import Role, checksum_of
from papar_flows.storage import compression, disk
from papar_flows.storage.location import Location

# Blocks of a fixed size make the compressed bytes independent of how the records were batched.
_BLOCK_BYTES = 4 << 20


class ChecksummedFile:
    """An ``OutputFile``. ``shown`` is the folder's name in messages."""

    def __init__(
        self, folder: Location, name: str, role: Role, compress: str | None, shown: str
    ) -> None:
        self._suffix = compression.SUFFIXES[compress] if compress else ""
        self._folder, self._name = folder, name + self._suffix
        self._shown = os.path.join(shown, self._name)
        self._role = role
        self._compress = compress
        self._pending = bytearray()
        self._digest = xxhash.xxh3_64()
        self._size = 0
        with disk.writing(self._shown):
            self._file = (folder / self._name).create()

    def write(self, data: Any) -> int:
        """Append a buffer; return its size."""
        view = memoryview(data).cast("B") if len(data) else memoryview(b"")
        if not self._compress:
            self._append(view)
            return len(view)
        self._pending += view
        while len(self._pending) >= _BLOCK_BYTES:
            self._append(compression.compress(self._pending[:_BLOCK_BYTES], self._compress))
            del self._pending[:_BLOCK_BYTES]
        return len(view)

    def close(self) -> dict[str, Any]:
        """Finish the file; return its entry for the manifest."""
        if not self._file.closed:
            if self._compress and (self._pending or not self._size):
                self._append(compression.compress(self._pending, self._compress))
            with disk.writing(self._shown):
                self._file.close()
        checksum = self.checksum()
        return {"name": self._name, "bytes": self._size, "checksum": checksum, "role": self._role}

    def checksum(self) -> str:
        """That of what has been stored so far."""
        return checksum_of(self._digest)

    def rename(self, name: str) -> None:
        """Finish the file, and give it another name."""
        self.close()
        with disk.writing(self._shown):
            (self._folder / self._name).rename(name + self._suffix)
        self._name = name + self._suffix

    def _append(self, data: Any) -> None:
        self._digest.update(data)
        with disk.writing(self._shown):
            self._size += self._file.write(data)
