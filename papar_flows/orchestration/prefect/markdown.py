"""Markdown for Prefect's UI, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from papar_flows.base.printing import valid


def escaped(value: object) -> str:
    """A value on one line, with every mark that Markdown or HTML might read as a character reference."""
    return re.sub(
        r"[^\w ,]|_", lambda mark: f"&#{ord(mark[0])};" if mark[0] >= " " else " ", valid(value)
    )


def code_block(text: str) -> str:
    """Text within a fence that it cannot close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose first column is on the left, and the others on the right."""
    lines = ["| " + " | ".join(map(escaped, row)) + " |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(head) - 1), *lines[1:]])
