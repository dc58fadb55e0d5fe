"""Lets a command end without the threads that Python would wait for."""

import os
import sys
from typing import NoReturn

_is_waiting_futile = False


def skip_waits() -> None:
    """Note that a thread is trying a lost server, as Prefect's do for minutes."""
    global _is_waiting_futile
    _is_waiting_futile = True


def exit(status: int) -> NoReturn:
    """End the process. Its standard output must have been flushed."""
    if _is_waiting_futile:
        os._exit(status)
    sys.exit(status)
