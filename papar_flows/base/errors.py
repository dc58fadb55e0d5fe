"""Errors that users see as one line, without a traceback."""

from collections.abc import Iterable
from typing import ClassVar


class PaparError(Exception):
    """A run failed. The message names the place and the cause."""

    exit_status: ClassVar[int] = 1


class ConfigError(PaparError):
    """The command line, an XML file or a plugin's description is wrong."""

    exit_status = 2


class InputError(PaparError):
    """The input data cannot be read as what it should be."""

    exit_status = 2


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    from difflib import get_close_matches

    by_fold = {candidate.lower(): candidate for candidate in known}
    if nearest := get_close_matches(name.lower(), by_fold, n=1):
        return f'; did you mean "{by_fold[nearest[0]]}"?'
    return f"; choose from {', '.join(by_fold.values())}" if by_fold else ""
