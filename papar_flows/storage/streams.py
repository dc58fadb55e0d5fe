"""Reads a file of several compressed streams to its true end.

The standard library's readers take whatever follows a stream for the end, unless it is another.
"""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, BinaryIO

_READ_BYTES = 1 << 18
_ENOUGH = 1 << 16
_LARGEST_WINDOW_LOG = 31


class ConcatenatedStreams:
    """bzip2, xz or zstd. Zeros between or after the streams are padding; all else is an error."""

    def __init__(self, file: BinaryIO, kind: str) -> None:
        self._file = file
        self._new_decompressor = _decompressors(kind)
        self._decompressor: Any = None
        self._unused = b""

    def read(self, size: int) -> bytes:
        """At most ``size`` bytes. Only the last piece may have less than that and than 64 KiB."""
        pieces, total = [], 0
        while total < min(size, _ENOUGH) and (piece := self._decompress(size - total)) is not None:
            pieces.append(piece)
            total += len(piece)
        return b"".join(pieces)

    def _decompress(self, size: int) -> bytes | None:
        packed = b""
        if self._decompressor is None:
            while not (packed := self._unused.lstrip(b"\0")):
                self._unused = self._file.read(_READ_BYTES)
                if not self._unused:
                    return None
            self._decompressor = self._new_decompressor()
        elif self._decompressor.needs_input and not (packed := self._file.read(_READ_BYTES)):
            raise EOFError
        piece: bytes = self._decompressor.decompress(packed, size)
        if self._decompressor.eof:
            self._unused, self._decompressor = self._decompressor.unused_data, None
        return piece


def _decompressors(kind: str) -> Callable[[], Any]:
    if kind == "bzip2":
        import bz2

        return bz2.BZ2Decompressor
    if kind == "xz":
        import lzma

        return lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ)
    options = {zstd().DecompressionParameter.window_log_max: _LARGEST_WINDOW_LOG}
    return lambda: zstd().ZstdDecompressor(options=options)


@cache
def zstd() -> Any:
    """The standard library's module, or its backport."""
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
