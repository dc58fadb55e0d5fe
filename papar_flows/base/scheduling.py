"""What a command may tell ``papar schedule`` beyond its options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any, TypeVar

from papar_flows.base.frozen import frozen

C = TypeVar("C")


@frozen
class Schedulable:
    """A decorator, to put above that of a click command."""

    arguments: Mapping[str, str] = field(default_factory=dict)
    """What each is, for the form."""
    places: Sequence[str] = ()
    """The parameters that name its files; by default its arguments. Runs are named for the first two."""
    check: Callable[..., None] | None = None
    """Is given the command's parameters when it is scheduled, and raises if it could not succeed."""

    def __call__(self, command: C) -> C:
        vars(command)["schedulable"] = self
        return command

    @classmethod
    def of(cls, command: Any) -> "Schedulable":
        """What a command has told."""
        return getattr(command, "schedulable", None) or cls()
