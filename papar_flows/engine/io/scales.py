"""Weighs partitions with the writer that will write them."""

import numpy as np

from papar_flows.api import SIZE, SIZE_2, Array, Dataset, Format, Records, columns, component_name
from papar_flows.api.plan import Plan
from papar_flows.base.errors import ConfigError
from papar_flows.base.failures import calling
from papar_flows.engine.core import MpiEngine
from papar_flows.engine.io import writing
from papar_flows.engine.io.reading import Origin


class FileScales:
    """See ``papar_flows.api.scales``."""

    def __init__(self, engine: MpiEngine, input: Origin, plan: Plan, compress: str | None) -> None:
        self._engine, self._input, self._target = engine, input, plan.target
        own = compress if plan.target.format.compresses_itself else None
        self._destination = writing.Destination(None, plan.output, own)

    def tare(self, data: Dataset) -> int:
        for batch in data.batches[:1]:
            for name in (n for n in self._target.columns if n not in batch and n[0] != "#"):
                raise ConfigError(f'a size cannot allow for "{name}"; add it in an earlier job')
        written = Dataset([batch.select(self._target.columns) for batch in data.batches])
        with calling(component_name(self._target.format)):
            self._common = writing.settle(self._engine, written, self._target)
        return int(self.weigh(Dataset([], (), {} if self._engine.rank else {0: 0}))[0])

    @property
    def is_exact(self) -> bool:
        kind = type(self._target.format)
        is_known = self._target.verbatim or kind.encode_each is not Format.encode_each
        return is_known and kind.write is Format.write

    def sizes(self, records: Records) -> Array:
        target, fields = self._target, self._common.fields
        if not self.is_exact:
            return _footprints(records.select(target.columns))
        if target.added:
            added = {name: fields[name] for name in target.added}
            rows = target.format.append_fields(self._input.payload(records), records, added)
        elif target.verbatim:
            return np.asarray(records.columns[SIZE])
        else:
            rows = target.format.encode_each(records, fields)
        return np.diff(columns.text_buffers(rows)[0])

    def weigh(self, data: Dataset) -> Array:
        with calling(component_name(self._target.format)):
            written = writing.write(
                self._engine, data, self._input, self._target, self._destination, self._common
            )
        return np.array([sum(file["bytes"] for file in each["files"]) for each in written])


def _footprints(records: Records) -> Array:
    """They must not depend on how narrow a batch's numbers happen to be."""
    from papar_flows.api import footprint

    sizes = np.ones(len(records), np.int64)
    for name, column in records.columns.items():
        if name in (SIZE, SIZE_2):
            sizes += column.astype(np.int64)
        else:
            sizes += 8 if isinstance(column, np.ndarray) else footprint.row_bytes(column)
    return sizes
