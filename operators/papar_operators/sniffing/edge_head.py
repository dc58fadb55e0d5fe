"""Edge lists: two ids, comments after # or %, and a separator that each line shows anew."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice

from papar_flows.api import InputFile, text
from papar_flows.api.internal import frozen
from papar_operators.sniffing import Dialect, Doubt, Head, Row, Table, grammar
from papar_operators.sniffing.headers import Verdict, judge
from papar_operators.sniffing.stated import Stated

BLANKS = " "
"""As a separator: any run of spaces and tabs."""
COMMENTS = "#%"
COMMENT_ADVICE = "is left out as a comment; if it is an edge, give graph_edge:comment=none"

_SAMPLE_ROWS = 200
_HEADER_WITHIN = 5
_BEFORE_ATTRIBUTES = re.compile(
    r"(?![0-9]+ +[0-9]+ )([^\t;,{]++)([\t;,])([^\t;,{]++)\2 *+(?=\{)"
    r"|([^\s{]++)( )++([^\s{]++) ++(?=\{)"
)
_IDS_BETWEEN_BLANKS = re.compile(r"[0-9]+ +[0-9]+(\s|$)")
_QUANTITY_NAME = re.compile(r"(?i).*(weight|cost|dist|len|count|rating|score|value|time|date).*|w")
_ROLE = re.compile(
    r"(?i)(parent|child|person|friend|follow(er|ee|ed)|sender|rec(eiver|ipient)|user|item|author"
    r"|cit(ing|ed)|origin|dest(ination)?|(sub|ob)ject|call(er|ee)|gene|protein|name|page|link|head|tail)"
    r"([ _]?(id|name|[ab12]))?"
)


@frozen
class EdgeHead(Head):
    """A file of edges, and how its format tells that a row has the names of their two ends."""

    file: InputFile
    names_the_ends: Callable[[Sequence[str]], bool]
    stated: Stated = Stated()

    def split(self) -> Table:
        top = next(islice(text.lines(self.file), self.stated.skip, None), (len(self.file),))[0]
        rows = (row for row in self._rows(top) if not self._is_marked(row))
        return Table(top, self.stated.separator or BLANKS, tuple(islice(rows, _SAMPLE_ROWS)))

    def count_titles(self, rows: tuple[Row, ...]) -> int:
        if self.stated.skip is not None:
            return 0
        is_matrix = self.file.bytes(0, 14).lower() == b"%%matrixmarket"
        first = int(is_matrix and any(len(row.cells) == 3 for row in rows[:1]))  # its dimensions
        for at, row in enumerate(rows[first : first + _HEADER_WITHIN], first):
            if self.stated.header is not False and self.names_the_ends(row.cells):
                return at if all(_may_be_title(r, row) for r in rows[first:at]) else first
        return first

    def has_header(self, rows: tuple[Row, ...]) -> bool:
        if self.stated.header is not None:
            return self.stated.header
        first, body = rows[0], [row.cells for row in rows[1:]]
        if self.names_the_ends(first.cells) or (body and _is_words_over_ids(rows)):
            return True
        is_new = not {*first.cells[:2]} & {cell for cells in body for cell in cells[:2]}
        return (
            is_new
            and _is_words(first)
            and judge(first.cells[2:] or [""], [c[2:] for c in body]) is Verdict.HEADER
        )

    def check(self, dialect: Dialect) -> None:
        records = dialect.records
        is_guessed = self.stated.header is None
        if is_guessed and dialect.header and len(records) > 2 and _is_words_over_ids(records):
            line = text.shown(self.file.bytes(records[0].start, records[0].end))
            raise self.file.line_error(
                records[0].start, f"{line} is a second header row, not an edge"
            )

    def doubts(self, dialect: Dialect) -> Iterator[Doubt]:
        """The format's kernel looks at the comments below the first edge."""
        first, header = dialect.first_record, dialect.header
        if header and self.stated.header is None and not starts_with_ids(first):
            is_named = any(map(_QUANTITY_NAME.fullmatch, header.cells[2:]))
            if not (is_named or self.names_the_ends(header.cells)):
                yield (
                    header,
                    "is taken for the header; if it is an edge, give graph_edge:header=false",
                )
        if not header and self.stated.header is None and _may_be_header(dialect.records):
            advice = "if it is the header, give graph_edge:header=true, or else false"
            yield dialect.records[0], f"is read as an edge; {advice}"
        if self.stated.comment is not None or not first or starts_with_ids(first):
            return
        for row in self._rows(dialect.header.end if dialect.header else dialect.top):
            if row.start >= dialect.records[0].start:
                return
            names = [row.cells[0].lstrip(COMMENTS), *row.cells[1:]]
            is_like = self._is_marked(row) and len(names) == len(first) and names[0][:1].strip()
            if is_like and not (self.names_the_ends(names) or names[0][0].isdigit()):
                yield row, COMMENT_ADVICE
                return

    def _rows(self, top: int) -> Iterator[Row]:
        for at, line in text.lines(self.file, top):
            if line.strip(b" \t\r\n,;"):
                yield _row(at, line.decode("latin-1"), self.stated)

    def _is_marked(self, row: Row) -> bool:
        first = self.file.bytes(row.start, row.end).lstrip()[:1].decode("latin-1")
        return first in comment_marks(self.stated)


def comment_marks(stated: Stated) -> str:
    """The characters that begin a comment."""
    return COMMENTS if stated.comment is None else stated.comment


def starts_with_ids(cells: Sequence[str]) -> bool:
    """Whether the first two cells are digits alone."""
    return len(cells) > 1 and grammar.is_digits(cells[0]) and grammar.is_digits(cells[1])


def is_role(name: str) -> bool:
    """Whether this is a word for an edge's end, such as ``sender``."""
    return bool(_ROLE.fullmatch(name))


def has_attributes(cells: Sequence[str]) -> bool:
    """Whether a Python dict follows the two ids, as NetworkX writes by default."""
    return len(cells) == 3 and cells[2].startswith("{") and cells[2].endswith("}")


def _row(at: int, line: str, stated: Stated) -> Row:
    """A line's values, as the format's kernel finds them."""
    content, quote = line.strip(" \r\n"), stated.quote_or_usual
    if content.endswith("}") and (match := _BEFORE_ATTRIBUTES.match(content)):
        source, mark, target = filter(None, match.groups())
        return Row(
            at, at + len(line), mark, (source.strip(), target.strip(), content[match.end() :])
        )
    separator = stated.separator or _separator(content, quote)
    if separator == "\t" and (content.startswith("\t") or "\t\t" in content):
        content = re.sub("^\t*([^\t]+)\t+", "\\1\t", content)
    parts = _cell(separator, quote).findall(content + separator)
    return Row(at, at + len(line), separator, tuple(_value(part, quote) for part in parts))


def _value(cell: str, quote: str) -> str:
    cell = cell.strip(" \t")
    is_quoted = quote and cell.startswith(quote) and re.fullmatch(_quoted(quote), cell)
    return cell[1:-1].replace(2 * quote, quote) if is_quoted else cell


@cache
def _cell(separator: str, quote: str) -> re.Pattern[str]:
    mark, quoted = re.escape(separator), _quoted(quote)
    if separator == BLANKS:
        return re.compile(f"{quoted}[^ \t]*|[^ \t]+" if quote else "[^ \t]+")
    return re.compile(f"( *(?:{quoted})?[^{mark}]*){mark}")


def _quoted(quote: str) -> str:
    mark = re.escape(quote)
    return f"(?:{mark}[^{mark}]*{mark})+" if quote else ""


def _separator(line: str, quote: str) -> str:
    if quote and quote in line:
        line = re.sub(f"(?<![^ \t;,]){_quoted(quote)}", "x", line)
    unquoted = line.strip()
    if _IDS_BETWEEN_BLANKS.match(unquoted):
        return BLANKS
    return next((mark for mark in "\t;," if mark in unquoted), BLANKS)


def _is_words(row: Row) -> bool:
    return len(row.cells) > 1 and all(map(grammar.is_word, row.cells))


def _may_be_header(rows: tuple[Row, ...]) -> bool:
    """Whether no other row has the first row's ends, and that looks like names of columns."""
    if len(rows) < 2:
        return False
    ends, body = rows[0].cells[:2], [row.cells[:2] for row in rows[1:]]
    if any(cell in ends for cells in body for cell in cells):
        return False
    if rows[0].cells == tuple(map(str, range(len(rows[0].cells)))):  # pandas' own names
        cells = zip(*(row.cells for row in rows[1:]), strict=False)
        return any(not any(map(grammar.is_digits, column)) for column in cells)
    return all(map(is_role, ends)) or (
        len(body) > 1
        and _is_words(rows[0])
        and any(
            all(grammar.is_number(cell) or grammar.is_date(cell) for cell in column)
            for column in zip(*body, strict=False)
        )
    )


def _is_words_over_ids(rows: tuple[Row, ...]) -> bool:
    return _is_words(rows[0]) and all(starts_with_ids(row.cells) for row in rows[1:])


def _may_be_title(row: Row, header: Row) -> bool:
    is_full = len(row.cells) == len(header.cells) and all(row.cells)
    return not starts_with_ids(row.cells) and (not is_full or _is_words(row))
