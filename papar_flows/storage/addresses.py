"""Keeps the passwords and queries of web addresses out of names, plans and messages.

An address that has either is known by a name with ``***`` in the user's place.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from papar_flows.base.errors import ConfigError

FILE = "addresses.json"
"""In the work folder, which other users cannot open, while a run lasts."""

_PARTS = re.compile(r"(https?://)(?:([^/]*)@)?([^?#]*)(\?[^#]*)?.*", re.DOTALL | re.IGNORECASE)

_secrets: dict[str, list[str]] = {}


def require_valid(address: str, what: str) -> None:
    """Raise without showing it, as there is then no telling which part of it is a password."""
    with suppress(ValueError):
        if (parts := urlsplit(address)).hostname and parts.port != 0:
            return
    raise ConfigError(f"{what} has no valid host and port")


def concealed(address: str) -> str:
    """The name for an address, which ``revealed`` knows from now on."""
    scheme, user, rest, query = _parts(address)
    if user in _secrets or not (user or query):
        return f"{scheme}{user and f'{user}@'}{rest}"
    secret = [user, query]
    known = (mark for mark, each in _secrets.items() if each == secret)
    mark = next(known, f"***{len(_secrets) + 1 if _secrets else ''}")
    _secrets[mark] = secret
    return f"{scheme}{mark}@{rest}"


def revealed(name: str) -> tuple[str, str]:
    """The address to ask for, of a name or of one below it: up to its query, and that."""
    scheme, mark, rest, _ = _parts(name)
    user, query = _secrets.get(mark, ("", ""))
    return f"{scheme}{user and f'{user}@'}{rest}", query


def unnumbered(text: str) -> str:
    """With the same mark in every name. Their numbers depend on what else a process has read."""
    return re.sub(r"(?<=://\*\*\*)\d+@", "@", text)


def save(work: Path, names: list[str]) -> None:
    """Leave what the ranks need to read these files."""
    marks = {match[2] for match in map(_PARTS.fullmatch, names) if match} & _secrets.keys()
    if marks:
        (work / FILE).write_text(json.dumps({mark: _secrets[mark] for mark in marks}))


def load(work: Path) -> None:
    """In a rank."""
    with suppress(FileNotFoundError):
        _secrets.update(json.loads((work / FILE).read_text()))


def _parts(address: str) -> tuple[str, ...]:
    match = _PARTS.fullmatch(address)
    assert match, "it is a web address"
    return match.groups("")
