"""Sequence databases for PaPar Flows: their formats, sharded search, and stores that grow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from papar_blast.blastdb import BlastDb
    from papar_blast.fasta import Fasta
    from papar_blast.mublastp import MuBlastp
    from papar_blast.pointers import Repoint
    from papar_blast.searching import search
    from papar_blast.store.generations import rollback
    from papar_blast.store.refreshing import refresh

__all__ = ["BlastDb", "Fasta", "MuBlastp", "Repoint", "refresh", "rollback", "search"]

# Imported when asked for: a rank that reads FASTA needs none of the others.
_HOMES = {
    "BlastDb": "blastdb",
    "Fasta": "fasta",
    "MuBlastp": "mublastp",
    "Repoint": "pointers",
    "refresh": "store.refreshing",
    "rollback": "store.generations",
    "search": "searching",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
