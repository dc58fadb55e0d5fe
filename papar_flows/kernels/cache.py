"""Keeps object code on disk, under a digest of all that it was compiled from."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import xxhash

from papar_flows.base import host
from papar_flows.kernels import callgraph, linker
from papar_flows.kernels.linker import ObjectCode
from papar_flows.storage import locks

_DIGEST_BYTES = 16
_COMPILER = ("callgraph.py", "intrinsics.py", "jit.py", "objectcode.py")
# Loading the compiler takes longer than most kernels, so a rank that has it is left to do the next.
_GIVE_WAY_SECONDS = 0.05

_another_compiles = threading.Event()


def object_code(function: FunctionType, signature: tuple[Any, ...]) -> ObjectCode:
    """The code from the cache; or compiled now, by one process while the others wait."""
    path = place(function, (signature, linker.target()), _COMPILER).with_suffix(".o")
    if code := _read(path):
        return code
    if _another_compiles.is_set():
        time.sleep(_GIVE_WAY_SECONDS)
    with locks.in_turn(path.with_suffix(".lock")):
        if code := _read(path):
            if "numba" not in sys.modules:
                _another_compiles.set()
        else:
            from papar_flows.kernels import objectcode

            _another_compiles.clear()
            _write(path, code := objectcode.compile_kernel(function, signature))
    return code


def place(function: FunctionType, variant: object, compiler: tuple[str, ...]) -> Path:
    """A path, without a suffix, for what the ``compiler``'s modules make of the function."""
    sources = [[*_ingredients(reached)] for reached in callgraph.reachable(function)]
    recipe = repr((variant, _digest_of(compiler), sources))
    return (
        host.cache_folder()
        / "kernels"
        / f"{function.__name__}-{xxhash.xxh3_128_hexdigest(recipe.encode())}"
    )


def _ingredients(function: FunctionType) -> Iterator[object]:
    """The function's code, and the values from outside that numba freezes into it."""
    yield from map(_frozen, (*_code(function.__code__), *(function.__defaults__ or ())))
    yield from ((name, _frozen(value)) for name, value in callgraph.values_read(function))


def _code(code: CodeType) -> Iterator[object]:
    yield from (code.co_code, code.co_argcount, *code.co_names)
    for constant in code.co_consts:
        yield from _code(constant) if isinstance(constant, CodeType) else [repr(constant)]


def _frozen(value: object) -> object:
    """What tells a constant from any other, and is the same in every process."""
    if isinstance(value, np.ndarray):
        return repr(value.dtype), value.shape, value.tobytes()
    if isinstance(value, tuple):
        return getattr(value, "_fields", None), [*map(_frozen, value)]
    if isinstance(value, Enum):
        return value.name, _frozen(value.value)
    if isinstance(value, type) and issubclass(value, Enum):
        return [(name, _frozen(member)) for name, member in value.__members__.items()]
    if isinstance(value, int | float | complex | str | bytes | slice | np.generic | np.dtype):
        return value
    if type(value).__module__.startswith("numba.core.types"):
        return str(value)
    return getattr(value, "__name__", None), getattr(value, "_fields", None)


@cache
def _digest_of(modules: tuple[str, ...]) -> str:
    sources = (Path(__file__).with_name(name).read_bytes() for name in modules)
    return xxhash.xxh3_128_hexdigest(b"".join(sources))


def _read(path: Path) -> ObjectCode | None:
    with suppress(OSError):
        stored = path.read_bytes()
        digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if xxhash.xxh3_128_digest(content) == digest:
            return ObjectCode(chr(content[0]), content[1:])
    return None


def _write(path: Path, code: ObjectCode) -> None:
    content = code.result.encode() + code.image
    # A cache that cannot be written costs time, and nothing else.
    with suppress(OSError):
        draft = path.with_suffix(f".{os.urandom(6).hex()}")
        draft.write_bytes(xxhash.xxh3_128_digest(content) + content)
        draft.replace(path)
