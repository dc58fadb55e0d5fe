"""Runs a user's function without locks: count, take the prefix sum, emit."""

from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from papar_flows.api import Array, Device, PaparError, bundle, kernel
from papar_mars import two_pass
from papar_mars.rewriting import source_location
from papar_mars.slots import Slot, Strings, Values


class Buffers:
    """A device's arrays, by name. They only grow, so that chunk after chunk uses the same ones."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._arrays: dict[str, Any] = {}

    def reserve(self, name: str, shape: tuple[int, ...], dtype: Any) -> Any:
        """An array whose content is gone when this name is asked for again."""
        if name not in self._arrays or len(self._arrays[name]) < shape[0]:
            self._arrays[name] = self.device.empty((shape[0] * 9 // 8 + 1, *shape[1:]), dtype)
        return self._arrays[name][: shape[0]]

    def put(self, name: str, values: Values) -> Any:
        """``values`` on the device, until this name is used again; unchanged if there already."""
        if isinstance(values, Strings):
            return Strings(*(self.put(f"{name} {i}", array) for i, array in enumerate(values)))
        if self.device.free_memory() is None or not isinstance(values, np.ndarray):
            return values
        return self.device.put(values, self.reserve(name, values.shape, values.dtype))


class Emitter:
    """A ``map`` or a ``reduce`` on a device. About ``chunk_bytes`` of its pairs exist at a time."""

    def __init__(
        self, function: FunctionType, inputs: Sequence[Slot], outputs: Sequence[Slot],
        grouped: bool, device: Device, chunk_bytes: int,
    ) -> None:  # fmt: skip
        self._function, self._outputs, self._chunk_bytes = function, outputs, chunk_bytes
        self._count, self._emit = two_pass.count_and_emit(function, inputs, outputs, grouped)
        self._device, self._buffers = device, Buffers(device)
        self._counters = 1 + sum(slot.is_bytes for slot in outputs)

    def run(
        self, context: Any, count: int, arguments: Sequence[Values], **more: Array
    ) -> Iterator[list[Values]]:
        """The pairs of ``count`` items, on the host, in chunks. Each chunk overwrites the last."""
        device, buffers = self._device, self._buffers
        arrays = {f"v{k}": values for k, values in enumerate(arguments)} | more
        items = bundle(**{name: buffers.put(f"input {name}", v) for name, v in arrays.items()})
        sizes = buffers.reserve("sizes", (count, self._counters), np.int64)
        device.each(self._count, 0, count, context, items, sizes)
        starts, costs = (
            np.zeros((count + 1, self._counters), np.int64),
            np.zeros(count + 1, np.int64),
        )
        pair_bytes = 8 * sum(len(slot.fields) for slot in self._outputs)
        if _prefix_sum(device.get(sizes), pair_bytes, starts, costs):
            raise self._error("calls append before it has yielded a pair")
        on_device, first = buffers.put("starts", starts), 0
        while True:
            fitting = int(np.searchsorted(costs, costs[first] + self._chunk_bytes, "right")) - 1
            stop = min(max(fitting, first + 1), count)
            out = self._out(starts[stop] - starts[first])
            device.each(self._emit, first, stop, context, items, on_device, first, out)
            faults = device.get(out.faults)
            if faults[two_pass.DIFFERED]:
                raise self._error(
                    "yielded something else when it was called again with the same input"
                )
            if faults[two_pass.WRONG_WIDTH]:
                raise self._error("yielded a vector of another width than it declares")
            if starts[stop, 0] > starts[first, 0]:
                yield [self._fetched(out, k) for k in range(len(self._outputs))]
            if (first := stop) == count:
                break

    def _out(self, sizes: Array) -> Any:
        pairs, *strings = sizes.tolist()
        arrays = {"faults": self._buffers.put("faults", np.zeros(2, np.int64))}
        for k, slot in enumerate(self._outputs):
            if slot.is_bytes:
                arrays[f"s{k}"] = self._buffers.reserve(f"s{k}", (pairs + 1,), np.int64)
                arrays[f"v{k}"] = self._buffers.reserve(f"v{k}", (strings.pop(0),), np.uint8)
            else:
                arrays[f"v{k}"] = self._buffers.reserve(f"v{k}", slot.shape(pairs), slot.dtype)
        return bundle(**arrays)

    def _fetched(self, out: Any, k: int) -> Values:
        values = self._device.get(getattr(out, f"v{k}"))
        if not self._outputs[k].is_bytes:
            return values
        offsets = self._device.get(getattr(out, f"s{k}"))
        offsets[-1] = len(values)
        return Strings.at(offsets, values)

    def _error(self, cause: str) -> PaparError:
        return PaparError(f"{source_location(self._function)}: {self._function.__name__} {cause}")


@kernel
def _prefix_sum(sizes: Array, pair_bytes: int, starts: Array, costs: Array) -> int:
    """Return whether a size is negative."""
    negative = False
    for i in range(len(sizes)):
        negative |= sizes[i, 0] < 0
        cost = costs[i] + (pair_bytes - 1) * sizes[i, 0]
        for j in range(sizes.shape[1]):
            starts[i + 1, j] = starts[i, j] + sizes[i, j]
            cost += sizes[i, j]
        costs[i + 1] = cost
    return negative
