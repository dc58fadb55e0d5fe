"""Sharded BLAST+ search."""
