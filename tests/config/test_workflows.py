import os

import pytest

import reference
import samples
from papar_flows import ConfigError
from papar_flows.config.descriptor import read_descriptors
from papar_flows.config.xml import parse
from support import input_data, parts, run_here, write

FASTA = samples.fasta(1, 20)
GOOD = """<workflow id="w" name="café">
<arguments>
<param name="input_path" type="hdfs" format="fasta"/>
<param name="output_path" type="hdfs"/>
<param name="n" type="integer" value="3"/>
</arguments><operators>
<operator id="sort" operator="Sort">
<param name="inputPath" value="$input_path"/>
<param name="outputPath" value="/user/sorted"/>
<param name="key" type="KeyId" value="seq_size"/>
</operator><operator id="distr" operator="Distribute">
<param name="inputPath" value="$sort.outputPath"/>
<param name="outputPath" value="$output_path"/>
<param name="policy" value="cyclic"/>
<param name="numPartitions" value="$n"/>
</operator></operators></workflow>
"""


@pytest.mark.parametrize(
    "content",
    [
        GOOD.encode("utf-16"),
        GOOD.encode("utf-8-sig").replace(b"\n", b"\r\n"),
        GOOD.encode("cp1252"),
        f'\n<?xml version="1.0" encoding="UTF-16"?><!-- a <b> -->{GOOD}',
        GOOD.replace('"Sort"', '"SORT"').replace("KeyId", "keyid").replace('"key"', '"keyId"'),
        GOOD.replace('"policy" value="cyclic"', '"distrPolicy" value=" roundRobin "'),
        GOOD.replace('"outputPath"', '"ouputPath"').replace("$n", "${n}"),
        GOOD.replace('<param name="key"', '<param name="flag" value="-1"/><param name="key"'),
    ],
)
def test_workflows_as_people_write_them(content):
    run_here(write("w.xml", content), write("in,$x.fa", FASTA))
    assert parts() == reference.blast("blast_partition", FASTA, 3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</arguments>", "</argument>", "6: malformed XML"),
        ("<workflow ", '<!DOCTYPE w [<!ENTITY e SYSTEM "in.fa">]><workflow ', "1: a DOCTYPE"),
        ('"Sort"', '"Srot"', '7: there is no operator "Srot"; did you mean "Sort"'),
        ('"seq_size"', '"seq_sise"', '10: there is no field "seq_sise"; did you mean "seq_size"'),
        ('"key"', '"kee"', '10: Sort has no parameter "kee"; did you mean "key"'),
        ("KeyId", "Kid", '10: "Kid" is not a type'),
        ("$n", "$m", r'15: "\$m" names no argument'),
        ("$sort.outputPath", "$sort.outPath", "12: .* names no parameter of sort; did you mean"),
        ("$sort.outputPath", "$distr.outputPath", "12: .* has not run yet"),
        ("$sort.outputPath", "/user/sortd", '12: .* did you mean "/user/sorted"'),
        ("$sort.outputPath", "$input_path", "12: .* is read twice"),
        ('"seq_size"', '"$input_path.x$$"', r'10: there is no field "in.fa.x\$"'),
        (
            '"cyclic"',
            '"cyclc"',
            '14: there is no distribution policy "cyclc"; did you mean "cyclic"',
        ),
        ('"cyclic"', '"hash"', '14: hash needs the parameter "key"'),
        ('value="3"', 'value="0"', r"15: numPartitions \(from --n\) is 0, but must be at least 1"),
        ('value="3"', 'value="three"', '5: "three" is not an integer'),
        (
            'value="$output_path"',
            'value="/tmp/x"',
            "13: the last operator must write to an argument",
        ),
        ('"/user/sorted"', '"/user/sorted,/lost"', "7: sort makes 1 outputs, but names 2"),
        ('"/user/sorted"', '"/user/sorted" format="pak"', '9: .* did you mean "pack"'),
        ('id="distr"', 'id="Sort"', '11: there is a second operator "Sort"'),
        ('format="fasta"', 'format="fast"', '3: there is no format "fast"; did you mean "fasta"'),
        (
            "<arguments>",
            "<arguments><parm/>",
            '2: <parm> does not belong in <arguments>; did you mean "param"',
        ),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    assert old in GOOD
    with pytest.raises(ConfigError, match=f"^w.xml:{message}"):
        run_here(write("w.xml", GOOD.replace(old, new)), write("in.fa", FASTA))
    assert sorted(os.listdir()) == ["in.fa", "w.xml"]


@pytest.mark.parametrize(
    ("reader", "values", "message"),
    [
        ("binary", [("a", "intger")], 'did you mean "integer"'),
        ("binary", [("a", "String")], "needs a length"),
        ("binary", [("a", "int8"), ("a", "int8")], 'second value called "a"'),
        ("text", [("a", "int8"), ("b", "int8")], "needs a <delimiter>"),
        ("binarv", [("a", "int8")], 'did you mean "binary"'),
    ],
)
def test_a_mistake_in_input_data_is_named(reader, values, message):
    input_data("rows", reader, values)
    with pytest.raises(ConfigError, match=f"^rows.xml:1: .*{message}"):
        run_here(write("w.xml", GOOD.replace("fasta", "rows")), write("in", b"\1\2"))


def test_the_papers_descriptor_is_read(data):
    path = data / "paper/sort_descriptor.xml"
    (sort,) = read_descriptors(parse(path, "prog"), path, "paper")
    assert (sort.module, sort.class_name) == ("com.mr.sort", "Sort")
    assert [(p.attribute, p.default) for p in sort.parameters] == [
        ("key_id", None),
        ("ascending", True),
    ]
