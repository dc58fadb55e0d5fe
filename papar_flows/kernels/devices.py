"""Where a kernel runs, once for each item: in a loop on the CPU, or in a thread of a GPU."""

import ctypes
import os
from functools import cache
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from papar_flows.base.errors import ConfigError
from papar_flows.base.host import DEVICES as DEVICES
from papar_flows.base.log import warn_once
from papar_flows.kernels.kernel import Array, Kernel


class Device(Protocol):
    """Its arrays can be sliced, reshaped and viewed as another type; only kernels look into them."""

    name: str
    """``cpu``, ``cuda:N`` or ``cuda simulator``."""

    def free_memory(self) -> int | None:
        """The bytes that are left, or None if the device works in the host's memory."""

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Any:
        """A new array on the device."""

    def put(self, array: Array, buffer: Any = None) -> Any:
        """``array`` on the device: itself, or a copy, which is made in ``buffer`` if one is given."""

    def get(self, array: Any) -> Array:
        """An array of the device's on the host: itself, or a copy."""

    def each(self, body: Kernel[..., Any], first: int, stop: int, *args: Any) -> None:
        """``body(i, *args)`` for each ``i`` from ``first`` up to ``stop``, in any order or at once."""


class Cpu:
    """The rank's own core."""

    name = "cpu"

    def free_memory(self) -> None:
        return None

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def put(self, array: Array, buffer: Any = None) -> Array:
        return array

    def get(self, array: Array) -> Array:
        return array

    def each(self, body: Kernel[..., Any], first: int, stop: int, *args: Any) -> None:
        _loop(body, len(args))(first, stop, *args)


def open_device(wanted: str, local_rank: int = 0, wins_on_gpu: bool = True) -> Device:
    """One of ``DEVICES``. A host's ranks take its GPUs in turn.

    Only ``auto`` does without one: if none starts, or if the work is not known to win there.
    """
    host, simulated = os.uname().nodename, os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
    if wanted == "cpu" or (wanted == "auto" and (not wins_on_gpu or simulated or _why_no_cuda())):
        return Cpu()
    if not simulated and (reason := _why_no_cuda()):
        raise ConfigError(f"--device {wanted}: {host} {reason}; use --device cpu")
    try:
        from papar_flows.kernels.gpu import Gpu

        return Gpu(local_rank)
    except Exception as error:  # the driver, the toolkit and numba each have their own
        cause = " ".join(str(error).split()[:30]) or type(error).__name__
    if wanted != "auto":
        raise ConfigError(f"--device {wanted}: the GPU of {host} cannot start ({cause})")
    warn_once(f"the GPU of {host} cannot start ({cause}), so the CPU does the work")
    return Cpu()


def _why_no_cuda() -> str | None:
    """Why CUDA cannot be used. Asking numba would cost every run a second."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "has no GPU, or no NVIDIA driver"
    if find_spec("numba_cuda") is None:
        return "lacks numba-cuda, which the extra cuda installs"
    count = ctypes.c_int(0)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
        return "has no GPU that this process may use"
    return None


@cache
def _loop(body: Kernel[..., Any], arity: int) -> Kernel[..., None]:
    names = ", ".join(f"a{i}" for i in range(arity))
    scope: dict[str, Any] = {"body": body, "__name__": __name__}
    exec(f"def each(first, stop, {names}):\n for i in range(first, stop): body(i, {names})", scope)
    return Kernel(scope["each"])
