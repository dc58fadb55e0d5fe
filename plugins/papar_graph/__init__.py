"""Graph partitioning for PaPar Flows."""

from typing import TYPE_CHECKING

from papar_flows.api.internal import lazily

if TYPE_CHECKING:
    from papar_graph.cuts.dbh import Dbh
    from papar_graph.cuts.powerlyra import PowerLyra
    from papar_graph.cuts.sequential import Hdrf, NeighbourExpansion
    from papar_graph.exporting.running import export
    from papar_graph.formats.edge_list import EdgeList
    from papar_graph.isolated import ISOLATED, edges_of
    from papar_graph.numbering import Vertices, looked_up, tally
    from papar_graph.refreshing.refresh import refresh
    from papar_graph.replication import Replication
    from papar_graph.surfer.bisection import Surfer
else:
    __getattr__ = lazily(
        __name__,
        {
            "cuts.dbh": "Dbh",
            "cuts.powerlyra": "PowerLyra",
            "cuts.sequential": "Hdrf NeighbourExpansion",
            "exporting.running": "export",
            "formats.edge_list": "EdgeList",
            "isolated": "ISOLATED edges_of",
            "numbering": "Vertices looked_up tally",
            "refreshing.refresh": "refresh",
            "replication": "Replication",
            "surfer.bisection": "Surfer",
        },
    )

__all__ = [
    "ISOLATED",
    "Dbh",
    "EdgeList",
    "Hdrf",
    "NeighbourExpansion",
    "PowerLyra",
    "Replication",
    "Surfer",
    "Vertices",
    "edges_of",
    "export",
    "looked_up",
    "refresh",
    "tally",
]
