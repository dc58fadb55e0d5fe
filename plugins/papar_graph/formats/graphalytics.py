"""LDBC Graphalytics keeps a graph as NAME.e, NAME.v and NAME.properties."""

import re
from pathlib import Path

from papar_flows.api import text

_MOST_BYTES = 1 << 20


def pair(path: Path) -> tuple[Path, Path] | None:
    """The edges' file and the vertices', if ``path`` is the first, or a folder with one such pair."""
    candidates = list(path.glob("[!._]*.e")) if path.is_dir() else [path]
    if len(candidates) != 1 or candidates[0].suffix != ".e":
        return None
    files = candidates[0], candidates[0].with_suffix(".v")
    return files if all(file.is_file() and file.stat().st_size for file in files) else None


def is_undirected(edges: Path) -> bool:
    """Whether the properties beside the edges say so."""
    properties = edges.with_suffix(".properties")
    content = text.small_file(properties, _MOST_BYTES) if properties.is_file() else ""
    return bool(re.search(r"(?mi)^[^#\n]*\.directed\s*[=:]\s*false", content))
