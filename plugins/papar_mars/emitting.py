"""Runs a user's function without locks: count, take the prefix sum, emit."""

from collections.abc import Iterator, Sequence
from itertools import compress
from types import FunctionType
from typing import Any

import numpy as np

from papar_flows.api import Array, Device, PaparError, bundle, kernel
from papar_mars import two_pass
from papar_mars.buffers import Buffers
from papar_mars.prefix_sums import prefix_sums
from papar_mars.rewriting import source_location
from papar_mars.slots import Slot, Strings, Values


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
    ) -> Iterator[list[Any]]:
        """The pairs of ``count`` items, on the device, in chunks. Each chunk overwrites the last."""
        device, buffers = self._device, self._buffers
        arrays = {f"v{k}": values for k, values in enumerate(arguments)} | more
        items = bundle(**{name: buffers.put(f"input {name}", v) for name, v in arrays.items()})
        sizes = buffers.reserve("sizes", (count, self._counters), np.int64)
        faults = buffers.put("faults", np.zeros(len(two_pass.FAULTS), np.int64))
        device.each(self._count, 0, count, context, items, sizes, faults)
        self._require_none(faults)
        starts, first = prefix_sums(buffers, "starts", sizes), 0
        found = buffers.reserve("chunk", (1 + self._counters,), np.int64)
        pair_bytes = 8 * sum(len(slot.fields) for slot in self._outputs)
        while True:
            device.each(_cut, first, first + 1, starts, pair_bytes, self._chunk_bytes, found)
            stop, pairs, *strings = device.get(found).tolist()
            out = self._out(pairs, strings)
            device.each(
                self._emit, first, stop, context, items, starts, first, bundle(**out, faults=faults)
            )
            self._require_none(faults)
            if pairs:
                yield [
                    Strings.at(out[f"s{k}"], out[f"v{k}"]) if slot.is_bytes else out[f"v{k}"]
                    for k, slot in enumerate(self._outputs)
                ]
            if (first := stop) == count:
                break

    def _out(self, pairs: int, strings: list[int]) -> dict[str, Any]:
        arrays = {}
        for k, slot in enumerate(self._outputs):
            if slot.is_bytes:
                arrays[f"s{k}"] = self._buffers.reserve(f"s{k}", (pairs + 1,), np.int64)
                arrays[f"v{k}"] = self._buffers.reserve(f"v{k}", (strings.pop(0),), np.uint8)
            else:
                arrays[f"v{k}"] = self._buffers.reserve(f"v{k}", slot.shape(pairs), slot.dtype)
        return arrays

    def _require_none(self, faults: Any) -> None:
        for cause in compress(two_pass.FAULTS, self._device.get(faults)):
            function = self._function
            raise PaparError(f"{source_location(function)}: {function.__name__} {cause}")


@kernel
def _cut(first: int, starts: Array, pair_bytes: int, most: int, found: Array) -> None:
    """Where the chunk from ``first`` ends that has ``most`` bytes or one item; and then its sizes."""
    low, high = min(first + 1, len(starts) - 1), len(starts) - 1
    while low < high:
        middle = (low + high + 1) // 2
        size = (starts[middle, 0] - starts[first, 0]) * pair_bytes
        for j in range(1, starts.shape[1]):
            size += starts[middle, j] - starts[first, j]
        low, high = (middle, high) if size <= most else (low, middle - 1)
    found[0] = low
    for j in range(starts.shape[1]):
        found[1 + j] = starts[low, j] - starts[first, j]
