"""What is guessed of a CSV file gives the right rows and values, or is said."""

import csv
import io
import random
import re
import shutil
from decimal import Decimal

import numpy as np
import pyarrow.parquet as pq
import pytest

from papar_flows import ConfigError, InputError
from papar_flows.api import Payload, columns
from papar_flows.api.internal import Spelling
from support import manifest, operator, papar, parts, run_all, run_here, workflow, write

# More rows than are looked at for a guess.
FILLER = "".join(f"{i},x\n" for i in range(1, 2100))


def deal(content, name="in.csv", output="out", **options):
    flow = workflow(operator("d", "Distribute", policy="block"))
    source = write(name, content) if content is not None else name
    return run_here(flow, source, output, force=True, **options)


def sort(content, key="k", **options):
    flow = workflow(operator("s", "Sort", key=key))
    return run_here(flow, write("in.csv", content), force=True, **options)


def group_count(content, **options):
    """How many groups there are, from dealing one to each partition."""
    flow = workflow(
        operator("g", "Group", target="t", shape="pack", key="k"),
        operator("d", "Distribute", "t", policy="cyclic"),
    )
    made = run_here(flow, write("in.csv", content), num_partitions=9, force=True, **options)
    return sum(partition["records"] > 0 for partition in made["partitions"])


def table(content, name="in.csv", **options):
    """The values, as they reach Parquet."""
    deal(content, name, output_format="parquet", num_partitions=1, **options)
    return [[*row.values()] for row in pq.read_table("out/part-00000.parquet").to_pylist()]


def said():
    (warning,) = manifest()["warnings"]
    return warning


@pytest.mark.parametrize(
    ("content", "header", "records"),
    [
        ("8,,\n9,,\n10,2.5,1\n", "", 3),
        ("ann,31\nbob,45\nann,8\n", "", 3),
        ("名前,1月\n田中,20\n", "名前,1月\n", 1),
        ("word,count\nthe,10\nword,5\n", "word,count\n", 2),
        ("0.5,NA,2021-05-01\n1.5,3,2021-05-02\n", "", 2),
        ("01067,5\n04109,7\n", "", 2),
        ("2021-05-01 10:00,up\n2021-05-01 10:05,up\n", "", 2),
        ("1,€5\n2,€17.50\n", "", 2),
        ("name,town\nann,Ayr\nbob,Ely\n", "name,town\n", 2),
        ("land,2019,2020\nPeru,5.5,6\nChad,1,2\n", "land,2019,2020\n", 2),
        ("land,1/22/20\nPeru,5\nChad,1\n", "land,1/22/20\n", 2),
        (",0,1\n0,5,6\n1,7,8\n", ",0,1\n", 2),
        (",2022,2021\na,5,6\nb,7,8\n", ",2022,2021\n", 2),
        ("1,\\N,\\N\n2,10,4\n3,9,5\n", "", 3),
        (",paid\nann,1999\nbob,35\ncy,8\n", ",paid\n", 3),
        ("name,age\nann,?\na,1\nb,2\nc,3\nd,4\n", "name,age\n", 5),
        ("Stock,,\nitem,n,kg\nnail,5,1.5\n", "item,n,kg\n", 1),
        ("n,town\n1,Ayr,\n2,Ely,\n", "n,town\n", 2),
        ("n,town,\n1,Ayr\n2,Ely\n", "n,town,\n", 2),
    ],
)
def test_a_header_is_told_from_a_record_without_a_warning(content, header, records):
    made = deal(content)
    assert (made["records"], made["warnings"]) == (records, [])
    assert all(part.startswith(header.encode()) for part in parts())
    body = b"".join(part[len(header.encode()) :] for part in parts())
    assert body.decode() == "".join(content.splitlines(True)[-records:])


@pytest.mark.parametrize(
    ("content", "warning", "settings", "records"),
    [
        ("ann,Ayr\nbob,Ayr\n", "1: .* csv:header=false", "header=false", 2),
        ("1,unknown\n2,5\n3,6\n", "1: .* csv:header=false", "header=no", 3),
        ("ann,31\nbob,45\n", "1: .* csv:header=true", "header=false", 2),
        ("ann,,\nbob,2.5,1\ncy,3.5,2\n", "1: .* csv:header=true", "header=false", 3),
        ("gene,0,6,12\nabc,5,2,3\n", "1: .* taken for the header", "header=true", 1),
        ("name,25%,50%\nabc,1.5,2.5\n", "1: .* taken for the header", "header=true", 1),
        ("name,town,\nann,Ayr,1\n", "1: .* taken for the header", "header=true", 1),
        ("0,1,2\n5,6,7\n", "1: .* csv:header=true", "header=true", 1),
        (",10,1,0.1\na,5,6,7\n", "1: .* csv:header=true", "header=true", 1),
        (",v,v\n,sum,max\ng,,\na,9,2\nb,1,1\n", "2: .* one header row", "header=true", 4),
        (",1999\n5,35\n", "1: .* csv:header=true", "header=false", 2),
        ("Wert\n10,5\n9,25\n", "1: .* decimal commas", "separator=semicolon", 2),
        ("ann,,\nbob,x,y\ncy,z,w\n", "1: .* csv:skip=0", "skip=0,header=false", 3),
        ('n,t,k\n1,"Low,5\n2,mid,6\n3,7",8\n', "2: .* csv:quote=none", "quote=none", 3),
    ],
)
def test_a_doubt_is_a_warning_that_names_its_parameter(content, warning, settings, records):
    deal(content)
    assert re.match(f"in.csv:{warning}", said())
    made = deal(content, input_format=f"csv:{settings}")
    assert (made["records"], made["warnings"]) == (records, [])


def test_quotes_between_tabs_may_be_text():
    content = 'n\tt\n1\t"Go," he said\n2\t5" nail\n'
    assert table(content, "in.tsv") == [[1, '"Go," he said'], [2, '5" nail']]
    assert manifest()["warnings"] == []
    content = 'n\tt\n1\t"Low\n2\tmid\n3\t7"\n'
    assert table(content, "in.tsv") == [[1, '"Low'], [2, "mid"], [3, '7"']]
    assert said().startswith("in.tsv:2: ") and said().endswith("csv:quote=double")
    assert table(content, "in.tsv", input_format='csv:quote="') == [[1, "Low\n2\tmid\n3\t7"]]


def test_a_header_in_the_middle_of_joined_files_is_said():
    deal("k,v\n1,a\nk,v\n2,b\n3,c\n4,d\n5,e\n")
    assert said().startswith('in.csv:3: "k,v" repeats the header, and is read as a record; if')


def test_every_guess_has_a_parameter():
    content = "Report\nof May\n// a\n'a|b'|1,5|007\n// b\n'it''s'|2|8\n"
    settings = "csv:separator=|,quote=single,comment=//,skip=2,header=false,decimal=,"
    options = {"input_format": f"{settings},types=column3:integer,column1:string"}
    assert table(content, **options) == [["a|b", 1.5, 7], ["it's", 2, 8]]
    lines = {"records": 2, "headers": 0, "titles": 2, "comments": 2, "blank": 0}
    assert (manifest()["input_lines"], manifest()["warnings"]) == (lines, [])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("separator=::", "one ASCII character"),
        ("decimal=;", "choose from point, comma"),
        ("types=kk:string", 'no column "kk"'),
        ("types=k:text", "write NAME:TYPE"),
        ("heder=false", 'did you mean "has'),
    ],
)
def test_a_wrong_parameter_is_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        deal("k,v\n1,a\n", input_format=f"csv:{settings}")


def test_a_workflow_may_state_several_parameters():
    flow = workflow(
        operator("s", "Sort", key="column1"), format="csv:separator=,,header=false, rows"
    )
    run_here(flow, write("in.csv", "b,x\na,y\n"))
    assert parts() == [b"a,y\nb,x\n"]


def test_an_output_is_read_as_its_input_was():
    deal(
        'a\t"x\nb\ty\nc\tz"\nd\tw\n', "in.tsv", "first", input_format="csv:header=false,quote=none"
    )
    made = deal(None, "first")
    assert (made["records"], made["warnings"], parts()) == (4, [], parts("first"))


def test_codes_stay_text_in_a_partition_that_has_only_numbers():
    deal("k,v\n12,a\n13,b\n007,c\n014,d\n", output="first")
    assert table(None, "first") == [["12", "a"], ["13", "b"], ["007", "c"], ["014", "d"]]


def test_the_lines_of_several_files_add_up():
    write("in/a.csv", '\ufeffsep=;\nStock\n\n# by hand\nk;v\n1;"a\n\nb"\n\n2;c')
    write("in/b.csv", "k;v\r\n \r\n3;d\r\n")
    lines = {"records": 5, "headers": 2, "titles": 2, "comments": 1, "blank": 3}
    assert deal(None, "in")["input_lines"] == lines


@pytest.mark.parametrize("cell", ["01234", "0x1F", "65+", "-007", "00.5"])
def test_a_late_value_that_is_no_plain_number_is_an_error(cell):
    with pytest.raises(InputError, match=r"^in.csv:2101: k is .* csv:types=k:string"):
        sort(f"k,v\n{FILLER}{cell},y\n")


@pytest.mark.parametrize("late", ["1.5", str(2**63 + 5)])
@pytest.mark.parametrize("memory", ["1G", "16K"])
def test_large_integers_never_become_floats(late, memory):
    body = f"k,v\n{2**62 + 3},a\n{2**62 + 1},b\n{FILLER}"
    with pytest.raises(InputError, match=r"^in.csv:\d+: k is \"\d+\", which would change"):
        sort(f"{body}{late},c\n", memory=memory)


def test_keys_of_64_bits_sort_exactly_once_they_are_unsigned():
    keys = [2**63 + 5, 2**62 + 3, 2**63 + 4, 2**62 + 1, 7]
    sort("k\n" + "".join(f"{key}\n" for key in keys), input_format="csv:types=k:unsigned")
    assert parts()[0].split()[1:] == [b"%d" % key for key in sorted(keys)]


def test_codes_with_points_stay_apart():
    assert group_count("k,v\n410.1,a\n410.10,b\n003.2,c\n599.0,d\n599.0,e\n") == 4
    assert manifest()["warnings"] == []
    versions = "k,v\n3.1,a\n3.10,b\n3.9,c\n"
    assert group_count(versions) == 2
    assert said().startswith('in.csv:3: k is "3.10", which as a number is 3.1; csv:types=k:string')
    assert group_count(versions, input_format="csv:types=k:string") == 3
    assert (group_count("k,v\n3.10,a\n3.25,b\n3.10,c\n"), manifest()["warnings"]) == (2, [])


def test_digits_that_a_float_loses_are_said():
    content = "k,v\n0.1,a\n98765432109876543.21,b\n"
    table(content)
    assert said().startswith('in.csv:3: k is "98765432109876543.21", which has more digits')
    assert table(content, input_format="csv:types=k:string")[1][0] == "98765432109876543.21"


def test_a_number_is_inexact_if_its_double_prints_other_digits():
    draw, outcomes = random.Random(1), set()
    for _ in range(3000):
        digits = str(draw.randrange(10**14, 10 ** draw.randint(15, 19)))
        point = draw.randint(1, len(digits))
        cell = draw.choice([f"{digits[:point]}.{digits[point:]}".rstrip("0"), digits])
        cell = draw.choice([cell, cell, np.format_float_positional(float(cell))]).rstrip(".")
        error = abs(Decimal(float(cell)) - Decimal(cell)).scaleb(len(cell.partition(".")[2]))
        spelling = Spelling.of(Payload.of_text(columns.fixed_as_text(np.array([cell.encode()]))))
        is_inexact = (spelling.inexact_decimal, spelling.inexact_integer) != (None, None)
        assert is_inexact == (error > 0.501), cell
        outcomes.add(is_inexact)
    assert outcomes == {False, True}


@pytest.mark.parametrize(
    ("cells", "warns"),
    [
        (["$100.5", "$9", "$20"], True),
        (["100 €", "9 €"], True),
        (["100%", "9%"], True),
        *(([f"12{gap}000", f"1{gap}200{gap}€", "950"], True) for gap in " \xa0\u202f"),
        (["\u22121", "\u221220", "\u22125"], True),
        (["10", "9", "100", *["ND"] * 9], True),
        ([str(2**64), "9"], True),
        ([*[""] * 2100, "10", "9"], True),
        (["01067", "80331", "04109"], False),
        (["2021-05-01", "2020-12-31"], False),
        (["ten", "9"], False),
    ],
)
def test_numbers_that_are_sorted_as_text_are_said(cells, warns):
    content = "k,v\n" + "".join(f"{cell},{i}\n" for i, cell in enumerate(cells))
    assert ["sorted as text" in text for text in sort(content)["warnings"]] == [True] * warns
    assert sort(content, input_format="csv:types=k:string")["warnings"] == []
    assert sort(content, "v")["warnings"] == []


def test_missing_values_from_mysql_leave_a_column_numeric():
    assert table("k,v\n1,\\N\n2,\\N\n3,10\n") == [[1, None], [2, None], [3, 10]]


def test_points_that_may_all_stand_between_thousands_are_said():
    content = "k;v\n1.200;a\n950;b\n"
    sort(content)
    assert said().startswith('in.csv:2: k is "1.200", whose mark is taken to be decimal')
    assert sort(content, input_format="csv:decimal=point")["warnings"] == []
    assert sort(f"{content}0.125;c\n")["warnings"] == []


def test_comments_that_outnumber_the_rows_hide_no_separator():
    content = "# BLASTP\n# Query: a\n# 1 hits found\na\tb\t99.5\n" * 2
    with pytest.raises(InputError, match=r"^in.tsv:5: .* give csv:comment=#$"):
        deal(content, "in.tsv")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('"name","v"\n"1","b",10\n"2","a",9\n', "lacks a name for the first"),
        ('v,name\n10,"5\\" nail, zinc"\n9,a\n', "backslash before a quote"),
    ],
)
def test_the_habits_of_r_and_spark_are_named(content, cause):
    with pytest.raises(InputError, match=f"^in.csv:2: .*{cause}"):
        deal(content)


def test_a_point_among_decimal_commas_is_said_or_refused():
    content = "k;v\n1,5;a\n2,5;b\n1.250;c\n"
    sort(content)
    assert said().startswith('in.csv:4: k is "1.250", whose mark is taken to be decimal')
    with pytest.raises(InputError, match=r"in.csv:4: .* not a number with a decimal comma"):
        sort(content, input_format="csv:decimal=comma,types=k:float")


@pytest.mark.slow
def test_counts_and_warnings_do_not_depend_on_the_ranks():
    content = f'k,v\n{FILLER}\n5,"a\n6,b"\n\n{FILLER}0.123456789012345678,c\n7,"a\n8,b"\n'
    content = content.replace(",", ",u,")
    expected = sort(content)
    run_all(3, [("flow.xml", "in.csv", "three", {"memory": "96K"})])
    assert len(expected["warnings"]) == 2
    for key in ("warnings", "input_lines"):
        assert manifest("three")[key] == expected[key]


def random_table(draw):
    def word():
        return (
            "w"
            + "".join(
                draw.choices(
                    ["a", "é", " ", ",", ";", "\t", '"', "'", "#", "|", "\n"], k=draw.randint(0, 3)
                )
            )
            + "z"
        )

    makers = [
        lambda: draw.randint(-999, 10**6),
        lambda: draw.gauss(0, 10 ** draw.randint(-8, 12)),
        lambda: f"0{draw.randrange(10**4)}",
        lambda: f"20{draw.randint(10, 30)}-0{draw.randint(1, 9)}-15",
        lambda: draw.choice(["red", "green", "blue"]),
        word,
    ]
    chosen = draw.choices(makers, k=draw.randint(2, 5))
    rows = [[make() for make in chosen] for _ in range(draw.choice([3, 30, 300]))]
    return [f"name {i}" for i in range(len(chosen))], rows


def saved_by_csv(draw, names, rows, header):
    text = io.StringIO()
    quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    dialect = {"delimiter": draw.choice(",;\t|"), "lineterminator": draw.choice(["\n", "\r\n"])}
    csv.writer(text, quoting=quoting, **dialect).writerows([names] * header + rows)
    return text.getvalue()


def saved_by_pandas(draw, names, rows, header):
    import pandas

    dialect = draw.choice([{}, {"sep": "\t"}, {"sep": ";", "decimal": ","}])
    return pandas.DataFrame(rows, columns=names).to_csv(index=False, header=header, **dialect)


@pytest.mark.parametrize(
    ("save", "seeds"),
    [
        (saved_by_csv, range(20)),
        pytest.param(saved_by_csv, range(20, 200), marks=pytest.mark.slow),
        pytest.param(saved_by_pandas, range(150), marks=pytest.mark.slow),
    ],
)
def test_random_tables_in_random_dialects_come_back_or_bring_a_message(save, seeds):
    silent = 0
    for seed in seeds:
        draw = random.Random(seed)
        names, rows = random_table(draw)
        # Without a header, a table of words alone needs to be told.
        header = draw.random() < 0.7 or all(str(cell)[0].isalpha() for cell in rows[0])
        content = save(draw, names, rows, header)
        try:
            actual = table(content)
        except InputError:
            continue
        assert sum(manifest()["input_lines"].values()) == content.count("\n")
        if not manifest()["warnings"]:
            assert actual == rows, seed
            silent += 1
    assert silent > 0.75 * len(seeds)


def test_an_output_has_the_header_and_decimal_mark_that_are_asked_for():
    format = "csv:separator=semicolon,decimal=comma,header=false"
    sort("id,k,v\n1,20.5,a.b\n2,3.25,c\n", output_format=format)
    assert parts() == [b"2;3,25;c\n1;20,5;a.b\n"]
    deal(None, "out", "back", output_format="csv:separator=comma", num_partitions=1)
    assert parts("back") == [b"column1,column2,column3\n2,3.25,c\n1,20.5,a.b\n"]
    with pytest.raises(ConfigError, match="csv:quote is for reading"):
        sort("k\n1\n", output_format="csv:quote=none")


def test_telephone_numbers_keep_their_plus():
    sort("to,k\n+4917612345,2\n+12025550123,1\n", output_format="csv:separator=tab")
    assert parts() == [b"to\tk\n+12025550123\t1\n+4917612345\t2\n"]


def test_a_header_behind_a_second_byte_order_mark_is_named_even_when_quiet():
    flow = workflow(operator("d", "Distribute", policy="block"))
    source = write("in.csv", "\ufeffname,n\nann,1\nbo,2\ncy,3\n" * 2)
    said = papar("run", flow, source, "out", "--num-partitions", "1", "--direct", "--quiet").stderr
    assert re.fullmatch(r"papar: warning: in.csv:5: .* repeats the header.*\n", said)


def test_titles_of_two_values_get_the_advice_that_helps():
    content = "Account,12345\nDate,2024-01-01\n\nid,name,k\n1,a,10\n"
    with pytest.raises(InputError, match=r"^in.csv:4: .*give csv:skip=3$"):
        deal(content)
    assert sort(content, input_format="csv:skip=3")["records"] == 1


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_is_refused_as_one(kind):
    write("table/in.csv", "k\n1\n")
    archive = shutil.make_archive("in", kind, "table")
    for format in (None, "csv", "fasta"):
        with pytest.raises(InputError, match="this is an archive"):
            deal(None, archive, input_format=format)
