"""Every line of every text format is counted, and the manifest's version says who can read it."""

import random

import pytest

from papar_flows import InputError
from support import input_data, operator, papar, run_here, workflow, write


def deal(name, content, **options):
    flow = workflow(operator("d", "Distribute", policy="block"))
    return run_here(flow, write(name, content), force=True, **options)


@pytest.mark.parametrize("seed", range(4))
def test_the_lines_of_fasta_add_up(seed):
    draw, end = random.Random(seed), "\r\n" if seed % 2 else "\n"
    body = ["MKV" * 30, "M", "", "; a remark", "10 MKV*", "M" * 63, "M" * 64, "MK; a remark"]
    lines = [line for i in range(200) for line in (f">s{i}", *draw.sample(body, i % 8))]
    made = deal("in.fa", end.join(["; made up", "", *lines, "M"]), memory="16K")
    counts = {"records": len(lines) + 1, "comments": 1, "blank": 1, "headers": 0, "titles": 0}
    assert made["input_lines"] == counts


@pytest.mark.parametrize(("seed", "many"), [(0, 12), (1, 12), (2, 2000), (3, 2000)])
def test_lines_count_alike_above_the_header_and_below(seed, many):
    draw, end = random.Random(seed), "\r\n" if seed % 2 else "\n"
    comments, blanks = ["# a remark", "#", "% another"], ["", " ", "\t \t"]
    above, below = (draw.choices(comments + blanks, k=many) for _ in range(2))
    lines = [*above, "source target", "1 2", *below, "2 3", ""]
    made = deal("in.txt", end.join(lines), input_format="graph_edge")
    blank = sum(line in blanks for line in above + below)
    counts = {"records": 2, "comments": 2 * many - blank, "blank": blank, "headers": 1, "titles": 0}
    assert made["input_lines"] == counts


@pytest.mark.parametrize("cut", ["lines", "words", "links"])
def test_the_lines_of_plain_text_add_up(cut):
    made = deal("in.txt", "one <a b>\n\nthree\n" * 900, input_format=f"passages:{cut}")
    assert sum(made["input_lines"].values()) == 2700


@pytest.mark.parametrize("at", [0, 2])
def test_a_default_comment_that_could_be_a_record_is_named(at):
    values, lines = [("tag", "String", ","), ("n", "integer", "\\n")], ["a,1\n", "b,2\n"]
    text = "# remarks, and more\n#tag,n\n" + "".join([*lines[:at], "#rust,3\n", *lines[at:]])
    input_data("tags", "text", values)
    (warning,) = deal("in.txt", text, input_format="tags")["warnings"]
    assert warning.startswith(f'in.txt:{at + 3}: "#rust,3" is left out as a comment')
    input_data("tags", "text", values, '<comment value="#"/>')
    assert deal("in.txt", text, input_format="tags")["warnings"] == []


@pytest.mark.parametrize(
    ("name", "content", "format", "version"),
    [
        ("in.csv", "k,v\n1,2\n3,4\n", None, 1),
        ("in.csv", "a,b\nc,d\n", "csv:header=false", 2),
        ("in.csv", 'k,v\n"a,b\nc",d\n', "csv:quote=none", 2),
        ("in.txt", "1 2 0.5\n2 3 1\n", "graph_edge", 1),
        ("in.txt", "1 2\n2 3\n", "graph_edge:source=2,target=1", 2),
        ("in.txt", "#a b\nb c\n", "graph_edge:comment=none", 2),
        ("in.txt", "1;2;0,5\n2;3;1\n", "graph_edge", 2),
    ],
)
def test_partitions_that_need_their_dialect_have_version_2(name, content, format, version):
    made = deal(name, content, input_format=format)
    assert made["format_version"] == version
    assert deal_again()["records"] == made["records"]


def deal_again():
    return run_here(workflow(operator("d", "Distribute", policy="block")), "out", "again")


def test_version_2_is_verified():
    deal("in.csv", "a,b\nc,d\n", input_format="csv:header=false")
    assert "2 records" in papar("verify", "out").stdout


@pytest.mark.parametrize("rows", [2, 3000])
@pytest.mark.parametrize("number", ["5", "5.5"])
def test_a_repeated_header_in_a_column_of_numbers_is_named_as_such(rows, number):
    flow, table = workflow(operator("s", "Sort", key="k")), "id,k\n" + f"a,{number}\n" * rows
    with pytest.raises(InputError, match=f"in.csv:{rows + 2}: this line repeats the header"):
        run_here(flow, write("in.csv", table * 2))
    with pytest.raises(InputError, match=f'in.csv:{rows + 2}: k is "word"'):
        run_here(
            flow, write("in.csv", table + "a,word\n" + table), input_format="csv:types=k:float"
        )


def test_a_repeated_header_is_named_in_declared_text_and_in_an_edge_list():
    layout = input_data("t", "text", [("id", "string", ","), ("k", "integer", "\\n")])
    flow = workflow(operator("s", "Sort", key="k"))
    with pytest.raises(InputError, match=r"in\.txt:3: this line repeats the header"):
        run_here(flow, write("in.txt", "id,k\na,1\n" * 2), input_format=str(layout))
    with pytest.raises(InputError, match=r"e\.csv:3: this line repeats the header"):
        run_here("sssp", write("e.csv", "from,to,weight\n1,2,0.5\n" * 2), source=1)


@pytest.mark.parametrize("first", ["id,k\n", '"id","k"\n'])
@pytest.mark.parametrize("second", ["id,k\r\n", '"id","k"\n', '\ufeff"id",k\n'])
def test_a_repeated_header_is_found_however_the_two_files_were_saved(first, second):
    content = f"{first}a,1\nid,k2\nid,\n{second}b,2\n".encode()
    (warning,) = deal("in.csv", content, input_format="csv:header=true")["warnings"]
    assert warning.startswith("in.csv:5: ") and "repeats the header" in warning
