"""Text from files and servers, made safe to show and to send."""

import re
from collections.abc import Iterable

# A password may have slashes; a port's digits are none.
_LOGIN = re.compile(r"(?is)((?:^|=)[a-z][a-z0-9+.-]*://)(?:[^/]*@|[^/:\[]+:(?!\d+[/?])[^?]*@)")
# Elsewhere than on the web a question mark is a glob's, unless a signature follows.
_QUERY = re.compile(r"(?is)((?:^|=)(?:https?://[^?]*|s3://.*(?=\?.*Signature=)))\?.*")


def printable(text: object) -> str:
    """With each control character spelled out, so that none can act."""
    if (shown := str(text)).isprintable():
        return shown
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown)


def valid(value: object) -> str:
    """Text that can be sent, even from a file name that is not UTF-8."""
    return str(value).encode(errors="backslashreplace").decode()


def first_of(problems: Iterable[str]) -> str:
    """One of some problems, and how many more there are."""
    first, *others = problems
    return f"{first} (and {len(others):,} more)" if others else first


def without_secrets(text: str) -> str:
    """An address, or a setting that is one, without its password and its query; other text as it is."""
    return _QUERY.sub(r"\1", _LOGIN.sub(r"\1", text))
