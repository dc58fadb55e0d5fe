"""For a policy that chooses partitions in an order of its own."""

from collections.abc import Iterable, Sequence
from itertools import islice

from papar_flows.api import Dataset, Engine, Placed, Records


def restore_placement(
    engine: Engine,
    inputs: Sequence[Dataset],
    sizes: Sequence[int],
    choices: Iterable[Records],
    column: str,
) -> list[Placed]:
    """Collective. Each batch of the inputs with its entries' partitions, in the input's order.

    ``sizes`` counts the entries in each of this rank's batches. ``choices`` has a row for each entry,
    on any rank: its ``POSITION``, and its partition in ``column``.
    """
    restored = engine.restore_order(choices, Dataset([Records({}, size) for size in sizes]))

    def placed(data: Dataset) -> Placed:
        pairs = zip(data.drain(), islice(restored, len(data.batches)), strict=True)
        return ((batch, chosen.columns[column]) for batch, chosen in pairs)

    return [placed(data) for data in inputs]
