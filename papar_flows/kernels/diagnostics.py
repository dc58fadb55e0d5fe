"""Turns a compiler's pages about a kernel into one line about its user's function."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType

from papar_flows.base.errors import ConfigError
from papar_flows.kernels import callgraph

_PLACE = re.compile(r'File "(.+?)", line (\d+)')
_NO_CAUSE = re.compile(r"Failed in \w+ mode pipeline|Internal error|$")


@contextmanager
def compile_errors(
    function: FunctionType, compiler: str, caught: type[Exception] = Exception
) -> Iterator[None]:
    """Raise ``ConfigError`` in place of the compiler's exception, which is kept as a note."""
    try:
        yield
    except caught as error:
        suspects = _suspects(function)
        report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        files = {os.path.realpath(f.__code__.co_filename) for f in suspects}
        places = ((os.path.realpath(file), line) for file, line in _PLACE.findall(report))
        place = next((f"{file}:{line}" for file, line in places if file in files), None)
        lines = [line.strip() for line in report.splitlines() if not _NO_CAUSE.match(line.strip())]
        cause = " ".join(lines[: 1 + lines[0].endswith(":")]) if lines else repr(error)
        if "NRT required" in report:
            cause, place = (
                "it allocates memory, which a GPU thread cannot",
                _raising_or_allocating_line(suspects) or place,
            )
        elif "<built-in function empty>" in report:
            cause = "it allocates an array; compiled code gets its arrays as arguments"
        failure = ConfigError(
            f"{place or _where(suspects[0])}: {compiler} cannot compile this: {cause}"
        )
        failure.add_note(report)
        raise failure from None


def bad_result(function: FunctionType, kind: str) -> ConfigError:
    """The error for a kernel that returns what a C function cannot."""
    return ConfigError(f"{_where(function)}: this returns {kind}, not one number or nothing")


def needs_runtime(function: FunctionType) -> ConfigError:
    """The error for a kernel whose machine code calls back into Python or numba."""
    suspects = _suspects(function)
    place = _raising_or_allocating_line(suspects) or _where(suspects[0])
    return ConfigError(
        f"{place}: this allocates or may raise, or calls something that does; "
        "compiled code gets arrays to fill, and returns a status"
    )


def _raising_or_allocating_line(functions: list[FunctionType]) -> str | None:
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


def _suspects(function: FunctionType) -> list[FunctionType]:
    """Those that came without ``@kernel``, as the functions of users' programs do; or else all."""
    reached = callgraph.reachable(function)
    values = (value for caller in reached for _, value in callgraph.values_read(caller))
    plain = [v for v in values if isinstance(v, FunctionType) and callgraph.source_of(v)]
    return plain or reached


def _where(function: FunctionType) -> str:
    return f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
