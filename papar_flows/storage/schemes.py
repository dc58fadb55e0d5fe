"""Which storage a name means. A new scheme is a module beside this one, and a line here."""

import os
import re
from collections.abc import Callable

from papar_flows.base.errors import ConfigError
from papar_flows.storage.local import LocalFile
from papar_flows.storage.location import Location

SCHEMES: dict[str, Callable[[str], Location]] = {}
"""For ``SCHEME://...``: what makes the location from the whole name."""


def locate(name: "str | os.PathLike[str] | Location") -> Location:
    """The location that a user, a plan or a manifest names."""
    if isinstance(name, Location):
        return name
    text = os.fspath(name)
    if not (scheme := re.match(r"([A-Za-z][A-Za-z0-9+.-]*)://", text)):
        return LocalFile(text)
    if scheme[1].lower() not in SCHEMES:
        raise ConfigError(f"{text}: {scheme[0]} is not supported; name a path on a file system")
    return SCHEMES[scheme[1].lower()](text)
