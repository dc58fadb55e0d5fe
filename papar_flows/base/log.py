"""Warnings about the installation rather than the data, which a user needs to see only once."""

from collections.abc import Callable
from functools import cache

_forward: Callable[[str], None] | None = None


@cache
def warn_once(text: str) -> None:
    """Log ``text``, unless this process has done so already."""
    if _forward:
        _forward(text)
        return
    import logging

    logging.getLogger("papar_flows").warning("%s", text)


def forward_warnings(send: Callable[[str], None]) -> None:
    """In a rank: hand the warnings to ``send``, so that the runner shows one for all ranks."""
    global _forward
    _forward = send
