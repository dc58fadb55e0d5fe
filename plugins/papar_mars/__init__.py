"""Mars (He et al., PACT 2008): MapReduce from functions that are compiled for the CPU and for CUDA."""

from typing import TYPE_CHECKING

from papar_flows.api.internal import lazily

if TYPE_CHECKING:
    from papar_mars.applications import (
        IntegerCount,
        InvertedIndex,
        KMeans,
        MatrixMultiply,
        StringMatch,
        WordCount,
    )
    from papar_mars.mapreduce import Iterative, MapReduce
    from papar_mars.passages import Passages, next_blank
    from papar_mars.rewriting import append
    from papar_mars.slots import Bytes, Floats, Integers, Vector
else:
    __getattr__ = lazily(
        __name__,
        {
            "applications": "IntegerCount InvertedIndex KMeans MatrixMultiply StringMatch WordCount",
            "slots": "Bytes Floats Integers Vector",
            "passages": "Passages next_blank",
            "mapreduce": "Iterative MapReduce",
            "rewriting": "append",
        },
    )

__all__ = [
    "Bytes",
    "Floats",
    "IntegerCount",
    "Integers",
    "InvertedIndex",
    "Iterative",
    "KMeans",
    "MapReduce",
    "MatrixMultiply",
    "Passages",
    "StringMatch",
    "Vector",
    "WordCount",
    "append",
    "next_blank",
]
