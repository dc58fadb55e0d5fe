"""Components and the core's values behave as the standard library's frozen dataclasses do."""

import dataclasses
import itertools
from dataclasses import dataclass, field

import pytest

from papar_flows.base.frozen import frozen


def family(decorate):
    @decorate
    class Base:
        key: float
        hidden: int = field(default=0, repr=False)
        ignored: int = field(default=0, compare=False)
        unhashed: list = field(default_factory=list, hash=False)

    @decorate
    class Same(Base):
        pass

    @decorate
    class Own(Base):
        def __eq__(self, other):
            return self.key == other.key

        def __repr__(self):
            return "own"

    @decorate
    class Wider(Own):
        more: str = "a'b"

    rows = itertools.product([1, 1.0, 2], [0, 1], [0, 1], [[], [1]])
    return [cls(*row) for row in rows for cls in (Base, Same, Own, Wider)]


def test_they_compare_hash_and_print_alike():
    def behaviour(values):
        return [(repr(a), hash(a), [a == b for b in values]) for a in values]

    assert behaviour(family(frozen)) == behaviour(family(dataclass(frozen=True)))


def test_they_cannot_be_changed():
    for value in family(frozen)[:4]:
        with pytest.raises(dataclasses.FrozenInstanceError):
            value.key = 3
        assert dataclasses.replace(value, key=3).key == 3
