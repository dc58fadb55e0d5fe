"""What ``papar inspect`` has found, for the terminal."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from papar_flows.base.printing import printable
from papar_flows.report.figures import count, size

_MOST_FIELDS = 12
_CELL = 24


def inspection(facts: Mapping[str, Any]) -> str:
    """The input in a line, its guesses as an option to copy and edit, and its first records."""
    stored = [facts["compression"], facts["encoding"] and f"recoded from {facts['encoding']}"]
    about = [facts["format"], count(facts["files"], "file"), size(facts["bytes"]), *stored]
    lines = [f"{facts['input']}: {', '.join(filter(None, about))}"]
    for kind in ("store", "output", "database"):
        if kind in facts:
            figures = (f"{name} {_figure(value)}" for name, value in facts[kind].items())
            lines.append(f"{kind}: {', '.join(figures)}")
    if facts["dialect"]:
        option = f"--input-format {shlex.quote(facts['input_format'])}"
        lines += [
            "",
            "Read as with this option, in which any parameter may be changed:",
            f"  {option}",
        ]
        if facts["format"] == "csv":
            lines.append(
                "Add types=NAME:TYPE for another type: string, integer, unsigned or float."
            )
    names = list(next(iter(facts["records"]), facts["fields"]))
    rows = [names, [facts["fields"][name] for name in names]]
    rows += [["" if r[name] is None else str(r[name]) for name in names] for r in facts["records"]]
    # A wide table is easier to read with a line for each field.
    lines += ["", *_table(rows if len(names) <= _MOST_FIELDS else list(zip(*rows, strict=True)))]
    if others := len(facts["fields"]) - len(names):
        lines.append(f"and {count(others, 'more field')}, whose types --json shows")
    lines += [f"warning: {text}" for text in facts["warnings"]]
    return "\n".join(map(printable, lines))


def _figure(value: Any) -> str:
    return (
        value if isinstance(value, str) else f"{value:{'.4f' if isinstance(value, float) else ','}}"
    )


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[_shortened(printable(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _shortened(text: str) -> str:
    return text if len(text) <= _CELL else f"{text[: _CELL - 3]}..."
