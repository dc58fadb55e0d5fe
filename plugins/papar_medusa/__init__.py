"""Medusa (Zhong and He, TPDS 2014): graph algorithms from functions of edges, messages and vertices."""

from typing import TYPE_CHECKING

from papar_flows.api.internal import lazily

if TYPE_CHECKING:
    from papar_medusa.algorithm import Algorithm
    from papar_medusa.applications import (
        Bfs,
        Components,
        Matching,
        PageRank,
        PersonalisedPageRank,
        Sssp,
    )
    from papar_medusa.labels import LabelPropagation
    from papar_medusa.superstep_kernels import Edge, Vertex
    from papar_medusa.two_hop import TwoHopFriends
    from papar_medusa.vectors import Vector
else:
    __getattr__ = lazily(
        __name__,
        {
            "algorithm": "Algorithm",
            "applications": "Bfs Components Matching PageRank PersonalisedPageRank Sssp",
            "labels": "LabelPropagation",
            "vectors": "Vector",
            "superstep_kernels": "Edge Vertex",
            "two_hop": "TwoHopFriends",
        },
    )

__all__ = [
    "Algorithm",
    "Bfs",
    "Components",
    "Edge",
    "LabelPropagation",
    "Matching",
    "PageRank",
    "PersonalisedPageRank",
    "Sssp",
    "TwoHopFriends",
    "Vector",
    "Vertex",
]
