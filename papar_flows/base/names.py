"""How the names of operators, parameters and options are compared."""

import re

OPTION_PREFIX = "papar_"
"""Before an option's name, it reaches the option even if the workflow has such an argument."""


def fold(name: str) -> str:
    """The form in which names are compared: ``numPartitions`` is ``num_partitions``."""
    return re.sub(r"[-_]", "", name.strip().lower())
