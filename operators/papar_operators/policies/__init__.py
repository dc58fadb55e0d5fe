"""The distribution and split policies."""
