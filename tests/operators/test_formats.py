import csv
import datetime
import io
import random
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from papar_flows import ConfigError, InputError
from support import input_data, operator, papar, parts, run_here, workflow, write
from variants import slow


def sort(source, key, format=None, **options):
    run_here(workflow(operator("s", "Sort", key=key), format=format), source, force=True, **options)
    return parts()[0]


@pytest.mark.parametrize("ranks", [[], *slow(["--ranks", 3])])
def test_figure_8_gives_figure_9(data, ranks):
    paper = data / "paper"
    papar(
        "run",
        paper / "figure8.xml",
        paper / "figure9.idx",
        "out",
        "--num-partitions",
        3,
        "--direct",
        *ranks,
    )
    starts = [np.frombuffer(part[32:], "<i4")[::4].tolist() for part in parts()]
    assert starts == [[566, 1041, 0, 286], [783, 476, 689, 847], [617, 385, 946, 94]]


def test_figure_8_takes_fasta_too(data):
    run_here(
        data / "paper/figure8.xml",
        write("in", b">a\nMKV\n>b\nM\n".ljust(48, b"\n")),
        num_partitions=1,
    )
    assert parts()[0].startswith(b">b\nM\n")


BINARY = """<input id="rows"><input_format>binary</input_format><start_position>3</start_position>
<byte_order>{}</byte_order><element><value name="a" type="int8"/><value name="b" type="uint16"/>
<element name="at"><value name="x" type="float"/><value name="y" type="double"/></element>
<value name="c" type="uint64"/><value name="d" type="long"/><value name="e" type="String" length="3"/>
</element></input>"""


@pytest.mark.parametrize(("order", "sign"), [("little", "<"), ("big", ">")])
@pytest.mark.parametrize(
    ("number", "key"), list(enumerate(["a", "b", "at.x", "at.y", "c", "d", "e"]))
)
def test_binary_records_sort_by_each_type_and_survive_conversion(order, sign, number, key):
    draw = random.Random(number)
    rows = [
        (
            *(
                draw.randint(-128, 127),
                draw.getrandbits(16),
                draw.randint(-99, 99) / 8,
                draw.gauss(0, 1e9),
            ),
            *(
                draw.getrandbits(64),
                draw.getrandbits(64) - 2**63,
                draw.choice([b"b", b"ab", b"abc", b""]),
            ),
        )
        for _ in range(200)
    ]
    write("rows.xml", BINARY.format(order))
    packed = [
        b"".join(struct.pack(f"{sign}bHfdQq3s", *row) for row in r)
        for r in (rows, sorted(rows, key=lambda row: row[number]))
    ]
    assert sort(write("in.dat", b"HDR" + packed[0]), key, "rows") == b"HDR" + packed[1]
    table = write("t.parquet", sort("in.dat", key, "rows", output_format="parquet"))
    assert sort(table, key, output_format="rows") == bytes(3) + packed[1]


def test_a_binary_file_that_ends_in_a_record_is_refused():
    with pytest.raises(InputError, match="in: byte 48: the file ends in the middle of record 2"):
        sort(write("in", bytes(55)), "seq_size", "blast_db")


def test_a_value_that_does_not_fit_its_binary_type_is_refused():
    input_data("small", "binary", [("k", "uint8")])
    with pytest.raises(InputError, match='"k" is 256 in a record, which is no uint8'):
        sort(write("in.csv", "k\n3\n256\n"), "k", output_format="small")


@pytest.mark.parametrize(
    ("ends", "settings", "content", "expected"),
    [
        (("\\t", "\\n"), "", b"# c\n2\tb\r\n\n+1\ta\r\n-3\t", b"-3\t\n+1\ta\r\n2\tb\r\n"),
        (("::", ";"), "", b"2::b:c;1::a;\n", b"1::a;2::b:c;"),
        (("::", ";"), "", b"2::b;1::a", b"1::a;2::b;"),
        (("\\n", "\\n"), "", b"2\n#b\n1\n\n", b"1\n\n2\n#b\n"),
        (
            (",", "\\n"),
            '<header/><comment value="//"/>',
            b"//x\nid,n\n2,#\n//y\n1,a\n",
            b"id,n\n1,a\n2,#\n",
        ),
        ((",", "\\n"), "", b"\xef\xbb\xbfK,V\n2,b\n1,a\n", b"K,V\n1,a\n2,b\n"),
        ((" ", "\\n"), "", b"2 free text\n1 a\n", b"1 a\n2 free text\n"),
    ],
)
def test_text_records_have_any_delimiters(ends, settings, content, expected):
    input_data("rows", "text", [("k", "integer", ends[0]), ("v", "String", ends[1])], settings)
    assert sort(write("in", content), "k", "rows") == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"7", r"\"7\" has no ',' after k"),
        (b"7,a,b", "has more values than the 2 of rows"),
        (b"x,a", 'k is "x", which is not an integer'),
        (b"3000000000,a", "not an integer that fits int32"),
    ],
)
def test_a_bad_text_record_is_named_with_its_line(line, message):
    input_data("rows", "text", [("k", "integer", ","), ("v", "String", "\\n")])
    with pytest.raises(InputError, match=f"^in:901: .*{message}"):
        sort(write("in", b"1,a\n" * 900 + line + b"\n2,b\n"), "k", "rows")


def csv_text(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue().encode()


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("key", [*slow(0, 1), 2])
def test_csv_equals_pythons_own_reader_and_writer(delimiter, quoting, key):
    draw = random.Random(key)
    header = ["n", "x", "a note"]
    rows = [
        [draw.randint(-50, 50), draw.random(), "".join(draw.choices('a,;\n" é', k=4))]
        for _ in range(300)
    ]
    dialect = {"delimiter": delimiter, "quoting": quoting}
    write("in.csv", b"\xef\xbb\xbfA title\r\n\r\n" + csv_text([header, *rows], **dialect))
    rows.sort(key=lambda row: row[key])
    assert sort("in.csv", header[key], memory="8K") == csv_text([header, *rows], **dialect)
    table = write("t.parquet", sort("in.csv", header[key], output_format="parquet"))
    assert [[*row.values()] for row in pq.read_table(table).to_pylist()] == rows
    again = csv.reader(io.StringIO(sort(table, "n", output_format="csv").decode(), newline=""))
    assert [[int(n), float(x), note] for n, x, note in [*again][1:]] == sorted(
        rows, key=lambda row: row[0]
    )


def test_csv_numbers_may_be_missing_widen_late_and_have_decimal_commas():
    body = "5;a\n" * 3000
    assert (
        sort(write("in.csv", f"k;v\n;b\n{body}4,5;c\n"), "k") == f"k;v\n4,5;c\n{body};b\n".encode()
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,2,3", "has 3 values"),
        ('1,"open', "never closed"),
        ('1,"a"b', "after a closing quote"),
        ("x,1", "not a number"),
    ],
)
def test_a_bad_csv_row_is_named_with_its_line(line, message):
    with pytest.raises(InputError, match=f"^in.csv:3002: .*{message}"):
        sort(write("in.csv", "k,v\n" + "1,a\n" * 3000 + f"{line}\n2,b\n"), "k")


def test_csv_files_with_other_columns_are_united_by_their_names():
    write("in/a.csv", "k,v,e\n2,007,\n")
    write("in/b.csv", "\ufeffnew,v,k,e\r\n1.5,8,1,3\r\n")
    write("in/c.csv", "k\n3\n")
    made = run_here(workflow(operator("s", "Sort", key="k")), "in")
    assert parts() == [b"k,v,e,new\n1,8,3,1.5\n2,007,,\n3,,,\n"]
    assert made["warnings"] == [
        "in/a.csv:1: the files' columns differ, so all rows are written anew from their values"
    ]
    write("in/d.csv", "x,y\n1,2\n")
    with pytest.raises(InputError, match=r"d.csv:1: the columns are x, y"):
        run_here("flow.xml", "in", "other")


def test_parquet_keeps_its_schema_and_its_bytes_do_not_depend_on_the_ranks():
    draw = random.Random(1)
    table = pa.table(
        {
            "k": pa.array([draw.choice([None, *range(2000)]) for _ in range(5000)], pa.int16()),
            "tag": pa.array(draw.choices(["x", "y", "z", None], k=5000)).dictionary_encode(),
            "day": [datetime.date(2020, 1, draw.randint(1, 28)) for _ in range(5000)],
            "list": [[i, None] if i % 3 else None for i in range(5000)],
        }
    )
    pq.write_table(table, "in", row_group_size=300)
    workflow(
        operator("s", "Sort", target="t", key="day,k"),
        operator("d", "Distribute", "t", policy="cyclic"),
    )
    run_here("flow.xml", "in", "one")
    papar("run", "flow.xml", "in", "out", "--ranks", 3, "--memory", "300K", "--direct")
    assert parts() == parts("one")
    first = pq.read_table("out/part-00000.parquet")
    assert first.schema == pq.read_schema("in")
    assert (
        first.to_pylist()
        == table.sort_by([("day", "ascending"), ("k", "ascending")]).to_pylist()[::2]
    )
    with pytest.raises(InputError, match="cut: this is not whole Parquet"):
        sort(write("cut", parts()[0][:-20]), "k")


def test_a_dropped_field_is_not_written_and_cannot_be_used():
    drop = '<addon operator="drop" attr="k"/>'
    write("in.csv", 'k,v\n2,"b,"\n1,\n')
    run_here(workflow(operator("s", "Sort", key="k", more=drop)), "in.csv")
    assert parts() == [b'v\n""\n"b,"\n']
    workflow(
        operator("s", "Sort", target="t", key="v", more=drop), operator("g", "Group", "t", key="k")
    )
    with pytest.raises(ConfigError, match=r'flow.xml:5: there is no field "k"'):
        run_here("flow.xml", "in.csv", "other")


def test_a_sum_that_overflows_is_an_error():
    input_data("sums", "text", [("t", "long", "\\n")])
    flow = workflow(
        operator("s", "Sort", key="k", more='<addon operator="sum" value="k" attr="t"/>')
    )
    with pytest.raises(InputError, match="does not fit in 64 bits"):
        run_here(flow, write("in.csv", "k\n" + f"{2**62}\n" * 2), output_format="sums")


def test_a_record_that_meets_no_condition_is_an_error():
    flow = workflow(
        operator(
            "s", "Split", target="$output_path/a,$output_path/b", key="k", policy="{<,2},{>,2}"
        )
    )
    with pytest.raises(InputError, match='k "2" meets none of the conditions'):
        run_here(flow, write("in.csv", "k\n1\n2\n3\n"))


def test_a_stray_cell_among_numbers_is_named_rather_than_sorted_as_text():
    write("in.csv", "k,v\n10,a\n9,b\n#DIV/0!,c\n8,d\n7,e\n")
    with pytest.raises(InputError, match=r'in.csv:4: k is "#DIV/0!"'):
        sort("in.csv", "k")
    assert sort("in.csv", "v").count(b"\n") == 6
