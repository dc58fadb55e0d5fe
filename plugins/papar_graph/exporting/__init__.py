"""Writes a cut as arrays, for training a graph network."""
