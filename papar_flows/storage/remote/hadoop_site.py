"""Finds the web addresses of a name node in Hadoop's own settings."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from papar_flows.base.errors import ConfigError
from papar_flows.base.frozen import frozen

_PORTS = {"http": 9870, "https": 9871}


@frozen
class Site:
    """The properties in ``core-site.xml`` and ``hdfs-site.xml``."""

    properties: Mapping[str, str]

    def get(self, name: str, default: str = "") -> str:
        """A value, with the properties that it names filled in."""
        value = self.properties.get(name, default)
        return re.sub(r"\$\{(.+?)\}", lambda match: self.properties.get(match[1], match[0]), value)

    @property
    def protocol(self) -> str:
        """That of WebHDFS."""
        return "https" if self.get("dfs.http.policy").upper() == "HTTPS_ONLY" else "http"

    def default_server(self, place: object) -> str:
        """What ``hdfs:///`` stands for."""
        if match := re.match(r"hdfs://([^/]+)", self.get("fs.defaultFS")):
            return match[1]
        raise ConfigError(
            f"{place}: no core-site.xml has an hdfs:// address as fs.defaultFS; set HADOOP_CONF_DIR, "
            "or write hdfs://NAMENODE/PATH"
        )

    def web_addresses(self, server: str) -> list[tuple[str, int]]:
        """The host and port of each name node that may be the active one of a host or name service."""
        key, host = f"dfs.namenode.{self.protocol}-address", server.partition(":")[0]
        if nodes := self.get(f"dfs.ha.namenodes.{server}"):
            named = [self.get(f"{key}.{server}.{node.strip()}") for node in nodes.split(",")]
        else:
            named = [self.get(f"{key}.{server}") or f":{self.get(key).rpartition(':')[2]}"]
        parts = (address.rpartition(":") for address in named)
        return [
            (name or host, int(port) if port.isdecimal() else _PORTS[self.protocol])
            for name, _, port in parts
        ]


def folder() -> Path:
    """Where Hadoop's own commands look."""
    home = os.environ.get("HADOOP_HOME")
    usual = f"{home}/etc/hadoop" if home else "/etc/hadoop/conf"
    return Path(os.environ.get("HADOOP_CONF_DIR") or usual)


def read(folder: Path) -> Site:
    """Files that are not there leave Hadoop's defaults."""
    paths = filter(Path.is_file, (folder / "core-site.xml", folder / "hdfs-site.xml"))
    return Site({name: value for path in paths for name, value in properties(path).items()})


def properties(path: Path) -> dict[str, str]:
    """Those in one file of Hadoop's settings."""
    try:
        entries = ElementTree.parse(path).iter("property")
    except (ElementTree.ParseError, OSError) as error:
        raise ConfigError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    return {e.findtext("name", "").strip(): e.findtext("value", "").strip() for e in entries}
