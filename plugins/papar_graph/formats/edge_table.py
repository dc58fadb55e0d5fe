"""A Parquet table of edges, whose columns have names of their own. Its partitions keep them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import field
from functools import cached_property
from typing import Any, cast

from papar_flows.api import Fields, FileSplit, InputError, InputFile, Partition, Records, Sample
from papar_flows.api.internal import frozen
from papar_graph.formats import edge_columns, edge_doubts
from papar_graph.formats.graph_text import GraphText
from papar_graph.numbering import ENDS
from papar_graph.reversing import with_reverses
from papar_operators import Parquet
from papar_operators.sniffing.stated import NONE


class EdgeTable(Parquet):
    """The columns of the ends and the weight are read as ``vertex_a``, ``vertex_b`` and ``weight``."""

    renamed: Mapping[str, str] = field(default_factory=dict)
    """For each field that is called otherwise in the file: that name."""
    symmetric: bool | None = False
    """Whether each row stands for its reverse too; None if the user has not said."""

    @classmethod
    def of(cls, parameters: GraphText, sample: Sample) -> "EdgeTable":
        """The inspected format."""
        table = Parquet().inspect(sample)
        names = list(table.fields())
        places: dict[str, int | None] = dict(
            zip(ENDS, edge_columns.named_ends(names) or (), strict=False)
        )
        places["weight"] = edge_columns.named_weight(names)
        for name, parameter in zip((*ENDS, "weight"), ("source", "target", "weight"), strict=True):
            if (column := getattr(parameters, f"{parameter}_column")) == NONE:
                places[name] = None
            elif column:
                places[name] = edge_columns.stated_place(parameter, column, names, len(names))
        renamed = {name: names[place] for name, place in places.items() if place is not None}
        if not set(ENDS) <= set(renamed) or len(set(renamed.values())) < len(renamed):
            raise InputError(
                f"{sample.path}: of the columns {', '.join(names)}, name the edges' two ends, "
                "as in --input-format graph_edge:source=NAME,target=NAME"
            )
        ends = [renamed[end] for end in ENDS]
        if parameters.symmetric and len({table._schema.travelling[end] for end in ends}) > 1:
            raise InputError(
                f'{sample.path}: the columns "{ends[0]}" and "{ends[1]}" differ in type, so '
                "graph_edge:symmetric=true cannot put the one's values into the other"
            )
        # A column that merely has one of the three names makes way.
        displaced = (n for n in names if n in (*ENDS, "weight") and n not in renamed.values())
        renamed = renamed | {f"{name}_": name for name in displaced}
        return cls(**table.parameters(), renamed=renamed, symmetric=parameters.symmetric)

    def input_dialect(self) -> dict[str, Any]:
        return {**self.output_dialect(verbatim=False), "symmetric": bool(self.symmetric)}

    def output_dialect(self, verbatim: bool) -> dict[str, Any]:
        ends = {"source": self.renamed[ENDS[0]], "target": self.renamed[ENDS[1]]}
        return {**ends, "weight": self.renamed.get("weight", NONE)}

    def fields(self) -> Fields:
        names = {column: name for name, column in self.renamed.items()}
        return {names.get(column, column): kind for column, kind in self._table.fields().items()}

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        if self.symmetric is None and not split.start and self._says_undirected(file, split):
            file.log.warn("direction", 0, edge_doubts.ONE_WAY)
        wanted = (*fields, *ENDS) if self.symmetric else fields
        stored = {name: self.renamed.get(name, name) for name in wanted}
        for batch in self._table.read(file, split, list(stored.values())):
            for column in (stored[end] for end in ENDS if end in stored):
                if getattr(batch.columns[column], "null_count", 0):
                    raise InputError(
                        f'{file.name}: row group {split.start + 1}: "{column}" has a null, '
                        "but an edge needs both its ends"
                    )
            edges = Records({name: batch.columns[c] for name, c in stored.items()}, len(batch))
            yield with_reverses(edges).select(fields) if self.symmetric and len(edges) else edges

    def write(self, partition: Partition) -> None:
        self._table.write(cast(Partition, _Renamed(partition, self._table, self.renamed)))

    def error(self, file: InputFile, at: int, cause: str) -> InputError:
        return InputError(f"{file.name}: {cause}")

    def _says_undirected(self, file: InputFile, split: FileSplit) -> bool:
        """Whether the first row has Gephi's word for it."""
        ends, kinds = [self.renamed[end] for end in ENDS], self._table.fields()
        texts = [name for name, kind in kinds.items() if kind == "string" and name not in ends]
        first = next(self._table.read(file, split, texts), None) if texts else None
        cells = (column[:1].to_pylist() for column in first.columns.values()) if first else ()
        return any(cell in (["Undirected"], [b"Undirected"]) for cell in cells)

    @cached_property
    def _table(self) -> Parquet:
        own = ("renamed", "symmetric")
        return Parquet(**{k: v for k, v in self.parameters().items() if k not in own})


@frozen
class _Renamed:
    """A partition with the file's names for its fields."""

    partition: Partition
    source: Parquet
    names: Mapping[str, str]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.partition, name)

    @property
    def fields(self) -> Fields:
        return {self.names.get(name, name): kind for name, kind in self.partition.fields.items()}

    def batches(self) -> Iterator[Records]:
        for batch in self.partition.batches():
            yield Records({self.names.get(n, n): c for n, c in batch.columns.items()}, len(batch))
