"""Medusa (Zhong and He, TPDS 2014): graph algorithms from functions of edges, messages and vertices."""

from papar_medusa.algorithm import Algorithm
from papar_medusa.algorithms import Bfs, Components, Matching, PageRank, Sssp
from papar_medusa.kernels import Edge, Vertex
from papar_medusa.two_hop import TwoHopFriends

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
