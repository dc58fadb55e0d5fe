"""Partitions vertices, so that few edges are cut."""
