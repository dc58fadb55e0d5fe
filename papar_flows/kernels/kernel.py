"""``@kernel``: loops that numba compiles once, and that later processes load without numba.

Importing numba and opening its cache costs a rank over half a second, as much as sorting ten
million records. So a kernel's machine code is kept as an object file, which llvmlite links into
the process in a few milliseconds.
"""

import ctypes
import operator
import os
from collections import namedtuple
from collections.abc import Callable
from functools import cache, update_wrapper
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from papar_flows.base.errors import ConfigError
from papar_flows.base.log import warn_once
from papar_flows.kernels import cache as code_cache
from papar_flows.kernels import linker

P = ParamSpec("P")
R = TypeVar("R")

Array: TypeAlias = NDArray[Any]
Signature = tuple[Any, ...]
"""For each argument ``int``, ``float``, an array's element type and row shape, or a named
tuple's name, fields and signature."""


class Kernel(Generic[P, R]):
    """A function over arrays, numbers and named tuples of them that returns a number or nothing.

    It may call other kernels, plain functions and those of ``simd``. It may neither allocate nor
    raise: the caller passes the arrays to fill, and learns of trouble from the result. It runs
    without the GIL, and is compiled for each shape of an array's rows. With ``NUMBA_BOUNDSCHECK=1``
    it runs under numba instead, with its indexes checked.

    An integer arrives as an int64, so write ``np.uint64(value)`` in the kernel for one of 2**63 or more.
    A result that is a whole number comes back as an ``int``, unless it is annotated ``float``.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self.py_func = cast(FunctionType, function)  # under the name that numba has for it
        self._linked: dict[Signature, Callable[..., Any]] = {}
        self._jitted: dict[Signature, Callable[..., Any]] = {}
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if kwargs:
            raise TypeError("a kernel takes its arguments by position")
        result = self._run(args)
        # numba makes a float of a variable that is signed in one branch and unsigned in another.
        if isinstance(result, float) and result.is_integer() and not self._returns_float():
            result = int(result)
        return cast(R, result)

    def bind(self, **names: object) -> "Kernel[P, R]":
        """A copy in which these globals have other values, as in its module's kernels that it calls."""
        function = self.py_func
        scope = {**function.__globals__, **names}
        for name in set(function.__code__.co_names) - set(names):
            called = scope.get(name)
            if isinstance(called, Kernel) and called.py_func.__module__ == function.__module__:
                scope[name] = called.bind(**names)
        copy = FunctionType(
            function.__code__, scope, function.__name__, function.__defaults__, function.__closure__
        )
        copy.__annotations__ = function.__annotations__
        return Kernel(copy)

    def _run(self, args: tuple[Any, ...]) -> Any:
        if os.environ.get("NUMBA_BOUNDSCHECK") == "1":
            from papar_flows.kernels import jit

            return jit.compiled_for(self.py_func, args, boundscheck=True)(*args)
        flat: list[Any] = []
        signature = _flatten(args, flat)
        if signature not in self._linked and signature not in self._jitted:
            self._load(signature, args, flat)
        linked = self._linked.get(signature)
        return linked(*flat) if linked else self._jitted[signature](*args)

    def _returns_float(self) -> bool:
        return self.py_func.__annotations__.get("return") in (float, "float")

    def _load(self, signature: Signature, args: tuple[Any, ...], flat: list[Any]) -> None:
        try:
            parameters = [ctypes.c_double if type(v) is float else ctypes.c_int64 for v in flat]
            code = code_cache.object_code(self.py_func, signature)
            self._linked[signature] = linker.link(code, parameters, self.py_func.__name__)
        except ConfigError:
            raise
        except Exception as error:  # object code leans on the internals of numba and llvmlite
            from papar_flows.kernels import jit

            self._jitted[signature] = jit.compiled_for(self.py_func, args, boundscheck=False)
            warn_once(
                f"kernels cannot be cached with {jit.VERSIONS} ({type(error).__name__}), "
                "so each rank compiles them anew, which takes seconds"
            )


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Compile ``function`` on first use, and keep the code for later processes."""
    return Kernel(function)


def bundle(**values: Any) -> Any:
    """A named tuple, which hands a kernel all of ``values`` in one argument."""
    return _bundle_type(tuple(values))(*values.values())


@cache
def _bundle_type(names: tuple[str, ...]) -> Any:
    kind = cast(Any, namedtuple("Bundle", names))
    kind.__qualname__ = " ".join(("Bundle", *names))
    return kind


def __getattr__(name: str) -> Any:
    """Lets pickle find a bundle's type in another process, as numba's cache for CUDA needs."""
    if name.split(" ")[0] != "Bundle":
        raise AttributeError(name)
    return _bundle_type(tuple(name.split(" ")[1:]))


def _flatten(args: tuple[Any, ...], flat: list[Any]) -> Signature:
    signature: list[Any] = []
    for value in args:
        if isinstance(value, np.ndarray):
            if not (value.flags.c_contiguous and value.dtype.isnative):
                raise TypeError("a kernel's arrays are contiguous and in native byte order")
            if value.dtype.kind in "MmOSUV":
                raise TypeError(f"a kernel's arrays hold numbers, not {value.dtype}")
            signature.append((value.dtype.char, value.shape[1:]))
            flat += (value.ctypes.data, len(value))
        elif isinstance(value, (float, np.floating)):
            signature.append("float")
            flat.append(float(value))
        elif isinstance(value, tuple):
            named: Any = type(value)
            if not hasattr(named, "_fields"):
                raise TypeError("a kernel's tuples are named, as those of bundle() are")
            signature.append((named.__name__, named._fields, _flatten(value, flat)))
        else:
            signature.append("int")
            flat.append(_integer(value))
    return tuple(signature)


def _integer(value: Any) -> int:
    try:
        number = int(value) if isinstance(value, np.bool_) else operator.index(value)
    except TypeError:
        kind = type(value).__name__
        raise TypeError(f"a kernel takes arrays, integers and floats, not a {kind}") from None
    if not -(1 << 63) <= number < 1 << 64:
        raise OverflowError(f"{number} does not fit a kernel's 64 bits")
    return number
