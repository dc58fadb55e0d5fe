"""Makes one line of an exception that no one meant to raise."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from papar_flows.api import PaparError


@contextmanager
def explained(rank: int) -> Iterator[None]:
    """Let out only ``PaparError``. Another exception's traceback is kept as a note."""
    try:
        yield
    except PaparError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        libraries = ("/numpy/", "/pyarrow/", "/numba/", "/papar_flows/api/")
        frame = next(
            (
                f
                for f in reversed(frames)
                if f.filename.endswith(".py") and not any(map(f.filename.__contains__, libraries))
            ),
            frames[-1],
        )
        cause = "out of memory; set a smaller --memory" if isinstance(error, MemoryError) else ""
        failure = PaparError(
            f"{frame.filename}:{frame.lineno}: rank {rank}: "
            + (cause or traceback.format_exception_only(error)[-1].strip())
        )
        failure.add_note("".join(traceback.format_exception(error)))
        raise failure from error
