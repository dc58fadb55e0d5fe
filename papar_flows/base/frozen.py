"""Frozen dataclasses that are quick to define.

``dataclass`` compiles six methods for each class in every process, which for a hundred classes is
a fifth of a small run. Three of the six can be the same for all.
"""

from dataclasses import dataclass, field, fields
from reprlib import recursive_repr
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T], kw_only: bool = False) -> type[T]:
    """What ``dataclass(frozen=True)`` makes of a class."""
    for name, method in (("__eq__", _equal), ("__hash__", _hash), ("__repr__", _repr)):
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return dataclass(frozen=True, kw_only=kw_only, eq=False, repr=False)(cls)


def _equal(self: Any, other: Any) -> Any:
    if type(other) is not type(self):
        return NotImplemented
    names = [f.name for f in fields(self) if f.compare]
    return [getattr(self, name) for name in names] == [getattr(other, name) for name in names]


def _hash(self: Any) -> int:
    hashed = (f for f in fields(self) if (f.compare if f.hash is None else f.hash))
    return hash(tuple(getattr(self, f.name) for f in hashed))


@recursive_repr()
def _repr(self: Any) -> str:
    shown = (f"{f.name}={getattr(self, f.name)!r}" for f in fields(self) if f.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
