"""A device's arrays that are used again and again, and the way to and from them."""

from typing import Any

import numpy as np

from papar_flows.api import Device
from papar_mars.slots import Strings, Values


class Buffers:
    """A device's arrays, by name. They only grow, so that chunk after chunk uses the same ones."""

    def __init__(self, device: Device) -> None:
        self.device, self.is_gpu = device, device.free_memory() is not None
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
        if not self.is_gpu or not isinstance(values, np.ndarray):
            return values
        return self.device.put(values, self.reserve(name, values.shape, values.dtype))

    def get(self, values: Any) -> Values:
        """The device's ``values`` on the host."""
        if isinstance(values, Strings):
            return Strings(*map(self.device.get, values))
        return self.device.get(values)
