"""Medusa (Zhong and He, TPDS 2014): graph algorithms from functions of edges, messages and vertices."""

from typing import TYPE_CHECKING

from papar_flows.api.internal import lazily

if TYPE_CHECKING:
    from papar_medusa.algorithm import Algorithm
    from papar_medusa.algorithms import Bfs, Components, Matching, PageRank, Sssp
    from papar_medusa.kernels import Edge, Vertex
    from papar_medusa.two_hop import TwoHopFriends
else:
    __getattr__ = lazily(
        __name__,
        {
            "algorithm": "Algorithm",
            "algorithms": "Bfs Components Matching PageRank Sssp",
            "kernels": "Edge Vertex",
            "two_hop": "TwoHopFriends",
        },
    )

__all__ = [
    "Algorithm",
    "Bfs",
    "Components",
    "Edge",
    "Matching",
    "PageRank",
    "Sssp",
    "TwoHopFriends",
    "Vertex",
]
