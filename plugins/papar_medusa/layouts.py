"""How values and messages lie in 64-bit words, and straight-line code for each such layout.

Compiled code cannot build a tuple in a loop, so the functions are written out for its length.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, get_type_hints

import numpy as np

from papar_flows.api import Array
from papar_medusa import vectors
from papar_medusa.vectors import Vector

MESSAGE_KINDS = (float, int, np.float64, np.int64, np.uint64)
VALUE_KINDS: tuple[Any, ...] = (*MESSAGE_KINDS, bool, *(np.dtype(code).type for code in "?bBhHiIf"))

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Layout:
    """A number, a vector or a record. Each number takes a word."""

    kinds: tuple[type, ...]
    is_wide: bool = False
    record: Any = None

    @classmethod
    def of(cls, stated: Any, allowed: Sequence[type]) -> Self | None:
        """None unless it is one of the ``allowed`` kinds of number, or a vector or a record of them."""
        is_record = isinstance(stated, type) and hasattr(stated, "_fields")
        kinds = [stated]
        if isinstance(stated, Vector):
            kinds = [stated.kind] * stated.length
        elif is_record:
            kinds = [get_type_hints(stated).get(name) for name in stated._fields]
        if not (0 < len(kinds) <= vectors.LONGEST and all(kind in allowed for kind in kinds)):
            return None
        is_wide = is_record or isinstance(stated, Vector)
        return cls(tuple(np.dtype(k).type for k in kinds), is_wide, stated if is_record else None)

    @property
    def width(self) -> int:
        """In words."""
        return len(self.kinds)

    @property
    def is_vector(self) -> bool:
        """Whether it is neither a number nor a record."""
        return self.is_wide and not self.record

    @property
    def names(self) -> list[str]:
        """Those of a value's numbers, as fields."""
        numbered = [f"value{i + 1}" for i in range(self.width)] if self.is_wide else ["value"]
        return [*self.record._fields] if self.record else numbered

    def constant(self, value: Any) -> Any:
        """``value`` in this layout. One number stands for each of a vector's or a record's."""
        is_one = self.is_wide and not isinstance(value, tuple)
        return self.cast((value,) * self.width if is_one else value)

    def words(self, value: Any) -> Array:
        """Those of a ``constant``."""
        self.store(words := np.zeros(self.width, np.int64), 0, value)
        return words

    def columns(self, words: Array) -> list[Array]:
        """For each number of the layout, its values in a run of them."""
        rows = words.reshape(-1, self.width)
        return [rows[:, i].view(_stored(kind)).astype(kind) for i, kind in enumerate(self.kinds)]

    @cached_property
    def cast(self) -> Function:
        """``(value)``: in exactly these types."""
        return (
            self._function("x", f"return {self._made('K{i}({x})')}")
            if self.is_wide
            else self.kinds[0]
        )

    @cached_property
    def load(self) -> Function:
        """``(words, index)``."""
        return self._function(
            "words, at", f"return {self._made('K{i}(np.int64(words[{at}]).view(S{i}))')}"
        )

    @cached_property
    def store(self) -> Function:
        """``(words, index, value)``."""
        return self._function(
            "words, at, x", "; ".join(self._each("words[{at}] = S{i}(K{i}({x})).view(np.int64)"))
        )

    @cached_property
    def differs(self) -> Function:
        """``(one, other)``, as ``!=``."""
        return self._function("x, y", f"return {' or '.join(self._each('{x} != {y}'))}")

    @cached_property
    def has_changed(self) -> Function:
        """The same, but a number that stays NaN has not."""
        tests = self._each("({x} != {y} and ({x} == {x} or {y} == {y}))")
        return self._function("x, y", f"return {' or '.join(tests)}")

    @cached_property
    def arithmetic(self) -> dict[Function, Function]:
        """For each function of ``vectors``, the one for this layout."""
        bodies: dict[Function, tuple[str, str]] = {
            vectors.zeros: ("", "K{i}(0)"),
            vectors.plus: ("x, y", "{x} + {y}"),
            vectors.minimum: ("x, y", "min({x}, {y})"),
            vectors.maximum: ("x, y", "max({x}, {y})"),
            vectors.times: ("x, factor", "K{i}({x} * factor)"),
            vectors.with_item: ("x, index, item", "K{i}(item if index == {i} else {x})"),
        }
        return {
            f: self._function(names, f"return {self._made(item)}")
            for f, (names, item) in bodies.items()
        }

    def _each(self, template: str) -> list[str]:
        def filled(i: int) -> str:
            x, y = (f"{name}[{i}]" if self.is_wide else name for name in "xy")
            at = f"np.int64(at) * {self.width} + {i}" if self.is_wide else "at"
            return template.format(i=i, x=x, y=y, at=at)

        return list(map(filled, range(self.width)))

    def _made(self, template: str) -> str:
        items = ", ".join(self._each(template))
        return f"{'Record' if self.record else ''}({items},)" if self.is_wide else items

    def _function(self, parameters: str, body: str) -> Function:
        scope: dict[str, Any] = {"np": np, "Record": self.record, "__name__": __name__}
        for i, kind in enumerate(self.kinds):
            scope |= {f"K{i}": kind, f"S{i}": _stored(kind)}
        exec(f"def made({parameters}):\n {body}", scope)
        function: Function = scope["made"]
        return function


def _stored(kind: type) -> type:
    if issubclass(kind, np.floating):
        return np.float64
    return np.uint64 if kind is np.uint64 else np.int64
