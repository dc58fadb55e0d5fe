"""Updates that a GPU's threads may make to one place at once."""

from papar_flows.kernels.atomics import compare_and_swap, fetch_add

__all__ = ["compare_and_swap", "fetch_add"]
