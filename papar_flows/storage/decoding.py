"""Bytes to text. The standard library tells UTF-8, UTF-16 and UTF-32 apart, marked or not."""

import codecs
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from papar_flows.base.errors import InputError, PaparError
from papar_flows.storage import compression

BYTES = "latin-1"
"""The codec that keeps every byte as it is."""

encoding_of = json.detect_encoding


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Workflows and column names that Windows saved have always been read.
codecs.register_error("windows-1252", _as_windows_1252)


def decode(content: bytes) -> str:
    """The text, without a byte-order mark. Raises ``UnicodeError`` for broken UTF-16 or UTF-32."""
    return content.decode(encoding_of(content), "windows-1252")


def read_text(path: Path, most: int, error: type[PaparError] = InputError) -> str:
    """The text of a file of at most ``most`` bytes; or ``error``."""
    try:
        with path.open("rb") as file:
            content = file.read(most + 1)
        if len(content) > most:
            limit = f"{most:,} bytes" if most % (1 << 20) else f"{most >> 20:,} MiB"
            raise error(f"{path}: this file may have {limit} at most")
        text = decode(content)
    except OSError as cause:
        raise error(f"{path}: {cause.strerror}") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise error(f"{path}:1: this is not text")
    return text


def read_lines(path: Path) -> bytes:
    """All of a file or a pipe as lines of bytes: decompressed, recoded, and without a mark."""
    try:
        stored = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    packing = compression.detect(stored[:16])
    content = b"".join(compression.decompressed(io.BytesIO(stored), packing, str(path)))
    lines = b"".join(recoded([content], recoding_for(content), str(path)))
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
