"""Makes one line of an exception that no one meant to raise, and says whose it is."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from papar_flows.base.errors import PaparError

_FRAMEWORK = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = ("/numpy/", "/pyarrow/", "/numba/", os.path.dirname(os.__file__) + os.sep)


@contextmanager
def calling(component: str) -> Iterator[None]:
    """An exception inside is this component's, even if it comes of our use of its result."""
    try:
        yield
    except SystemExit as error:  # with status 0 it would pass for success
        raise PaparError(f"{component} called exit({error.code!r}); it should raise") from None
    except Exception as error:
        vars(error).setdefault("_component", component)
        raise


@contextmanager
def as_papar_error(rank: int | None = None, kind: type[PaparError] = PaparError) -> Iterator[None]:
    """Let out only ``PaparError``. Another exception's traceback is kept as a note."""
    try:
        yield
    except PaparError:
        raise
    except Exception as error:
        import traceback

        cause = traceback.format_exception_only(error)[-1].strip()
        if isinstance(error, MemoryError):
            cause = "out of memory; set a smaller --memory"
        on_rank = "" if rank is None else f"rank {rank}: "
        failure = kind(f"{_culprit(error)}: {on_rank}{cause}")
        failure.add_note("".join(traceback.format_exception(error)))
        raise failure from error


def _culprit(error: Exception) -> str:
    """The last line of a plugin that ran; or else the component at work, or a line of ours."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    written = [f for f in frames if f.filename.endswith(".py") and not _in_library(f.filename)]
    plugins = [frame for frame in written if not frame.filename.startswith(_FRAMEWORK)]
    if not plugins and (component := vars(error).get("_component")):
        return f"{component} failed"
    frame = (plugins or written or frames)[-1]
    return f"{frame.filename}:{frame.lineno}"


def _in_library(path: str) -> bool:
    *packages, standard = _LIBRARIES
    in_standard = path.startswith(standard) and "-packages" not in path
    return in_standard or any(package in path for package in packages)
