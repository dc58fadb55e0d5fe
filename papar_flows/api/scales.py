"""How an operator learns the sizes of the files that it is about to make. This promises nothing."""

from typing import Protocol

from papar_flows.api.columns import Array
from papar_flows.api.dataset import Dataset
from papar_flows.api.engine import Engine
from papar_flows.api.records import Records


class Scales(Protocol):
    """Sizes are in bytes, and before any compression that is not the format's own."""

    def tare(self, data: Dataset) -> int:
        """Collective, first. The size of an empty partition beside others of the flat ``data``."""

    @property
    def is_exact(self) -> bool:
        """Whether a partition's size is the tare and its records' ``sizes``."""

    def sizes(self, records: Records) -> Array:
        """Each record's. If they are not exact, they are at least roughly in proportion."""

    def weigh(self, data: Dataset) -> Array:
        """Collective, drains. The sizes of all ranks' partitions, by writing them and keeping nothing."""


def scales_of(engine: Engine) -> Scales | None:
    """None unless the job's records are the output."""
    return getattr(engine.job, "scales", None)
