"""The CUDA device. Imported only where one is used."""

import warnings
from contextlib import suppress
from functools import cache
from inspect import isfunction
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numba import config, cuda
from numpy.typing import DTypeLike

from papar_flows.kernels import atomics, callgraph, diagnostics, gpu_cache, simd
from papar_flows.kernels.kernel import Array, Kernel

# The simulator has a Python thread for each of the GPU's.
_SIMULATED_GRID = 2, 2
_WARP, _MOST_WARPS = 32, 8
_BLOCKS_PER_PROCESSOR, _MOST_BLOCKS = 4, 1 << 20
_device_function = cuda.jit(device=True)


class Gpu:
    """See ``papar_flows.api.Device``."""

    def __init__(self, local_rank: int) -> None:
        number = local_rank % len(cuda.gpus)
        cuda.select_device(number)
        self.name = "cuda simulator" if config.ENABLE_CUDASIM else f"cuda:{number}"
        self._compiled: dict[tuple[Any, ...], Any] = {}
        if not config.ENABLE_CUDASIM:
            device = cuda.get_current_device()
            self._processors: int = device.MULTIPROCESSOR_COUNT
            self._architecture: tuple[int, int] = device.compute_capability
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
        if config.ENABLE_CUDASIM:
            grid_kernel(body, len(args))[_SIMULATED_GRID](first, stop, *args)
            return
        grid, key = grid_for(stop - first, self._processors), (body, gpu_cache.kinds(args))
        if key not in self._compiled:
            self._compiled[key] = compiled(body, (first, stop, *args), self._architecture)
        self._compiled[key][grid](first, stop, *args)


def grid_for(items: int, processors: int) -> tuple[int, int]:
    """The numbers of blocks and of their threads. Blocks shrink until each multiprocessor has some."""
    warps = items // (_WARP * _BLOCKS_PER_PROCESSOR * processors)
    threads = _WARP * max(1, min(warps, _MOST_WARPS))
    return min(-(-items // threads), _MOST_BLOCKS), threads


def compiled(body: Kernel[..., Any], args: tuple[Any, ...], architecture: tuple[int, int]) -> Any:
    """The ``grid_kernel`` for a launch with arguments like these: from the cache, or compiled now."""
    arity, variant = len(args) - 2, (gpu_cache.kinds(args), architecture)

    def ready(kernel: Any) -> Any:
        kernel.compile(tuple(map(kernel.typeof_pyval, args)))
        return kernel

    if file := gpu_cache.source_file(_source(arity), body.py_func, variant):
        with suppress(Exception):  # a fault of the kernel's own will show again below
            cached = grid_kernel(body, arity, file)
            try:
                return ready(cached)
            except Exception:
                gpu_cache.forget(cached, file)
    with diagnostics.compile_errors(body.py_func, "numba for CUDA"):
        return ready(grid_kernel(body, arity))


@cache
def grid_kernel(body: Kernel[..., Any], arity: int, file: Path | None = None) -> Any:
    """The CUDA kernel in which the threads share the items. With a ``file``, numba caches it."""
    scope: dict[str, Any] = {"body": body, "cuda": cuda, "__name__": __name__}
    exec(compile(_source(arity), file or "<string>", "exec"), scope)
    jit = cuda.jit(cache=True) if file else cuda.jit
    return callgraph.compiled(scope["each"], _device_function, _lowered, jit)


def _source(arity: int) -> str:
    names = ", ".join(f"a{i}" for i in range(arity))
    return (
        f"def each(first, stop, {names}):\n i = first + cuda.grid(1)\n"
        f" while i < stop:\n  body(i, {names})\n  i += cuda.gridsize(1)\n"
    )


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
