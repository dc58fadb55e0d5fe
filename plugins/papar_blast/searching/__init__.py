"""Searches of a sharded database, with the result that the whole would give."""
