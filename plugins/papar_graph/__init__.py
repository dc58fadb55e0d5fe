"""Graph partitioning for PaPar Flows."""

from papar_graph.edges import EdgeList
from papar_graph.powerlyra import PowerLyra
from papar_graph.replication import Replication

__all__ = ["EdgeList", "PowerLyra", "Replication"]
