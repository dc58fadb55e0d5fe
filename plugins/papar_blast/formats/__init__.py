"""The sequence formats: FASTA, NCBI's BLAST databases and muBLASTP's."""
