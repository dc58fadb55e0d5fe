"""The guesser of separators, titles, headers and numbers, on heads alone."""

from pathlib import Path

import numpy as np
import pytest

from papar_flows.api import InputError, InputFile
from papar_operators.sniffing import grammar, sniff
from papar_operators.sniffing.csv_head import CsvHead, column_cells, column_names
from papar_operators.sniffing.declared_head import TabbedHead
from papar_operators.sniffing.edge_head import EdgeHead
from papar_operators.sniffing.parameter_head import LinkHead, MatrixHead
from papar_operators.sniffing.stated import Stated


def csv(data, **stated):
    return CsvHead("in", data, True, Stated(**stated))


def edges(data):
    file = InputFile("in", Path("in"), np.frombuffer(data, np.uint8))
    return EdgeHead(file, lambda cells: [cell.lower() for cell in cells[:2]] == ["from", "to"])


@pytest.mark.parametrize(
    ("head", "separator", "titles", "header", "first_record", "start"),
    [
        (csv(b"a,b\n1,2\n"), ",", 0, ("a", "b"), ("1", "2"), 4),
        (csv(b"\n1\t2\n3\t4\n"), "\t", 0, None, ("1", "2"), 1),
        (csv(b"\xef\xbb\xbfa;b\r\n1,5;2\r\n"), ";", 0, ("a", "b"), ("1,5", "2"), 8),
        (csv(b"sep=|\na,b|c\n1|2\n"), "|", 0, ("a,b", "c"), ("1", "2"), 12),
        (csv(b'Sales,\n# c\n"a\nb",c\n1,2\n'), ",", 2, ("a\nb", "c"), ("1", "2"), 19),
        (csv(b"1,5;2,5\n3,5;4,5\n"), ";", 0, None, ("1,5", "2,5"), 0),
        (csv(b"1.5 2\n3 4\n"), " ", 0, None, ("1.5", "2"), 0),
        (csv(b"a,b\nc,d\n", header=False), ",", 0, None, ("a", "b"), 0),
        (csv(b"a,b;c\n", separator=";"), ";", 0, ("a,b", "c"), (), 6),
        (csv(b""), ",", 0, None, (), 0),
        (edges(b"# c\n\n1 2\n"), " ", 0, None, ("1", "2"), 5),
        (edges(b"My graph\nFrom,To\nx\ty\n"), "\t", 1, ("From", "To"), ("x", "y"), 17),
        (edges(b"u;v\n1;2\n"), ";", 0, ("u", "v"), ("1", "2"), 4),
        (edges(b"u v\nx y\n"), " ", 0, None, ("u", "v"), 0),
        (edges(b"%%MatrixMarket\n3 3 1\n1 2\n"), " ", 1, None, ("1", "2"), 21),
        (TabbedHead(b"a\t\tb,c\nd\n"), "\t", 0, None, ("a", "", "b,c"), 0),
        (MatrixHead(["Run 7 of 9", "x,y", "", "1,2 # c"]), "", 2, None, ("1", "2"), 3),
        (MatrixHead(["1 x", "1 2"]), "", 0, None, ("1", "x"), 0),
        (MatrixHead(["x y"]), "", 1, None, (), 0),
        (LinkHead(["host;host;speed", "'a';b;1,5"]), "", 1, None, ("a", "b", "1.5"), 1),
        (LinkHead(["# one host", "a"]), "", 1, None, (), 0),
    ],
)
def test_titles_and_a_header_are_told_from_records(
    head, separator, titles, header, first_record, start
):
    dialect = sniff(head)
    assert (dialect.separator, len(dialect.titles), dialect.start) == (separator, titles, start)
    assert (dialect.header and dialect.header.cells, dialect.first_record) == (header, first_record)


@pytest.mark.parametrize(
    ("head", "message"),
    [
        (csv(b"a,b\n1,\0\n"), "in:2: this is not text"),
        (CsvHead("in", b"a,b,c", False), "in:1: the first row has over 5 bytes"),
        (edges(b"from to\nu v\n1 2\n3 4\n"), 'in:2: "u v" is a second header row'),
    ],
)
def test_a_head_that_would_be_misread_is_refused(head, message):
    with pytest.raises(InputError, match=message):
        sniff(head)


def test_csv_columns_get_distinct_names_and_their_types():
    dialect = sniff(csv(b"#id;x;x;\n1;1,5;007;a\nNA;2;8;b\n"))
    assert column_names(dialect) == ("id", "x", "x_3", "column4")
    dtypes = [grammar.column_dtype(cells, decimal_comma=True) for cells in column_cells(dialect)]
    assert dtypes == ["i8", "f8", "S", "S"]


@pytest.mark.parametrize(
    ("test", "accepted"),
    [
        (grammar.is_number, "0 -12 007 .5 5. 1E-3 NaN"),
        (grammar.is_quantity, "0 -12 .5 5. 1E-3 NaN"),
        (grammar.is_weight, "0 -12 007 .5 1E-3"),
        (grammar.is_integer, "0 -12"),
        (grammar.is_digits, "0 007"),
    ],
)
def test_each_kind_of_number_is_a_part_of_one_grammar(test, accepted):
    cells = ["0", "-12", "007", ".5", "5.", "1E-3", "NaN", "", ".", "--1", "1e", "1,5", "1_0"]
    assert list(filter(test, cells)) == accepted.split()
