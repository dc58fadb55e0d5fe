"""How the names of operators, parameters and options are compared."""

import re


def fold(name: str) -> str:
    """The form in which names are compared: ``numPartitions`` is ``num_partitions``."""
    return re.sub(r"[-_]", "", name.strip().lower())
