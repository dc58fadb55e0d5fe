"""The CUDA device. Imported only where one is used."""

import warnings
from functools import cache
from inspect import isfunction
from types import ModuleType
from typing import Any

import numpy as np
from numba import config, cuda
from numpy.typing import DTypeLike

from papar_flows.kernels import atomics, callgraph, diagnostics, simd
from papar_flows.kernels.kernel import Array, Kernel

# The simulator has a Python thread for each of the GPU's.
_THREADS, _MAX_BLOCKS = (2, 2) if config.ENABLE_CUDASIM else (256, 1 << 16)
_device_function = cuda.jit(device=True)


class Gpu:
    """See ``papar_flows.api.Device``."""

    def __init__(self, local_rank: int) -> None:
        number = local_rank % len(cuda.gpus)
        cuda.select_device(number)
        self.name = "cuda simulator" if config.ENABLE_CUDASIM else f"cuda:{number}"
        self._compiled: set[Kernel[..., Any]] = set()
        warnings.filterwarnings("ignore", "(?s).*Grid size .* under-utilization")

    def free_memory(self) -> int:
        return int(min(cuda.current_context().get_memory_info().free, 1 << 50))

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Any:
        return cuda.device_array(shape, dtype)

    def put(self, array: Array, buffer: Any = None) -> Any:
        target = self.empty(array.shape, array.dtype) if buffer is None else buffer[: len(array)]
        if array.size:
            target.copy_to_device(np.require(array, requirements=("C", "W")))
        return target

    def get(self, array: Any) -> Array:
        copy = np.empty(array.shape, array.dtype)
        if copy.size:
            array.copy_to_host(copy)
        return copy

    def each(self, body: Kernel[..., Any], first: int, stop: int, *args: Any) -> None:
        if stop <= first:
            return
        blocks = min(-(-(stop - first) // _THREADS), _MAX_BLOCKS)
        launch = grid_kernel(body, len(args))[blocks, _THREADS]
        if body in self._compiled or config.ENABLE_CUDASIM:
            launch(first, stop, *args)
            return
        with diagnostics.compile_errors(body.py_func, "numba for CUDA"):
            launch(first, stop, *args)
        self._compiled.add(body)


@cache
def grid_kernel(body: Kernel[..., Any], arity: int) -> Any:
    """The CUDA kernel in which the threads share the items."""
    names = ", ".join(f"a{i}" for i in range(arity))
    scope: dict[str, Any] = {"body": body, "cuda": cuda, "__name__": __name__}
    exec(
        f"def each(first, stop, {names}):\n i = first + cuda.grid(1)\n"
        f" while i < stop:\n  body(i, {names})\n  i += cuda.gridsize(1)",
        scope,
    )
    return callgraph.compiled(scope["each"], _device_function, _lowered, cuda.jit)


def _fetch_add(counters: Any, at: int, step: int) -> Any:
    return cuda.atomic.add(counters, at, step)


def _compare_and_swap(words: Any, at: int, expected: int, word: int) -> Any:
    return cuda.atomic.cas(words, at, expected, word)


def _never_called(a: Any, b: Any = 0, c: Any = 0, d: Any = 0, e: Any = 0) -> int:
    return 0


@cache
def _without_simd() -> ModuleType:
    """A branch on ``simd.PRESENT`` is never taken here, but numba still types what is in it."""
    module, stand_in = ModuleType("simd"), _device_function(_never_called)
    vars(module).update(
        {n: stand_in for n, value in vars(simd).items() if isfunction(value)}, PRESENT=False
    )
    return module


def _lowered(value: Any) -> Any:
    if value is simd:
        return _without_simd()
    if value is atomics.fetch_add:
        return _device_function(_fetch_add)
    return _device_function(_compare_and_swap) if value is atomics.compare_and_swap else value
