"""Which storage a name means. A new scheme is a module in ``remote``, and a line here."""

import os
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from papar_flows.base.errors import ConfigError
from papar_flows.base.printing import without_secrets
from papar_flows.storage.local import LocalFile
from papar_flows.storage.location import Location


def _remote(module: str, kind: str) -> Callable[[str], Location]:
    def make(text: str) -> Location:
        location: Location = getattr(import_module(f"{__package__}.remote.{module}"), kind)(text)
        return location

    return make


SCHEMES: dict[str, Callable[[str], Location]] = {
    "s3": _remote("s3_outputs", "S3File"),
    "hdfs": _remote("hdfs", "HdfsFile"),
    "http": _remote("http", "HttpFile"),
    "https": _remote("http", "HttpFile"),
}
"""For ``SCHEME://...``: what makes the location from the whole name."""


def locate(name: "str | os.PathLike[str] | Location") -> Location:
    """The location that a user, a plan or a manifest names."""
    if isinstance(name, Location):
        return name
    text = os.fspath(name)
    if not (scheme := re.match(r"([A-Za-z][A-Za-z0-9+.-]*)://", text)):
        short = re.match(r"(\w+):/", text)
        if short and short[1] in SCHEMES and not os.path.lexists(short[0]):
            slashes = "///" if short[1] == "hdfs" else "//"
            meant = without_secrets(f"{short[1]}:{slashes}{text[short.end() :]}")
            raise ConfigError(
                f'an address has two slashes after {short[1]}:; did you mean "{meant}"?'
            )
        return LocalFile(text)
    if scheme[1].lower() not in SCHEMES:
        known = ", ".join(f"{name}://" for name in SCHEMES)
        cause = f"{scheme[0]} is not supported; name a path on a file system, or use {known}"
        raise ConfigError(f"{without_secrets(text)}: {cause}")
    return SCHEMES[scheme[1].lower()](text)


def local_path(name: "str | os.PathLike[str]", option: str) -> Path:
    """The value of an option that takes no address, which a path would make a folder ``s3:`` of."""
    if (path := locate(name).local_path) is None:
        raise ConfigError(f"{option} {locate(name)}: this must be a path on a file system")
    return path
