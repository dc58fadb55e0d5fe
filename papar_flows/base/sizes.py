"""Sizes as people type them."""

import re

from papar_flows.base.errors import ConfigError


def parse_size(flag: str, text: str) -> int:
    """The bytes in ``512M`` or ``16 GiB``: at least 1,024."""
    match = re.fullmatch(r"\s*([0-9]+\.?[0-9]*)\s*(?:([KMGT])I?)?B?\s*", text.upper())
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if size < 1024:
        least = ", and at least 1K" if match else ""
        raise ConfigError(f'{flag} is "{text}"; give a size such as 512M or 16G{least}')
    return size
