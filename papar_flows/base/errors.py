"""Errors that users see as one line, without a traceback."""

from collections.abc import Iterable
from typing import ClassVar, TypeVar


class PaparError(Exception):
    """A run failed. The message names the place and the cause."""

    exit_status: ClassVar[int] = 1
    may_pass: bool = True
    """Whether the same command may succeed a little later."""


class ConfigError(PaparError):
    """The command line, an XML file or a plugin's description is wrong."""

    exit_status = 2
    may_pass = False


class InputError(PaparError):
    """The input data cannot be read as what it should be."""

    exit_status = 2
    may_pass = False
    offset: int | None = None
    """The byte of the file that it is about, where that is known."""


class CancelledError(PaparError):
    """Someone has cancelled the flow run."""

    exit_status = 130
    may_pass = False


class SkippedError(CancelledError):
    """A scheduled run is not needed."""


E = TypeVar("E", bound=PaparError)


def transient(error: E) -> E:
    """Mark an error whose cause is likely to go by itself, so that a schedule tries again."""
    error.may_pass = True
    return error


def plain_error(error: PaparError | OSError) -> PaparError:
    """The system's error as one of ours."""
    if isinstance(error, PaparError):
        return error
    return PaparError(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    from difflib import get_close_matches

    by_fold = {candidate.lower(): candidate for candidate in known}
    if nearest := get_close_matches(name.lower(), by_fold, n=1):
        return f'; did you mean "{by_fold[nearest[0]]}"?'
    return f"; choose from {', '.join(by_fold.values())}" if by_fold else ""
