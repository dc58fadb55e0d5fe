"""Signs that a file which reads as an edge list was meant as something else."""

import re
from pathlib import Path

import numpy as np

from papar_flows.api import Column, InputFile, Payload, columns, text
from papar_graph.formats import signatures
from papar_graph.formats.edge_columns import SOURCE_NAME
from papar_operators.sniffing import Dialect, grammar
from papar_operators.sniffing.edge_head import has_attributes, starts_with_ids
from papar_operators.sniffing.stated import spelled

_MARK = r"\xef\xbb\xbf.*"
_AMONG_NUMBERS = r"\d+\.0+|\d+([,; ]+\d*)+|\[[\d, ]*\]|-+>|--|NA|N/A|n/a|NaN|nan|NULL|null|None|\\N"
_FIRST_BYTES = {False: b"\xef", True: b"\xef0123456789[-Nn\\FfIiSsUuVv"}
_UNDIRECTED = re.compile(rb"(?im)^(?:% *sym\b|# *undirected graph)")
_OPEN_BRACKET = re.compile(r"[(\[{][^)\]}]*")
_DICT_AFTER_SPACE = re.compile(rb"[^\t{]*[^\s,;{] +\{(['\"].*|(?>.+?: ).*)?\}\s*")
ONE_WAY = (
    "the graph is said to be undirected, but each edge is read one way; "
    "graph_edge:symmetric=true adds each edge's reverse, and false says that none is meant"
)


def of_ids(file: InputFile, values: Payload, ids: Column, among_numbers: bool) -> None:
    """Warn of the first name that is more likely a number's other spelling, a gap, a list or a header."""
    if isinstance(ids, np.ndarray):
        return
    may_begin = np.zeros(256, bool)
    may_begin[list(_FIRST_BYTES[among_numbers])] = True
    if not len(rows := np.flatnonzero(may_begin[file.data[values.starts]])):
        return
    import pyarrow.compute as pc

    header = "" if "header" in file.log.warnings else f"|{SOURCE_NAME}"
    pattern = f"^({_MARK}|{_AMONG_NUMBERS}{header})$" if among_numbers else f"^{_MARK}"
    index = pc.index(pc.match_substring_regex(columns.take(ids, rows), pattern), True).as_py()
    if index >= 0:
        at, cell = text.cell_at(values, int(rows[index]))
        cause = "is read as the name of a vertex of its own; if that is meant, give graph_edge:kind=edges"
        file.log.warn("id", at, f"{cell} {cause}")


def of_direction(file: InputFile, dialect: Dialect) -> None:
    """Warn if KONECT's or SNAP's heading, or Gephi's column, says that edges run both ways."""
    start = dialect.records[0].start if dialect.records else 0
    if heading := _UNDIRECTED.search(file.bytes(0, start)):
        start = heading.start()
    elif not (dialect.header and "Undirected" in dialect.first_record[2:]):
        return
    file.log.warn("direction", start, ONE_WAY)


def of_banner(file: InputFile) -> None:
    """Warn if a heading mentions Matrix Market, but is not its banner."""
    if banner := re.search(rb"(?i)%\W*matrix ?market", file.bytes(0, 1 << 10)):
        cause = "this is not Matrix Market's banner, so the lines are read as a plain edge list"
        file.log.warn("banner", banner.start(), f"{cause}; graph_edge:kind=edges confirms it")


def of_matrix(file: InputFile, dialect: Dialect) -> None:
    """Refuse a matrix written in full; or warn, if it is so small that edges could look like it."""
    if size := signatures.matrix_size([row.cells for row in dialect.records]):
        at = dialect.records[0].start
        advice = "save it as Matrix Market, or if these are edges, give graph_edge:kind=edges"
        if size > 3:
            raise file.line_error(at, f"this looks like a matrix, which is not read; {advice}")
        file.log.warn("matrix", at, f"this may be a matrix, but is read as edges; {advice}")


def of_split_names(file: InputFile, dialect: Dialect) -> None:
    """Refuse lines such as ``(1, 2)``, and NetworkX's ``New York Boston {}``."""
    if not (rows := dialect.records) or starts_with_ids(rows[0].cells):
        return
    if rows[0].separator != "\t" and all(_OPEN_BRACKET.fullmatch(row.cells[0]) for row in rows):
        cause = "the first name ends within brackets"
    elif not has_attributes(rows[0].cells) and all(
        _DICT_AFTER_SPACE.fullmatch(file.bytes(row.start, row.end)) for row in rows
    ):
        cause = "there are not two names before the attributes"
    else:
        return
    advice = "write only a tab between the names, or if they are read rightly, give graph_edge:kind=edges"
    raise file.line_error(rows[0].start, f"{cause}; {advice}")


def of_padding(file: InputFile, dialect: Dialect) -> None:
    """Warn if a comma or a semicolon stands before each line's first tab."""
    marks = {row.cells[0][-1:] for row in dialect.records}
    if marks in ({","}, {";"}):
        cause = "each first name is read with the mark at its end"
        advice = f"give graph_edge:separator={spelled(marks.pop())}, or else kind=edges"
        file.log.warn("id", dialect.records[0].start, f"{cause}; {advice}")


def of_lists(file: InputFile, dialect: Dialect) -> None:
    """Warn if a target is a list of the sources, or the edges run across two long rows."""
    rows = [row for row in dialect.records if len(row.cells) > 1]
    sources = {row.cells[0] for row in rows}
    if len(rows) == 2 and len(rows[0].cells) > 8 and all(map(grammar.is_digits, rows[0].cells)):
        cause = "two rows are read as two edges; if each column is an edge, transpose them"
        file.log.warn("id", rows[0].start, f"{cause}, or else give graph_edge:kind=edges")
    elif not any("," in source or grammar.is_digits(source) for source in sources):
        for row in (row for row in rows if "," in row.cells[1]):
            names = {name.strip(" []'") for name in row.cells[1].split(",")}
            if (names - {row.cells[0]}) & sources:  # but not Texas to "Austin, Texas"
                cause = "the target is read as one name, but looks like a list"
                advice = "write each edge on a line of its own, or give graph_edge:kind=edges"
                file.log.warn("id", row.start, f"{cause}; {advice}")
                return


def of_relations(file: InputFile, dialect: Dialect) -> None:
    """Warn if the lines look like ``a KIND b``, as in SIF and in knowledge graphs."""
    rows = [row.cells for row in dialect.records if len(row.cells) > 2]
    firsts, middles, thirds = ({cells[i] for cells in rows} for i in range(3))
    if not rows or any(map(grammar.is_number, middles)) or middles & (firsts | thirds):
        return
    are_names = not any(grammar.is_number(cell) or grammar.is_date(cell) for cell in thirds)
    are_verbs, recur = not any(map(grammar.has_digit, middles)), bool(firsts & thirds)
    are_ends = (are_names or are_verbs) if recur else are_names and are_verbs and len(middles) == 1
    if are_ends and len(middles) < len(thirds):
        cause = "the second column is read as the target, but looks like a kind of edge"
        advice = "give graph_edge:source=1,target=3, or else kind=edges"
        file.log.warn("id", dialect.records[0].start, f"{cause}; {advice}")


def of_row_names(file: InputFile, dialect: Dialect) -> None:
    """Warn if the header is one name short and no two lines begin alike, as R writes a table."""
    rows = [row.cells for row in dialect.records]
    if not (dialect.header and rows) or len({cells[0] for cells in rows}) < len(rows):
        return
    thirds = [cells[2].replace(",", ".") for cells in rows if len(cells) == 3]
    if all(map(grammar.is_number, thirds)) and any(map(grammar.decimals, thirds)):
        return  # a weight without a name
    if all(len(cells) > 2 and len(cells) - 1 == len(dialect.header.cells) for cells in rows):
        cause = "the header is one name short, so the first column may be the rows' names"
        advice = "if so, give graph_edge:source=2,target=3, or else source=1,target=2"
        file.log.warn("source", dialect.header.start, f"{cause}; {advice}")


def of_sizes(file: InputFile, dialect: Dialect, edges: int) -> None:
    """Warn if the first line has the numbers of the vertices and of the other lines."""
    first, others = dialect.first_record, [c for row in dialect.records[1:] for c in row.cells[:2]]
    if dialect.header or len(first) != 2 or first[1] != str(edges - 1) or edges < 3:
        return
    ids = [int(cell[:20]) for cell in (first[0], *others) if grammar.is_digits(cell)]
    if len(ids) > len(others) and max(ids) == ids[0]:
        cause = "this is read as an edge; if it counts the vertices and the edges, give "
        file.log.warn(
            "sizes", dialect.records[0].start, f"{cause}graph_edge:skip=1, or else skip=0"
        )


def of_vertex_file(file: InputFile) -> None:
    """Warn of Graphalytics' ``NAME.v``, if compression keeps it from being read with the edges."""
    stem = re.fullmatch(r"(.*)\.e(\.\w+)?", file.name)
    names = (f"{stem[1]}.v{suffix}" for suffix in ("", stem[2] or ".gz")) if stem else ()
    for name in (name for name in names if Path(name).is_file() and Path(name).stat().st_size):
        cause = f"{name} is not read; unpack both files, or give graph_edge:isolated=false"
        file.log.warn("vertices", 0, cause)
