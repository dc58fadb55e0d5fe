"""Keeps a changing graph partitioned, in a store."""
