"""The operators, add-ons, policies and general formats that come with PaPar Flows."""

from typing import TYPE_CHECKING

from papar_flows.api.internal import lazily

if TYPE_CHECKING:
    from papar_operators.addons import Count, Drop, Max, Mean, Min, Sum
    from papar_operators.balanced import Balanced, lightest_first
    from papar_operators.basic import Distribute, Group, Sort, Split
    from papar_operators.binary import Binary
    from papar_operators.conditions import Conditions
    from papar_operators.csv import Csv
    from papar_operators.dictionary import Dictionary
    from papar_operators.hashing import hash_partitions
    from papar_operators.parquet import Parquet
    from papar_operators.policies import Block, Cyclic, GraphVertexCut, Hash
    from papar_operators.rows import Rows
    from papar_operators.shapes import Orig, Pack, Unpack
    from papar_operators.text import Text
else:
    __getattr__ = lazily(
        __name__,
        {
            "addons": "Count Drop Max Mean Min Sum",
            "balanced": "Balanced lightest_first",
            "basic": "Distribute Group Sort Split",
            "binary": "Binary",
            "conditions": "Conditions",
            "csv": "Csv",
            "dictionary": "Dictionary",
            "hashing": "hash_partitions",
            "parquet": "Parquet",
            "policies": "Block Cyclic GraphVertexCut Hash",
            "rows": "Rows",
            "shapes": "Orig Pack Unpack",
            "text": "Text",
        },
    )

__all__ = [
    "Balanced",
    "Binary",
    "Block",
    "Conditions",
    "Count",
    "Csv",
    "Cyclic",
    "Dictionary",
    "Distribute",
    "Drop",
    "GraphVertexCut",
    "Group",
    "Hash",
    "Max",
    "Mean",
    "Min",
    "Orig",
    "Pack",
    "Parquet",
    "Rows",
    "Sort",
    "Split",
    "Sum",
    "Text",
    "Unpack",
    "hash_partitions",
    "lightest_first",
]
