"""Sequence databases for PaPar Flows."""

from papar_blast.fasta import Fasta

__all__ = ["Fasta"]
