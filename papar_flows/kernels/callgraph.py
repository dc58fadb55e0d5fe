"""The functions and constants that a kernel reaches, and how they are compiled together."""

import sys
from collections.abc import Callable, Iterator, Mapping
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from papar_flows.kernels import simd

_KNOWN_TO_NUMBA = {"numpy", "numba", *sys.stdlib_module_names}


def values_read(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """What a function may read from outside itself, directly or as ``module.name``."""
    names, modules = [*_names(function.__code__)], []
    pending = [*_outside(function).items()]
    for name, value in pending:
        yield name, value
        if _is_users_module(value) and value not in modules:
            modules.append(value)
            pending += _members(value, names).items()


def reachable(function: FunctionType) -> list[FunctionType]:
    """``function``, and all that it calls."""
    functions = [function]
    for caller in functions:
        for _, value in values_read(caller):
            if (called := source_of(value)) and called not in functions:
                functions.append(called)
    return functions


def compiled(
    function: FunctionType,
    jit: Callable[[FunctionType], Any],
    lowered: Callable[[Any], Any],
    outermost: Callable[[FunctionType], Any] | None = None,
) -> Any:
    """``jit`` of the function and all that it calls. ``lowered`` may replace what they read."""
    copies = {original: _copy(original) for original in reachable(function)}
    jitted = {
        original: (outermost if outermost and original is function else jit)(copy)
        for original, copy in copies.items()
    }

    def replaced(value: Any, names: list[str], stand_ins: dict[ModuleType, ModuleType]) -> Any:
        if (replacement := lowered(value)) is not value:
            return replacement
        if called := source_of(value):
            return jitted[called]
        if not _is_users_module(value):
            return value
        if value not in stand_ins:
            stand_ins[value] = ModuleType(value.__name__)
            for name, member in _members(value, names).items():
                setattr(stand_ins[value], name, replaced(member, names, stand_ins))
        return stand_ins[value]

    for original, copy in copies.items():
        names = [*_names(original.__code__)]
        cells = dict(zip(copy.__code__.co_freevars, copy.__closure__ or (), strict=True))
        for name, value in _outside(original).items():
            if name in cells:
                cells[name].cell_contents = replaced(value, names, {})
            else:
                copy.__globals__[name] = replaced(value, names, {})
    return jitted[function]


def _copy(function: FunctionType) -> FunctionType:
    """The same code, with globals and a closure of its own."""
    cells = tuple(CellType() for _ in function.__closure__ or ()) or None
    scope = dict(function.__globals__)
    return FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)


def _outside(function: FunctionType) -> dict[str, Any]:
    scope = function.__globals__
    from_globals = {name: scope[name] for name in _names(function.__code__) if name in scope}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return from_globals | {name: cell.cell_contents for name, cell in cells}


def _is_users_module(value: Any) -> bool:
    if not isinstance(value, ModuleType) or value is simd:
        return False
    return value.__name__.partition(".")[0] not in _KNOWN_TO_NUMBA


def _members(module: ModuleType, names: list[str]) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names if hasattr(module, name)}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def source_of(value: Any) -> FunctionType | None:
    """The Python function behind a kernel, a plain function or one that numba has wrapped."""
    value = getattr(value, "py_func", value) if callable(value) else None
    return value if isinstance(value, FunctionType) and value.__module__ != simd.__name__ else None


def rewired(function: FunctionType, replacements: Mapping[Any, Any]) -> FunctionType:
    """A copy which, like all that it calls, calls other functions in place of some."""

    def lowered(value: Any) -> Any:
        return replacements.get(value, value) if isinstance(value, FunctionType) else value

    copy: FunctionType = compiled(function, lambda each: each, lowered)
    return copy
