"""The functions that a kernel reaches: how they are compiled together, and who is at fault."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType
from typing import Any

from papar_flows.api import simd
from papar_flows.api.errors import ConfigError

_PLACE = re.compile(r'File "(.+?)", line (\d+)')
_NO_CAUSE = re.compile(r"Failed in \w+ mode pipeline|Internal error|$")


def outside(function: FunctionType) -> dict[str, Any]:
    """The globals and the enclosing variables that a function may read."""
    scope = function.__globals__
    found = {name: scope[name] for name in _names(function.__code__) if name in scope}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return found | {name: cell.cell_contents for name, cell in cells}


def reachable(function: FunctionType) -> list[FunctionType]:
    """``function``, and all that it calls."""
    found = [function]
    for caller in found:
        for called in map(_source, outside(caller).values()):
            if called and called not in found:
                found.append(called)
    return found


def compiled(
    function: FunctionType,
    jit: Callable[[FunctionType], Any],
    lowered: Callable[[Any], Any],
    outermost: Callable[[FunctionType], Any] | None = None,
) -> Any:
    """``jit`` of the function and all that it calls. ``lowered`` may replace what they read."""
    functions = reachable(function)
    scopes = {f: dict(f.__globals__) for f in functions}
    made = {
        f: (outermost if outermost and f is function else jit)(
            FunctionType(f.__code__, scopes[f], f.__name__, f.__defaults__, f.__closure__)
        )
        for f in functions
    }
    for caller, scope in scopes.items():
        for name, value in outside(caller).items():
            called, replacement = _source(value), lowered(value)
            scope[name] = made[called] if called and replacement is value else replacement
    return made[function]


@contextmanager
def blaming(function: FunctionType, compiler: str) -> Iterator[None]:
    """Turn a compiler's pages about a kernel into one line about its user's function."""
    try:
        yield
    except Exception as error:
        if not (theirs := _plain(function)):
            raise
        said = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        files = {os.path.realpath(f.__code__.co_filename) for f in theirs}
        places = ((os.path.realpath(file), line) for file, line in _PLACE.findall(said))
        place = next((f"{file}:{line}" for file, line in places if file in files), None)
        lines = [line.strip() for line in said.splitlines() if not _NO_CAUSE.match(line.strip())]
        cause = " ".join(lines[: 1 + lines[0].endswith(":")]) if lines else repr(error)
        if "NRT required" in said:
            cause, place = (
                "it allocates memory, which a GPU thread cannot",
                _suspect(theirs) or place,
            )
        failure = ConfigError(
            f"{place or _where(theirs[0])}: {compiler} cannot compile this: {cause}"
        )
        failure.add_note(said)
        raise failure from None


def needs_runtime(function: FunctionType) -> ConfigError:
    """The error for a kernel whose machine code calls back into Python or numba."""
    suspects = _plain(function) or [function]
    place = _suspect(suspects) or _where(suspects[0])
    return ConfigError(
        f"{place}: this allocates or may raise, or calls something that does; "
        "compiled code gets arrays to fill, and returns a status"
    )


def _suspect(functions: list[FunctionType]) -> str | None:
    """The first line that plainly raises or allocates. numba does not always say."""
    import dis

    for function in functions:
        for step in dis.get_instructions(function):
            if (
                step.opname in ("RAISE_VARARGS", "BUILD_LIST", "BUILD_SET", "BUILD_MAP")
                and step.positions
            ):
                return f"{function.__code__.co_filename}:{step.positions.lineno}"
    return None


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _source(value: Any) -> FunctionType | None:
    """The Python function behind a kernel, a plain function or one that numba has wrapped."""
    value = getattr(value, "py_func", value) if callable(value) else None
    return value if isinstance(value, FunctionType) and value.__module__ != simd.__name__ else None


def _plain(function: FunctionType) -> list[FunctionType]:
    """The functions that came without ``@kernel``, as users' do."""
    read = (value for caller in reachable(function) for value in outside(caller).values())
    return [value for value in read if isinstance(value, FunctionType) and _source(value)]


def _where(function: FunctionType) -> str:
    return f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
