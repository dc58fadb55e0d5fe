"""Surfer (Chen et al., SoCC 2012): partitions that fit an uneven network."""
