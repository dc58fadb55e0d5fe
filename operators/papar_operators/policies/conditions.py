"""The split policy of the paper: a list of conditions such as ``{>=, 200},{<, 200}``."""

import operator
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from papar_flows.api import (
    Array,
    Column,
    ConfigError,
    InputError,
    Records,
    SplitPolicy,
    columns,
    logical,
    text,
)

_COMPARISONS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "<": (operator.lt, "less"),
    "<=": (operator.le, "less_equal"),
    "==": (operator.eq, "equal"),
    "!=": (operator.ne, "not_equal"),
    ">=": (operator.ge, "greater_equal"),
    ">": (operator.gt, "greater"),
}
_CONDITION = re.compile(
    r"\s*(?:\{\s*([<>]=?|[=!]=)\s*,\s*([^{}]*?)\s*\}|\{\s*else\s*,?\s*\}|else)\s*(?:,|$)",
    re.IGNORECASE,
)
_DECIMAL = re.compile(r"0|[1-9][0-9]*")


class Conditions(SplitPolicy):
    """An entry goes to the first condition that it meets.

    Strings compare as bytes; against a plain decimal number, by their length first, as in Group.
    """

    conditions: str

    def __post_init__(self) -> None:
        if any(sign == "else" for sign, _ in self._parsed[:-1]):
            raise ConfigError('"else" must be the last condition')

    @cached_property
    def _parsed(self) -> list[tuple[str, str]]:
        parsed: list[tuple[str, str]] = []
        at = 0
        while self.conditions[at:].strip() or not parsed:
            if not (match := _CONDITION.match(self.conditions, at)):
                raise ConfigError(
                    f'"{self.conditions[at:].strip()}" is no condition; write {{SIGN, VALUE}} with '
                    f"one of {' '.join(_COMPARISONS)}, or {{else}}"
                )
            parsed.append((match[1] or "else", match[2] or ""))
            at = match.end()
        return parsed

    def outputs(self) -> int:
        return len(self._parsed)

    def check(self, key_type: str) -> None:
        for sign, bound in self._parsed:
            if sign != "else" and key_type in ("integer", "float") and _number(bound) is None:
                raise ConfigError(f'the key is a number, but "{bound}" is not')

    def choose(self, entries: Records, key: str) -> Array:
        column = entries.columns[key]
        chosen = np.full(len(entries), -1, np.int32)
        for number, (sign, bound) in reversed(list(enumerate(self._parsed))):
            chosen = np.where(
                sign == "else" or _meets(column, sign, bound), np.int32(number), chosen
            )
        if chosen.min() < 0:
            at = int(chosen.argmin())
            value = columns.as_text(column[at : at + 1])[0].as_py() or b""
            raise InputError(
                f"a record with {key} {text.shown(value)} meets none of the conditions "
                f"{' '.join(self.conditions.split())}; add {{else}}"
            )
        return chosen


def _number(bound: str) -> int | float | None:
    for kind in (int, float):
        try:
            return kind(bound)
        except ValueError:
            continue
    return None


def _meets(column: Column, sign: str, bound: str) -> Array:
    compare, name = _COMPARISONS[sign]
    decimal, number = _DECIMAL.fullmatch(bound), _number(bound)
    numeric = bool(decimal) if columns.is_text(column) else number is not None
    if numeric and isinstance(column, np.ndarray):
        return np.asarray(compare(column, number))
    import pyarrow.compute as pc

    if numeric and columns.type_of(column) in ("integer", "unsigned", "float"):
        met = pc.call_function(name, [*logical.comparable(column), number])
    else:
        strings = columns.as_text(column)
        met = pc.call_function(name, [strings, bound.encode()])
        if decimal:
            lengths = pc.binary_length(strings)
            met = pc.if_else(
                pc.equal(lengths, len(bound)), met, pc.call_function(name, [lengths, len(bound)])
            )
    flags: Array = columns.from_arrow(met.fill_null(False).cast("uint8")).view(bool)
    return flags
