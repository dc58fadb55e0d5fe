"""What an InputData file says, for the formats that are described by one."""

import numpy as np

from papar_flows.base.frozen import frozen


@frozen
class Value:
    """One field of a record. Nested elements are flattened: ``outer.inner``."""

    name: str
    dtype: str
    """A NumPy type without byte order, such as ``i4``, ``f8`` or ``S16``; ``S`` has any length."""
    delimiter: str = ""
    """The text that follows the value."""

    @property
    def type(self) -> str:
        """The type as ``Fields`` has it."""
        return {"S": "string", "f": "float"}.get(np.dtype(self.dtype).kind, "integer")


@frozen
class InputData:
    """A record layout."""

    id: str
    values: tuple[Value, ...]
    start_position: int = 0
    big_endian: bool = False
    header: bool = False
    comments: tuple[str, ...] = ("#",)
    weight: str | None = None
    states_comments: bool = False
    """Whether ``comments`` is the file's own choice, and not the default."""
