"""Text from files and servers, made safe to show and to send."""

import re
from collections.abc import Iterable

_ADDRESS = re.compile(r"(https?://)(?:[^/]*@)?([^?]*).*", re.DOTALL | re.IGNORECASE)
# Elsewhere a question mark is a glob's, and a secret key may have slashes.
_OTHER_ADDRESS = re.compile(
    r"([a-z][a-z0-9+.-]*://)(?:[^/]*@|[^/:]+:(?!\d+/).*@)(.*)", re.DOTALL | re.I
)


def printable(text: object) -> str:
    """With each control character spelled out, so that none can act."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def valid(value: object) -> str:
    """Text that can be sent, even from a file name that is not UTF-8."""
    return str(value).encode(errors="backslashreplace").decode()


def first_of(problems: Iterable[str]) -> str:
    """One of some problems, and how many more there are."""
    first, *others = problems
    return f"{first} (and {len(others):,} more)" if others else first


def without_secrets(text: str) -> str:
    """An address without its password and its query; any other text as it is."""
    match = _ADDRESS.match(text) or _OTHER_ADDRESS.match(text)
    return match[1] + match[2] if match else text
