"""Sequence databases for PaPar Flows: their formats, sharded search, and stores that grow."""

from typing import TYPE_CHECKING

from papar_flows.api.internal import lazily

if TYPE_CHECKING:
    from papar_blast.blastdb import BlastDb
    from papar_blast.fasta import Fasta
    from papar_blast.mublastp import MuBlastp
    from papar_blast.pointers import Repoint
    from papar_blast.refreshing.refresh import refresh
    from papar_blast.searching import search
    from papar_flows.api.internal import rollback
else:
    __getattr__ = lazily(
        __name__,
        {
            "blastdb": "BlastDb",
            "fasta": "Fasta",
            "mublastp": "MuBlastp",
            "pointers": "Repoint",
            "searching": "search",
            "papar_flows.api.internal": "rollback",
            "refreshing.refresh": "refresh",
        },
    )

__all__ = ["BlastDb", "Fasta", "MuBlastp", "Repoint", "refresh", "rollback", "search"]
