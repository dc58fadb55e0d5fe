"""Text from files and servers, made safe for a terminal."""

import re

_ADDRESS = re.compile(r"(https?://)(?:[^/]*@)?([^?]*).*", re.DOTALL | re.IGNORECASE)


def printable(text: object) -> str:
    """With each control character spelled out, so that none can act."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def without_secrets(text: str) -> str:
    """An address without its password and its query; any other text as it is."""
    return match[1] + match[2] if (match := _ADDRESS.match(text)) else text
