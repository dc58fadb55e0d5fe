"""Numbers that the commands and the bundled plugins must agree on."""

MOST_PARTITIONS = 100_000
KEEP = 3
"""How many generations a store keeps by default."""
