"""Sequence databases for PaPar Flows: their formats, sharded search, and stores that grow."""

from typing import TYPE_CHECKING

from papar_flows.api.internal import lazily

if TYPE_CHECKING:
    from papar_blast.formats.blastdb import BlastDb
    from papar_blast.formats.fasta import Fasta
    from papar_blast.formats.mublastp import MuBlastp
    from papar_blast.refreshing.refresh import refresh
    from papar_blast.repoint import Repoint
    from papar_blast.searching.merge import merge
    from papar_blast.searching.search import search
    from papar_flows.api.internal import rollback
else:
    __getattr__ = lazily(
        __name__,
        {
            "formats.blastdb": "BlastDb",
            "formats.fasta": "Fasta",
            "formats.mublastp": "MuBlastp",
            "repoint": "Repoint",
            "searching.merge": "merge",
            "searching.search": "search",
            "papar_flows.api.internal": "rollback",
            "refreshing.refresh": "refresh",
        },
    )

__all__ = ["BlastDb", "Fasta", "MuBlastp", "Repoint", "merge", "refresh", "rollback", "search"]
