"""Where files are: listing, reading, committing and locking; compression, decoding and mapping."""
