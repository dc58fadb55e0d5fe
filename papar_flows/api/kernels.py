"""``@kernel``: loops that numba compiles once, and that later processes load without numba.

Importing numba and opening its cache costs a rank over half a second, as much as sorting ten
million records. So a kernel's machine code is kept as an object file, which llvmlite links into
the process in a few milliseconds.
"""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numpy as np
import xxhash

P = ParamSpec("P")
R = TypeVar("R", bound=int | None)

ENTRY = "papar_kernel"
_DIGEST_BYTES = 16


class Kernel(Generic[P, R]):
    """A function over flat arrays, integers and floats that returns an integer or nothing.

    It may call other kernels and the functions of ``simd``. It may neither allocate nor raise:
    the caller passes the arrays to fill, and learns of trouble from the result. It runs without
    the GIL. With ``NUMBA_BOUNDSCHECK=1`` it runs under numba instead, with its indexes checked.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self.function = cast(FunctionType, function)
        self._compiled: dict[tuple[str, ...], Callable[..., int]] = {}
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if kwargs:
            raise TypeError("a kernel takes its arguments by position")
        if os.environ.get("NUMBA_BOUNDSCHECK") == "1":
            from papar_flows.api import compiler

            return cast(R, compiler.checked(self.function, self.calls)(*args))
        signature, flat = _flatten(args)
        if signature not in self._compiled:
            self._compiled[signature] = self._load(signature)
        return cast(R, self._compiled[signature](*flat))

    @staticmethod
    def calls(function: FunctionType) -> dict[str, FunctionType]:
        """The kernels that ``function`` calls, by the names it has for them."""
        named = ((name, function.__globals__.get(name)) for name in function.__code__.co_names)
        return {name: value.function for name, value in named if isinstance(value, Kernel)}

    def _load(self, signature: tuple[str, ...]) -> Callable[..., int]:
        recipe = repr((signature, _toolchain(), *self._ingredients(self.function)))
        path = (
            _cache_folder()
            / f"{self.function.__name__}-{xxhash.xxh3_128_hexdigest(recipe.encode())}.o"
        )
        code = _read_whole(path)
        if code is None:
            from papar_flows.api import compiler

            code = compiler.object_code(self.function, self.calls, signature, ENTRY)
            _store(path, code)
        return _link(code, signature, path.stem)

    def _ingredients(self, function: FunctionType) -> Iterator[object]:
        yield function.__qualname__, _source_digest(function.__code__.co_filename)
        for name in function.__code__.co_names:
            # numba freezes the globals that a function reads into its code.
            value = function.__globals__.get(name)
            if isinstance(value, int | float | tuple | np.generic):
                yield name, value
            elif isinstance(value, np.ndarray):
                yield name, value.tobytes()
        for called in self.calls(function).values():
            yield from self._ingredients(called)


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Compile ``function`` on first use, and keep the code for later processes."""
    return Kernel(function)


def _flatten(args: tuple[Any, ...]) -> tuple[tuple[str, ...], list[int | float]]:
    signature: list[str] = []
    flat: list[int | float] = []
    for value in args:
        if isinstance(value, np.ndarray):
            if value.ndim != 1 or not value.flags.c_contiguous or not value.dtype.isnative:
                raise TypeError("a kernel's arrays are flat, contiguous and in native byte order")
            signature.append(value.dtype.char)
            flat += (value.ctypes.data, len(value))
        elif isinstance(value, float):
            signature.append("float")
            flat.append(value)
        else:
            signature.append("int")
            flat.append(int(value))
    return tuple(signature), flat


@cache
def _source_digest(file: str) -> str:
    return xxhash.xxh3_128_hexdigest(Path(file).read_bytes())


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
        _source_digest(str(Path(__file__).with_name("compiler.py"))),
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


def _store(path: Path, code: bytes) -> None:
    # A cache that cannot be written costs time, and nothing else.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft = path.with_suffix(f".{os.urandom(6).hex()}")
        draft.write_bytes(xxhash.xxh3_128_digest(code) + code)
        draft.replace(path)


@cache
def _linker() -> tuple[Any, list[Any]]:
    """The process's linker, and the libraries that it must keep loaded."""
    from llvmlite import binding

    return binding.create_lljit_compiler(), []


def _link(code: bytes, signature: tuple[str, ...], name: str) -> Callable[..., int]:
    from llvmlite import binding

    linker, libraries = _linker()
    builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
    libraries.append(builder.export_symbol(ENTRY).link(linker, f"{name}-{len(libraries)}"))
    scalars: dict[str, list[Any]] = {"int": [ctypes.c_int64], "float": [ctypes.c_double]}
    array: list[Any] = [ctypes.c_void_p, ctypes.c_int64]
    c_types: list[Any] = [c_type for kind in signature for c_type in scalars.get(kind, array)]
    return ctypes.CFUNCTYPE(ctypes.c_int64, *c_types)(libraries[-1][ENTRY])
