"""A kernel as an ordinary numba function. Imported only when the cache has no object code."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import llvmlite
import numba

from papar_flows.kernels import callgraph, diagnostics, intrinsics

VERSIONS = f"numba {numba.__version__} and llvmlite {llvmlite.__version__}"


def compiled_for(
    function: FunctionType, args: tuple[Any, ...], boundscheck: bool
) -> Callable[..., Any]:
    """The kernel under plain ``njit``, compiled for arguments like ``args``."""
    jitted: Any = dispatcher(function, boundscheck=boundscheck, nogil=True)
    with diagnostics.compile_errors(function, "numba"):
        jitted.compile(tuple(map(numba.typeof, args)))
    return jitted  # type: ignore[no-any-return]


@cache
def dispatcher(function: FunctionType, **options: Any) -> Any:
    """``njit`` of the function, with all that it calls inlined."""
    njit = numba.njit(forceinline=True, error_model="numpy", **options)
    return callgraph.compiled(function, njit, intrinsics.lowered)
