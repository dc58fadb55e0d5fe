"""Keeps an unpacked copy of a database that is released as archives, as NCBI's are."""
