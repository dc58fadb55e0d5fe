"""Splits the beginning of a CSV file into rows, by the grammar that the format's kernel has."""

import re
from collections.abc import Iterator
from functools import cached_property

from papar_flows.api.internal import frozen
from papar_operators.sniffing import Row


@frozen
class CsvGrammar:
    """A value is quoted only if it begins with the quote. Empty marks mean that there are none."""

    separator: str
    quote: str
    comment: str = ""

    def rows(self, content: str, at: int) -> Iterator[Row]:
        """The rows from ``at`` on, without blank lines and comments."""
        while at < len(content):
            end = content.find("\n", at) + 1 or len(content)
            line = content[at:end]
            if line.strip(" \r\n") and not (self.comment and line.startswith(self.comment)):
                has_quote = bool(self.quote) and self.quote in line
                row = self._quoted_row(content, at) if has_quote else None
                if row is None:
                    cells = line.rstrip("\r\n").split(self.separator)
                    is_broken = has_quote and any(c.startswith(self.quote) for c in cells)
                    row = Row(at, end, self.separator, tuple(cells), is_broken)
                yield row
                end = row.end
            at = end

    @cached_property
    def _value(self) -> re.Pattern[str]:
        quote, mark = re.escape(self.quote), re.escape(self.separator)
        padding = "\r" if self.separator == " " else " \r"
        quoted = f"{quote}((?:[^{quote}]++|{quote}{quote})*+){quote}[{padding}]*+"
        return re.compile(f"(?:{quoted}|(?!{quote})([^{mark}\n]*+))({mark}|\n|\\Z)")

    def _quoted_row(self, content: str, start: int) -> Row | None:
        cells, at = [], start
        while match := self._value.match(content, at):
            quoted, plain, mark = match.groups()
            if quoted is None:
                cells.append(plain.rstrip("\r"))
            else:
                cells.append(quoted.replace(2 * self.quote, self.quote))
            at = match.end()
            if mark != self.separator:
                return Row(start, at, self.separator, tuple(cells))
        return None
