"""NCBI's database files, as BLAST+ reads and writes them."""
