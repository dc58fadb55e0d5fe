"""The operators, add-ons, policies and general formats that come with PaPar Flows."""

from typing import TYPE_CHECKING

from papar_flows.api.internal import lazily

if TYPE_CHECKING:
    from papar_operators.addons import Count, Drop, Max, Mean, Min, Sum
    from papar_operators.basic import Distribute, Group, Sort, Split
    from papar_operators.dictionary import Dictionary
    from papar_operators.format_operators import Orig, Pack, Unpack
    from papar_operators.formats.binary import Binary
    from papar_operators.formats.csv import Csv
    from papar_operators.formats.delimited_text import Text
    from papar_operators.formats.jsonl import JsonLines
    from papar_operators.formats.parquet import Parquet
    from papar_operators.formats.rows import Rows
    from papar_operators.policies.balanced import Balanced, lightest_first
    from papar_operators.policies.conditions import Conditions
    from papar_operators.policies.hashing import hash_partitions
    from papar_operators.policies.stateless import Block, Cyclic, GraphVertexCut, Hash
    from papar_operators.sharding.operator import Shard
    from papar_operators.sharding.policies import Keys, Ranges
else:
    __getattr__ = lazily(
        __name__,
        {
            "addons": "Count Drop Max Mean Min Sum",
            "policies.balanced": "Balanced lightest_first",
            "basic": "Distribute Group Sort Split",
            "formats.binary": "Binary",
            "policies.conditions": "Conditions",
            "formats.csv": "Csv",
            "dictionary": "Dictionary",
            "policies.hashing": "hash_partitions",
            "formats.parquet": "Parquet",
            "policies.stateless": "Block Cyclic GraphVertexCut Hash",
            "formats.jsonl": "JsonLines",
            "sharding.operator": "Shard",
            "sharding.policies": "Keys Ranges",
            "formats.rows": "Rows",
            "format_operators": "Orig Pack Unpack",
            "formats.delimited_text": "Text",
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
    "JsonLines",
    "Keys",
    "Max",
    "Mean",
    "Min",
    "Orig",
    "Pack",
    "Parquet",
    "Ranges",
    "Rows",
    "Shard",
    "Sort",
    "Split",
    "Sum",
    "Text",
    "Unpack",
    "hash_partitions",
    "lightest_first",
]
