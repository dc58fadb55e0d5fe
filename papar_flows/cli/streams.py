"""Makes the standard streams safe to write to, in whatever state the command was given them."""

import io
import os
import sys
from typing import Any

_STDOUT, _STDERR = 1, 2


def guard_streams() -> None:
    """A closed stream is ``/dev/null``. A message that cannot be shown is dropped.

    A result that cannot be printed is one ``OSError``, about "standard output".
    """
    # Or the next file to be opened would take a closed stream's number, and get its text.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _STDERR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout, sys.stderr = _guarded(sys.stdout, _STDOUT), _guarded(sys.stderr, _STDERR)


class _Stream(io.FileIO):
    _has_failed = False

    def write(self, data: Any, /) -> int:
        try:
            return len(data) if self._has_failed else os.write(self.fileno(), data)
        except OSError as error:
            if self.fileno() == _STDERR:
                return len(data)
            self._has_failed = True  # Python flushes once more as it exits
            raise OSError(error.errno, error.strerror, "standard output") from None


def _guarded(stream: Any, descriptor: int) -> Any:
    if stream not in (None, sys.__stdout__, sys.__stderr__):
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(_Stream(descriptor, "w", closefd=False)),
        encoding=stream.encoding if stream else "utf-8",
        errors=stream.errors if stream else "backslashreplace",
        line_buffering=not stream or stream.line_buffering or stream.write_through,
    )
