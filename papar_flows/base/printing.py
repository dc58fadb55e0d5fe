"""Text from files and servers, made safe for a terminal."""


def printable(text: object) -> str:
    """With each control character spelled out, so that none can act."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
