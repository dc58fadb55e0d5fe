"""Lengths of time as people write them."""

import re

from papar_flows.base.errors import ConfigError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_duration(option: str, text: str) -> float:
    """The seconds in ``90s``, ``1.5h`` and the like."""
    if match := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhdw])", text.strip().lower()):
        return float(match[1]) * _UNITS[match[2]]
    raise ConfigError(f'{option} is "{text}"; give a time such as 30s, 10m, 6h or 1d')
