"""Copies records' bytes out of the input, which happens once, at the end of a workflow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from papar_flows.api import columns
from papar_flows.api.columns import Array
from papar_flows.kernels.kernel import kernel
from papar_flows.kernels.simd import copy_bytes, prefetch

# Small enough to stay in the core's own cache from the gather, through the checksum, to the write.
_CHUNK_BYTES = 1 << 19
_SHORT = 32
_AHEAD = 32


@dataclass(frozen=True, eq=False)
class Payload:
    """Byte strings that lie scattered in ``data``. ``starts`` and ``sizes`` are int64."""

    data: Array
    starts: Array
    sizes: Array

    @classmethod
    def of_text(cls, column: Any) -> "Payload":
        """The strings of a column."""
        offsets, data = columns.text_buffers(column)
        return cls(data, offsets[:-1], np.diff(offsets))

    def chunks(self, most: int = _CHUNK_BYTES) -> Iterator[Array]:
        """The strings joined, in pieces of ``most`` bytes or less. Each is overwritten by the next."""
        buffer = np.empty(most, np.uint8)
        filled = np.zeros(1, np.int64)
        done = 0
        while done < len(self.starts):
            start, size = int(self.starts[done]), int(self.sizes[done])
            if size > most:
                for at in range(start, start + size, most):
                    yield self.data[at : min(at + most, start + size)]
                done += 1
            else:
                done += _gather(self.data, self.starts[done:], self.sizes[done:], buffer, filled)
                yield buffer[: filled[0]]

    def gathered(self) -> "Payload":
        """A copy in which the strings lie one after another, with 64 bytes to spare behind them."""
        offsets, joined = self._joined()
        return Payload(joined, offsets[:-1], self.sizes)

    def text(self) -> Any:
        """The strings as a column."""
        return columns.text_column(*self._joined())

    def _joined(self) -> tuple[Array, Array]:
        offsets = columns.offsets_of(self.sizes)
        joined = np.empty(offsets[-1] + 64, np.uint8)
        _gather(self.data, self.starts, self.sizes, joined, np.zeros(1, np.int64))
        return offsets, joined


@kernel
def _gather(data: Array, starts: Array, sizes: Array, buffer: Array, filled: Array) -> int:
    """Copy as many strings as fit; return how many, and leave their size in ``filled``."""
    count, used, done = len(starts), 0, 0
    while done < count and used + sizes[done] <= len(buffer):
        if done + _AHEAD < count:
            coming = starts[done + _AHEAD]
            last = coming + min(sizes[done + _AHEAD], 512) - 1
            prefetch(data, last)
            prefetch(data, coming)
            while coming + 64 < last:
                coming += 64
                prefetch(data, coming)
        start, size = starts[done], sizes[done]
        if size <= _SHORT and used + _SHORT <= len(buffer) and start + _SHORT <= len(data):
            copy_bytes(buffer, used, data, start, _SHORT)
        else:
            copy_bytes(buffer, used, data, start, size)
        used += size
        done += 1
    filled[0] = used
    return done
