"""``@kernel``: loops that numba compiles once, and that later processes load without numba.

Importing numba and opening its cache costs a rank over half a second, as much as sorting ten
million records. So a kernel's machine code is kept as an object file, which llvmlite links into
the process in a few milliseconds.
"""

import ctypes
import fcntl
import os
from collections import namedtuple
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, update_wrapper
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numpy as np
import xxhash

from papar_flows.api import callgraph

P = ParamSpec("P")
R = TypeVar("R")

ENTRY = "papar_kernel"
_DIGEST_BYTES = 16


Signature = tuple[Any, ...]
"""For each argument ``int``, ``float``, an array's element type and row shape, or a named tuple's
name, fields and signature."""


class Kernel(Generic[P, R]):
    """A function over arrays, numbers and named tuples of them that returns an integer or nothing.

    It may call other kernels, plain functions and those of ``simd``. It may neither allocate nor
    raise: the caller passes the arrays to fill, and learns of trouble from the result. It runs
    without the GIL, and is compiled for each shape of an array's rows. With ``NUMBA_BOUNDSCHECK=1``
    it runs under numba instead, with its indexes checked.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self.py_func = cast(FunctionType, function)  # under the name that numba has for it
        self._compiled: dict[Signature, Callable[..., int]] = {}
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if kwargs:
            raise TypeError("a kernel takes its arguments by position")
        if os.environ.get("NUMBA_BOUNDSCHECK") == "1":
            from papar_flows.api import compiler

            return cast(R, compiler.run_checked(self.py_func, args))
        flat: list[Any] = []
        signature = _flatten(args, flat)
        if signature not in self._compiled:
            self._compiled[signature] = self._load(signature, [*map(type, flat)])
        return cast(R, self._compiled[signature](*flat))

    def bind(self, **names: object) -> "Kernel[P, R]":
        """A copy in which these globals have other values, as in its module's kernels that it calls."""
        function = self.py_func
        scope = {**function.__globals__, **names}
        for name in set(function.__code__.co_names) - set(names):
            called = scope.get(name)
            if isinstance(called, Kernel) and called.py_func.__module__ == function.__module__:
                scope[name] = called.bind(**names)
        return Kernel(FunctionType(function.__code__, scope, function.__name__))

    def _load(self, signature: Signature, types: list[type]) -> Callable[..., int]:
        functions = callgraph.reachable(self.py_func)
        recipe = repr((signature, _toolchain(), [[*_ingredients(f)] for f in functions]))
        digest = xxhash.xxh3_128_hexdigest(recipe.encode())
        path = _cache_folder() / f"{self.py_func.__name__}-{digest}.o"
        code = _read_whole(path)
        if code is None:
            with _turn(path.with_suffix(".lock")):
                if (code := _read_whole(path)) is None:
                    from papar_flows.api import compiler

                    code = compiler.object_code(self.py_func, signature, ENTRY)
                    _store(path, code)
        return _link(code, types, path.stem)


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Compile ``function`` on first use, and keep the code for later processes."""
    return Kernel(function)


def bundle(**values: Any) -> Any:
    """A named tuple, which hands a kernel all of ``values`` in one argument."""
    return _bundle_type(tuple(values))(*values.values())


@cache
def _bundle_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Bundle", names)


def _flatten(args: tuple[Any, ...], flat: list[Any]) -> Signature:
    signature: list[Any] = []
    for value in args:
        if isinstance(value, np.ndarray):
            if not (value.flags.c_contiguous and value.dtype.isnative):
                raise TypeError("a kernel's arrays are contiguous and in native byte order")
            signature.append((value.dtype.char, value.shape[1:]))
            flat += (value.ctypes.data, len(value))
        elif isinstance(value, float):
            signature.append("float")
            flat.append(float(value))
        elif isinstance(value, tuple):
            named: Any = type(value)
            signature.append((named.__name__, named._fields, _flatten(value, flat)))
        else:
            signature.append("int")
            flat.append(int(value))
    return tuple(signature)


def _ingredients(function: FunctionType) -> Iterator[object]:
    """The function's code, and the values from outside that numba freezes into it."""
    names = set(_code(function.__code__))
    yield from map(_frozen, (*_code(function.__code__), *(function.__defaults__ or ())))
    for name, value in callgraph.outside(function).items():
        yield name, _frozen(value)
        if isinstance(value, ModuleType):
            used = (item for item in vars(value).items() if item[0] in names)
            yield [(key, _frozen(item)) for key, item in used]


def _code(code: CodeType) -> Iterator[object]:
    yield from (code.co_code, code.co_argcount, *code.co_names)
    for constant in code.co_consts:
        yield from _code(constant) if isinstance(constant, CodeType) else [repr(constant)]


def _frozen(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return [*map(_frozen, value)]
    if isinstance(value, int | float | str | bytes | np.generic):
        return value
    return getattr(value, "__name__", None), getattr(value, "_fields", None)


@cache
def _toolchain() -> tuple[str, ...]:
    """All that the machine code depends on, its source aside: hosts may share a home folder."""
    import llvmlite
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return (
        llvmlite.__version__,
        binding.get_host_cpu_name(),
        binding.get_host_cpu_features().flatten(),
        xxhash.xxh3_128_hexdigest(Path(__file__).with_name("compiler.py").read_bytes()),
    )


def _cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("PAPAR_CACHE_DIR") or Path(home, "papar-flows"), "kernels")


def _read_whole(path: Path) -> bytes | None:
    with suppress(OSError):
        stored = path.read_bytes()
        if xxhash.xxh3_128_digest(stored[_DIGEST_BYTES:]) == stored[:_DIGEST_BYTES]:
            return stored[_DIGEST_BYTES:]
    return None


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    """Let one rank compile while the others wait for its code, if the cache can be written."""
    with ExitStack() as stack:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            fcntl.flock(stack.enter_context(path.open("a")), fcntl.LOCK_EX)
            stack.callback(path.unlink, missing_ok=True)
        yield


def _store(path: Path, code: bytes) -> None:
    # A cache that cannot be written costs time, and nothing else.
    with suppress(OSError):
        draft = path.with_suffix(f".{os.urandom(6).hex()}")
        draft.write_bytes(xxhash.xxh3_128_digest(code) + code)
        draft.replace(path)


@cache
def _linker() -> tuple[Any, list[Any]]:
    """The process's linker, and the libraries that it must keep loaded."""
    from llvmlite import binding

    return binding.create_lljit_compiler(), []


def _link(code: bytes, types: list[type], name: str) -> Callable[..., int]:
    from llvmlite import binding

    linker, libraries = _linker()
    builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
    libraries.append(builder.export_symbol(ENTRY).link(linker, f"{name}-{len(libraries)}"))
    c_types = (ctypes.c_double if kind is float else ctypes.c_int64 for kind in types)
    return ctypes.CFUNCTYPE(ctypes.c_int64, *c_types)(libraries[-1][ENTRY])
