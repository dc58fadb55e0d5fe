"""Mars (He et al., PACT 2008): MapReduce from functions that are compiled for the CPU and for CUDA."""

from papar_mars.applications import (
    IntegerCount,
    InvertedIndex,
    KMeans,
    MatrixMultiply,
    StringMatch,
    WordCount,
)
from papar_mars.kinds import Bytes, Floats, Integers, Vector
from papar_mars.passages import Passages
from papar_mars.program import Iterative, MapReduce
from papar_mars.rewriting import append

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
]
