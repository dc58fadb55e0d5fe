"""Graph partitioning for PaPar Flows."""

from papar_graph.cuts.dbh import Dbh
from papar_graph.cuts.powerlyra import PowerLyra
from papar_graph.cuts.sequential import Hdrf, NeighbourExpansion
from papar_graph.edges import EdgeList
from papar_graph.numbering import Vertices, looked_up, tally
from papar_graph.replication import Replication
from papar_graph.surfer.bisection import Surfer

__all__ = [
    "Dbh",
    "EdgeList",
    "Hdrf",
    "NeighbourExpansion",
    "PowerLyra",
    "Replication",
    "Surfer",
    "Vertices",
    "looked_up",
    "tally",
]
