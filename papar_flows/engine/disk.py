"""Writing files so that a full disk is an error with the file's name in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from papar_flows.api import PaparError

ALIGNMENT = 64


@contextmanager
def writing(place: Path | str) -> Iterator[None]:
    """Turn the system's refusals into an error about ``place``."""
    try:
        yield
    except OSError as error:
        raise PaparError(f"{place}: cannot write: {error.strerror or error}") from None


def write_at(descriptor: int, data: Any, at: int) -> int:
    """Write all of a buffer; return where it ends."""
    rest = memoryview(data).cast("B") if len(data) else memoryview(b"")
    while rest:
        written = os.pwrite(descriptor, rest, at)
        rest, at = rest[written:], at + written
    return at


def aligned(offset: int, to: int = ALIGNMENT) -> int:
    """The next multiple of ``to``."""
    return -(-offset // to) * to
