"""What a command has to say of itself to the flow run that it is part of, if there is one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet


@dataclass
class Outcome:
    """Filled in as the command goes."""

    line: str = ""
    """The message of the run's last state."""
    target: str = ""
    """The path that the command writes."""
    sources: Sequence[str] = ()
    """The paths and addresses that it is made from."""
    is_written: bool = False
    is_refreshed: bool = False
    """Whether ``target`` is a store that is now known to have all of its source."""
    carry_out: Callable[[Any], Any] | None = None
    """Launches and publishes a ``Run`` within the flow run, which then needs none of its own."""


recorded: WeakSet[BaseException] = WeakSet()
"""The errors that a flow run has for its state."""

_current: ContextVar[Outcome | None] = ContextVar("outcome", default=None)


def current_outcome() -> Outcome:
    """That of the enclosing ``gathering``; or else one that no one reads."""
    return _current.get() or Outcome()


@contextmanager
def gathering(outcome: Outcome) -> Iterator[Outcome]:
    """Inside, ``outcome`` is the current one."""
    token = _current.set(outcome)
    try:
        yield outcome
    finally:
        _current.reset(token)
