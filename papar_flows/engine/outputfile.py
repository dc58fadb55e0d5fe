"""A file of the output: compressed if asked, and checksummed as it is written."""

import os
from pathlib import Path
from typing import Any

import xxhash

from papar_flows import compression
from papar_flows.engine import disk

# Blocks of a fixed size make the compressed bytes independent of how the records were batched.
_BLOCK_BYTES = 4 << 20


class ChecksummedFile:
    """An ``OutputFile``. ``shown`` is the folder's name in messages."""

    def __init__(self, folder: Path, name: str, compress: str | None, shown: str) -> None:
        self._name = name + (compression.SUFFIXES[compress] if compress else "")
        self._shown = os.path.join(shown, self._name)
        self._compress = compress
        self._pending = bytearray()
        self._digest = xxhash.xxh3_64()
        self._size = 0
        with disk.writing(self._shown):
            self._descriptor = os.open(
                folder / self._name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666
            )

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
        if self._descriptor >= 0:
            if self._compress and (self._pending or not self._size):
                self._append(compression.compress(self._pending, self._compress))
            with disk.writing(self._shown):
                os.close(self._descriptor)
            self._descriptor = -1
        checksum = f"xxh3:{self._digest.hexdigest()}"
        return {"name": self._name, "bytes": self._size, "checksum": checksum}

    def _append(self, data: Any) -> None:
        self._digest.update(data)
        with disk.writing(self._shown):
            self._size = disk.write_at(self._descriptor, data, self._size)
