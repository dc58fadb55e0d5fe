"""Warnings about the installation rather than the data, which a user needs to see only once."""

from collections.abc import Callable

_forward: Callable[[str], None] | None = None
_logged: set[str] = set()


def warn_once(text: str) -> None:
    """Log ``text``, unless this process has done so already."""
    if not was_logged(text):
        warn(text)


def was_logged(text: str) -> bool:
    """Whether the user has been given this warning."""
    return text in _logged


def warn(text: str) -> None:
    """Log ``text``."""
    _logged.add(text)
    if _forward:
        _forward(text)
        return
    import logging

    logging.getLogger("papar_flows").warning("%s", text)


def forward_warnings(send: Callable[[str], None]) -> None:
    """In a rank: hand the warnings to ``send``, so that the runner shows one for all ranks."""
    global _forward
    _forward = send
