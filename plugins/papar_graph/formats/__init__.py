"""The graph formats."""
