"""Seq-ids and taxids from FASTA headers, as makeblastdb -parse_seqids of BLAST+ 2.12 has them."""

TAXIDS_IN_TITLES = "OX="
"""In place of a map's name: each title has its taxid after this, as UniProt's do."""
