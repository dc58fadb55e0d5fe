"""Lets numba keep a CUDA kernel on disk.

Its cache needs a source file, and notices no change in what a function calls. So each kernel gets
a file of its own, under a digest of all that it is compiled from.
"""

from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

from papar_flows.kernels import cache
from papar_flows.storage import locks


def source_file(source: str, body: FunctionType, variant: tuple[Any, ...]) -> Path | None:
    """A file with ``source``, which calls ``body``; unless the cache cannot be written."""
    path = cache.place(body, (source, variant), ("callgraph.py", "gpu.py")).with_suffix(".py")
    with suppress(OSError), locks.in_turn(path.with_suffix(".lock")):
        if not path.exists():  # numba goes by its time
            path.write_text(source)
        return path
    return None


def forget(kernel: Any, file: Path) -> None:
    """Remove what numba has stored of it. It would never replace a damaged entry."""
    for stored in Path(kernel.stats.cache_path).glob(f"{file.stem}.*.nb[ic]"):
        stored.unlink()


def kinds(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """What numba compiles a kernel anew for.

    Processes that stored two signatures of one file at once could give them the same number.
    """
    return tuple(
        (getattr(value, "_fields", ()), kinds(value))
        if isinstance(value, tuple)
        else (value.dtype.str, value.ndim)
        if hasattr(value, "dtype")
        else type(value).__name__
        for value in args
    )
