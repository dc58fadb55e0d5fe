import datetime
import decimal
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from papar_flows import InputError
from support import operator, parts, run_here, workflow, write

STRINGS = ["", "a", 'q"\\/', "é", "\U0001f600\u0800", "\n\t\x01", "}{][,:", "long " * 30]


def sort(source, key, **options):
    return run_here(workflow(operator("s", "Sort", key=key)), source, force=True, **options)


def copy(source, **options):
    flow = workflow(operator("d", "Distribute", policy="block"))
    return run_here(flow, source, force=True, num_partitions=1, **options)


def anything(draw, depth=0):
    kind = draw.randrange(6 if depth < 3 else 4)
    if kind == 4:
        return [anything(draw, depth + 1) for _ in range(draw.randrange(3))]
    if kind == 5:
        return {draw.choice(["id", "é", *STRINGS]): anything(draw, depth + 1) for _ in range(2)}
    return draw.choice(
        [STRINGS, [None, True, False], [0, -7, 10**30], [1e-9, -0.5, float("-inf")]][kind]
    )


def line(draw, id):
    user = {"id": draw.randrange(-50, 50), "é": draw.choice(STRINGS), "other": anything(draw)}
    record = {"n": id, "user": user, "list": [{"user": {"id": 99}}], "more": anything(draw)}
    for holder, key in ((user, "id"), (user, "é"), (record, "user")):
        if id and draw.random() < 0.1:
            holder.pop(key) if draw.random() < 0.5 else holder.update({key: None})
    marks = draw.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")])
    shuffled = dict(draw.sample([*record.items()], len(record)))
    text = json.dumps(shuffled, separators=marks, ensure_ascii=draw.random() < 0.5)
    return f"{draw.choice(['', ' '])}{text}{draw.choice(['', ' ', chr(13)])}\n".encode()


@pytest.mark.parametrize("seed", range(5))
def test_keys_within_objects_are_what_pythons_parser_finds(seed):
    draw = random.Random(seed)
    lines = [line(draw, id) for id in range(400)]

    def key(line):
        user = json.loads(line).get("user") or {}
        name, id = user.get("é"), user.get("id")
        return name is None, (name or "").encode(), id is None, id or 0

    made = sort(write("in.jsonl", b"\n".join(lines)), "user.é, user.id", memory="200K")
    assert parts() == [b"".join(sorted(lines, key=key))]
    assert (made["input_lines"]["blank"], made["warnings"]) == (399, [])


def test_a_damaged_line_is_refused_if_pythons_parser_refuses_it():
    draw, refused = random.Random(1), 0
    for _ in range(250):
        damaged = bytearray(line(draw, 0).decode().encode("ascii", "ignore").strip())
        at = draw.randrange(len(damaged))
        damaged[at : at + draw.randrange(2)] = draw.choice(
            [b"", b'"', b"}", b"]", b",", b"\\", b":", b"."]
        )
        write("in.jsonl", b'{"k": 1}\n' + damaged + b"\n")
        try:
            json.loads(damaged, strict=False)
        except ValueError:
            refused += 1
            with pytest.raises(InputError, match=r"^in\.jsonl:2: "):
                sort("in.jsonl", "k")
        else:
            assert sort("in.jsonl", "k")["records"] == 2
    assert 50 < refused < 240


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"k": 1}]', r"1: .* is not one JSON object, as each line must be; jq -c '\.\[\]'"),
        ('{\n "k": 1\n}', "1: .* is not one JSON object, as each line must be; jq"),
        ('{"k": 1}\n{"k": 2', "2: .* ends before its object does"),
        ('{"k": 1}\n{"k": 2}{"k": 3}', "2: this is not JSON from byte 9 of the line on"),
        (
            '{"k": 1}\n' * 2000 + '{"k": "2"}',
            '2001: k is ""2"", which is not a number; jsonl:types=k:string',
        ),
        ('{"k": true}\n' * 2000 + '{"k": 1}', '2001: k is "1", which is neither true nor false'),
        ('{"k": 1}\n{"v": ' + "[" * 2000, "2: this line nests deeper than 999 levels"),
    ],
    ids=range(7),
)
def test_a_bad_line_is_named(text, message):
    with pytest.raises(InputError, match=f"^in.jsonl:{message}"):
        sort(write("in.jsonl", text), "k")


def test_an_object_where_a_value_was_is_no_null():
    with pytest.raises(InputError, match=r"2001: k is .*, which is not a number"):
        sort(write("in.jsonl", '{"k": 1}\n' * 2000 + '{"k": {"$oid": "ab"}}'), "k")
    with pytest.raises(InputError, match='1: the key "b" gives a field its second value'):
        copy(write("in.jsonl", '{"a.b": 1, "a": {"b": 2}}'), output_format="csv")


def test_an_empty_object_is_kept_and_a_null_may_be_overruled():
    copy(write("in.jsonl", '{"a": null, "a": 3, "b": {}}'), output_format="csv")
    assert parts() == [b"a,b\n3,{}\n"]


def test_a_cut_line_is_refused_even_if_no_field_is_read():
    with pytest.raises(InputError, match=r"in.jsonl:2: .* ends before its object does"):
        copy(write("in.jsonl", '{"k": 1}\n{"k": 2'))


def test_a_conversion_loses_no_key():
    write(
        "in/a.jsonl",
        '{"k": 1, "u": {"ok": true}}\n' * 2000 + '{"k": 0.5, "u": {"late": {"a": [1]}}}\n',
    )
    write("in/b.jsonl", '{"v": "only here", "u": null}\n')
    with pytest.raises(
        InputError, match=r'a.jsonl:2001: the key "a" is in none of the first lines'
    ):
        copy("in", output_format="parquet")
    copy("in", input_format="jsonl:types=u.late:string", output_format="parquet")
    assert pq.read_table("out/part-00000.parquet").to_pylist()[-3:] == [
        {"k": 1, "u.ok": True, "v": None, "u.late": None},
        {"k": 0.5, "u.ok": None, "v": None, "u.late": '{"a": [1]}'},
        {"k": None, "u.ok": None, "v": "only here", "u.late": None},
    ]
    copy("in/b.jsonl", input_format="jsonl:types=v:string", output_format="jsonl")
    assert parts() == [b'{"v": "only here", "u": null}\n']


def test_numbers_that_are_sorted_as_text_bring_a_warning():
    (warning,) = sort(write("in.jsonl", '{"k": "n/a"}\n{"k": 10}\n{"k": 9}\n'), "k")["warnings"]
    assert warning.startswith('in.jsonl:2: k is "10", but is sorted as text')
    write("in.jsonl", '{"k": "10"}\n{"k": "9"}\n')
    assert "is sorted as text; jsonl:types=k:float" in sort("in.jsonl", "k")["warnings"][0]
    assert sort("in.jsonl", "k", input_format="jsonl:types=k:float")["warnings"] == []
    assert parts() == [b'{"k": "9"}\n{"k": "10"}\n']


def test_any_table_is_written_as_json():
    count = len(STRINGS)
    named = {
        "s": STRINGS,
        "x": [1.0, None, -0.0, 1e300, float("inf"), 0.1, 2.5, -3.0],
        "ok": [True, None] * (count // 2),
        "nested": [{"a": [1, None], "b": "x"}, None, {"a": [], "b": None}, {"a": None, "b": "y"}]
        * 2,
    }
    more = {"day": [datetime.date(2026, 1, 2)] * count, "sum": [decimal.Decimal("1.50")] * count}
    pq.write_table(pa.table(named | more), "in.parquet")
    copy("in.parquet", output_format="jsonl")
    expected = [{**row, "day": "2026-01-02", "sum": 1.5} for row in pa.table(named).to_pylist()]
    assert repr([json.loads(each) for each in parts()[0].splitlines()]) == repr(expected)
