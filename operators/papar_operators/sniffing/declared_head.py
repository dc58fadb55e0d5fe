"""Tables whose separators are declared, so that only a header or the width is left to find."""

from collections.abc import Callable

from papar_flows.api import InputData, InputFile, text
from papar_flows.api.internal import frozen
from papar_operators.sniffing import Head, Row, Table


@frozen
class LayoutHead(Head):
    """Text as an InputData file describes it. A row that repeats the fields' names is a header."""

    file: InputFile
    layout: InputData
    records_are_lines: bool
    scan_first: Callable[[int], Row | None]
    """The first record from an offset on, as the format's own parser splits it."""

    def split(self) -> Table:
        file, layout = self.file, self.layout
        top = layout.start_position or text.text_start(file.name, file.bytes(0, 1 << 16))
        # A header that is declared need not parse as a record.
        row = self._first_line(top) if layout.header and self.records_are_lines else None
        row = row or self.scan_first(top)
        return Table(top, "", (row,) if row else ())

    def has_header(self, rows: tuple[Row, ...]) -> bool:
        names = [value.name.lower().encode() for value in self.layout.values]
        cells = [cell.encode("latin-1").strip().lower() for cell in rows[0].cells]
        return self.layout.header or cells == names

    def _first_line(self, top: int) -> Row | None:
        comments = tuple(mark.encode() for mark in self.layout.comments)
        for at, line in text.lines(self.file, top):
            if line.strip() and not line.startswith(comments):
                return Row(at, self.file.find(b"\n", at) + 1, "", (line.decode("latin-1"),))
        return None


@frozen
class TabbedHead(Head):
    """Values between tabs, in which every line is a record, even an empty one."""

    data: bytes

    def split(self) -> Table:
        line = self.data.partition(b"\n")[0].decode("latin-1")
        return Table(0, "\t", (Row(0, len(line) + 1, "\t", tuple(line.split("\t"))),))
