"""What a command may tell ``papar schedule`` beyond its options."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

C = TypeVar("C")


class Schedulable:
    """A decorator, to put above that of a click command. ``--help`` would wait for a dataclass."""

    def __init__(
        self,
        arguments: Mapping[str, str] | None = None,
        places: Sequence[str] = (),
        check: Callable[..., None] | None = None,
    ) -> None:
        self.arguments = arguments or {}
        """What each is, for the form."""
        self.places = places
        """The parameters that name its files; by default its arguments. Runs are named for two."""
        self.check = check
        """Is given the parameters when it is scheduled, and raises if it could not succeed."""

    def __call__(self, command: C) -> C:
        vars(command)["schedulable"] = self
        return command

    @classmethod
    def of(cls, command: Any) -> "Schedulable":
        """What a command has told."""
        return getattr(command, "schedulable", None) or cls()
