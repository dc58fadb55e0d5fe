"""Text that is not lines of bytes: UTF-16, UTF-32, and bare carriage returns as line ends."""

import codecs
import io
from collections.abc import Iterable, Iterator

from papar_flows.api import InputError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_BYTES = "latin-1"


def detect(head: bytes) -> str | None:
    """The encoding to read a text in, if it must be recoded."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    for encoding, zeros, letters in (("utf-16-le", 1, 0), ("utf-16-be", 0, 1)):
        if len(head) > 3 and not any(head[zeros:4:2]) and all(head[letters:4:2]):
            return encoding
    return _BYTES if b"\r" in head[:-1] and b"\n" not in head else None


def recoded(pieces: Iterable[bytes], encoding: str | None, name: str) -> Iterator[bytes]:
    """The text with line feeds, and as UTF-8 unless it was bytes already; or as it is."""
    if encoding is None:
        yield from pieces
        return
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    target, line = _BYTES if encoding == _BYTES else "utf-8", 1
    try:
        for piece in pieces:
            yield (plain := decoder.decode(piece).encode(target))
            line += plain.count(b"\n")
        yield decoder.decode(b"", final=True).encode(target)
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
        raise InputError(
            f"{name}:{line}: this is not {encoding.upper()} text: {error.reason}"
        ) from None
