"""Bytes to text, and text files to lines of bytes. Libraries tell the encodings apart."""

import codecs
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from papar_flows.base.errors import InputError, PaparError
from papar_flows.storage import compression
from papar_flows.storage.disk import reading

BYTES = "latin-1"
"""The codec that keeps every byte as it is."""


def encoding_of(head: bytes) -> str:
    """Which of Unicode's encodings a text that begins so would be in."""
    encoding = json.detect_encoding(head)
    # Binary integers must not pass for wide text, so that needs a mark or two Latin characters.
    letters = head[:4].decode(encoding, "ignore").encode(BYTES, "ignore")
    return "utf-8" if encoding.endswith(("-le", "-be")) and len(letters) != 2 else encoding


def decode(content: bytes) -> str:
    """Lines of bytes as text: UTF-8, or else in the locale's encoding or Latin-1."""
    from pygments.util import guess_decode

    return str(guess_decode(content)[0])


def read_small(path: Path, most: int, error: type[PaparError] = InputError) -> bytes:
    """A text file of at most ``most`` bytes, for ``decode``: as UTF-8 if it was wider; or ``error``."""
    try:
        with path.open("rb") as file:
            content = file.read(most + 1)
    except OSError as cause:
        raise error(f"{path}: {cause.strerror}") from None
    if len(content) > most:
        limit = f"{most:,} bytes" if most % (1 << 20) else f"{most >> 20:,} MiB"
        raise error(f"{path}: this file may have {limit} at most")
    encoding = encoding_of(content)
    with suppress(UnicodeError):
        narrow = content if encoding.startswith("utf-8") else content.decode(encoding).encode()
        if b"\0" not in narrow:
            return narrow.removeprefix(codecs.BOM_UTF8)
    raise error(f"{path}:1: this is not text")


def read_lines(path: Path) -> bytes:
    """All of a file or a pipe as lines of bytes, decompressed."""
    with reading(path):
        stored = path.read_bytes()
    return unpacked_lines(stored, str(path))


def unpacked_lines(stored: bytes, name: str) -> bytes:
    """The same of what has been read already."""
    packing = compression.detect_compression(stored[:16])
    return as_lines(b"".join(compression.decompressed(io.BytesIO(stored), packing, name)), name)


def line_pieces(path: Path, longest: int) -> Iterator[bytes]:
    """The same in pieces of whole lines. A line that goes on past ``longest`` bytes may be refused."""
    with reading(path), path.open("rb") as file:
        packing = compression.detect_compression(file.read(16))
        file.seek(0)
        pieces = compression.decompressed(file, packing, str(path))
        head, rest, lines = next(pieces, b""), b"", 0
        for piece in recoded(chain([head], pieces), recoding_for(head), str(path)):
            piece = rest + piece if lines else (rest + piece).removeprefix(codecs.BOM_UTF8)
            whole, end, rest = piece.rpartition(b"\n")
            yield whole + end
            lines += piece.count(b"\n")
            if len(rest) > longest:
                raise InputError(f"{path}:{lines + 1}: this line has over {longest:,} bytes")
        yield rest + b"\n"


def as_lines(content: bytes, name: str, whole: bool = True) -> bytes:
    """A text as lines of bytes: recoded, and without a byte-order mark."""
    lines = b"".join(recoded([content], recoding_for(content), name, whole))
    return lines.removeprefix(codecs.BOM_UTF8)


def recoding_for(head: bytes) -> str | None:
    """The codec to pass a text through to get lines of bytes, unless it has those already."""
    if not (encoding := encoding_of(head)).startswith("utf-8"):
        return encoding
    return BYTES if b"\r" in head[:-1] and b"\n" not in head else None


def recoded(
    pieces: Iterable[bytes], encoding: str | None, name: str, whole: bool = True
) -> Iterator[bytes]:
    """The text with line feeds, and as UTF-8 unless it was bytes already; or as it is.

    Unless the pieces are the ``whole`` text, they may end within a character.
    """
    if encoding is None:
        yield from pieces
        return
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    target, line = BYTES if encoding == BYTES else "utf-8", 1
    try:
        for piece in pieces:
            yield (plain := decoder.decode(piece).encode(target))
            line += plain.count(b"\n")
        yield decoder.decode(b"", final=whole).encode(target)
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
        raise InputError(
            f"{name}:{line}: this is not {encoding.upper()} text: {error.reason}"
        ) from None
