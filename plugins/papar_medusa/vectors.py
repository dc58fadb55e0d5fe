"""Values and messages that are vectors: tuples of one length, which need no memory of their own.

An algorithm's functions may index a vector and take its ``len``, and make new ones with these.
"""

from dataclasses import dataclass
from typing import Any

LONGEST = 64

Numbers = tuple[Any, ...]


@dataclass(frozen=True)
class Vector:
    """A ``value_type``, ``message_type`` or ``total_type``."""

    length: int
    kind: type = float


def zeros() -> Numbers:
    """A vector of the algorithm's length."""
    raise NotImplementedError("only an algorithm's compiled functions know the length")


def plus(one: Numbers, other: Numbers) -> Numbers:
    """Item by item."""
    return tuple(a + b for a, b in zip(one, other, strict=True))


def minimum(one: Numbers, other: Numbers) -> Numbers:
    """Item by item."""
    return tuple(map(min, one, other))


def maximum(one: Numbers, other: Numbers) -> Numbers:
    """Item by item."""
    return tuple(map(max, one, other))


def times(vector: Numbers, factor: float) -> Numbers:
    """Each item."""
    return tuple(item * factor for item in vector)


def with_item(vector: Numbers, index: int, item: float) -> Numbers:
    """A copy that has another at one place."""
    return tuple(item if i == index else old for i, old in enumerate(vector))
