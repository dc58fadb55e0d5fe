"""``--parse-seqids`` and ``--taxid-map``, with makeblastdb as the judge."""

import codecs
import gzip
import random
import re
import subprocess
import sys
import tracemalloc
from itertools import product
from pathlib import Path
from string import ascii_uppercase, digits

import numpy as np
import pytest

import blastplus
import papar_flows
from blast.test_id_index import table
from papar_blast.formats.seqids import taxid_map
from papar_blast.formats.seqids.deflines import FastaDeflines
from papar_blast.formats.seqids.items import IdError
from papar_blast.formats.seqids.parsing import uncertain
from papar_flows import ConfigError, InputError
from papar_flows.api import Payload
from support import operator, papar, run_here, workflow, write
from variants import slow

HEADERS = [
    *("plain", "Mixed.1  two blanks ", "tab\tand\ttab", "12345", "007", "0", "12345678901", "a,b é\x02"),
    *("contig|7 no tag", "jgi|12", "SGD:S1", "chr1:10-20 range", "lcl|x", "lcl|99", "x" * 50),
    *("XP_000001.2 t", "xp_000002.1", "WP_012345678.1", "NC_000001.11", "nm_000003.4", "AB123456"),
    *("P12345", "A0A023GPI8.2", "AAA12345.1", "CAA12345.1", "BAA1234567", "ABCD01P000001", "N12345"),
    *("NZ_ABCD01000001.1", "JAAAAA010000001.1", "0806162C", "1ABC", "1ABC_A", "2abc_aa", "3ABC|b"),
    *("sp|P11111|A_HUMAN OX=9606", "tr|Q22222.3|Q_X", "sp||ONLY", "ref|NP_000009.1|", "gb|abc.1|def"),
    *("emb|CAD29848.1|", "dbj|BAB00001|L", "tpg|DAA00001.1|", "pir||A123", "pir|B.1|", "prf||0806162D"),
    *("pdb|4XYZ|A", "pdb|4XYZ|AA", "pdb|5XYZ|", "pat|US|5000|7", "pgp|EP|1|2", "bbs|55", "bbm|56"),
    *("gnl|db|Tag1", "gnl|db|77", "gi|5|lcl|five", "gi|6|gb|AAA00006.1|", "gi|7|sp|P00007|N|lcl|n7 chain"),
    *("gb|AB1|gi|8", "first one\x01WP_000000002.1 two\x01gi|9|ref|XP_000009.1|", "C:\\temp \\t"),
    "long " + "t" * 70_000,
]  # fmt: skip
MAP = [
    *("plain", "Mixed", "12345", "007", "0", "12", "lcl|x", "XP_000001", "XP_000002.9"),
    *("NC_000001.11", "NM_000003", "P12345", "A0A023GPI8", "sp|P11111|B", "Q22222", "ONLY", "A123"),
    *("4XYZ_A", "pdb|4XYZ|AA", "1ABC", "US5000_7", "Tag1", "gnl|other|77", "gi|5", "AAA00006.1", "6"),
    *("n7", "WP_000000002.1", "9", "abc.1", "plain", "absent", "SGD:S1", "a,b", "55"),
]  # fmt: skip


def fasta(headers):
    return "".join(f">{header}\nACGTACGT\n" for header in headers).encode()


def parsed(headers, dbtype="prot", output="out", **settings):
    source, format = write("in.fa", fasta(headers)), f"blastdb:{dbtype}"
    settings = {"num_partitions": 1, "output_format": format, "parse_seqids": True} | settings
    return run_here("blast_block", source, output, force=True, **settings)


def taxids():
    return blastplus.run("blastdbcmd", "-db", "out/all", "-entry", "all", "-outfmt", "%T").split()


@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize("dbtype", ["prot", "nucl"])
def test_a_volume_has_makeblastdbs_own_headers_and_index(dbtype):
    write("map", "".join(f"{key} {100 + 1000 * i}\n" for i, key in enumerate(MAP)))
    blastplus.make(fasta(HEADERS), "whole", dbtype, "-parse_seqids", "-taxid_map", "map")
    assert parsed(HEADERS, dbtype, taxid_map="map")["blastdb_version"] == 5
    form, kind = "%o %i %a %T %t", dbtype[0]
    assert blastplus.dump("out/all", form) == blastplus.dump("whole", form)
    for ending in (kind + end for end in ("hr", "sq", "os", "ot", "to", "og", "nd", "ni")):
        assert blastplus.volume_file(ending).read_bytes() == Path(f"whole.{ending}").read_bytes(), (
            ending
        )
    for ending, name in ((f"{kind}db", b"acc2oid"), (f"{kind}tf", b"taxid2offset")):
        assert table(blastplus.volume_file(ending), name) == table(f"whole.{ending}", name)


def is_taken(header, dbtype):
    padded = np.frombuffer(header.encode() + bytes(64), np.uint8)
    try:
        lines = FastaDeflines(Payload(padded, np.array([0]), np.array([len(header)])))
        return not len(uncertain(lines.ids(dbtype, True)))
    except IdError:
        return False


@pytest.mark.usefixtures("blast")
def test_an_accession_whose_tag_is_uncertain_keeps_its_name_and_brings_a_warning():
    headers = ["P12345 sure", *(f"CAD29{n}.1 doubtful" for n in range(800, 900))]
    blastplus.make(fasta(headers), "whole", "prot", "-parse_seqids")
    (warning,) = parsed(headers)["warnings"]
    assert warning.startswith('a bare accession such as "CAD29800.1"')
    assert blastplus.dump("out/all", "%a %t") == blastplus.dump("whole", "%a %t")


@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize(("dbtype", "share"), [("prot", 0.03), *slow(("prot", 0.5), ("nucl", 0.5))])
def test_bare_words_are_classified_as_by_makeblastdb(dbtype, share):
    draw, words = random.Random(dbtype), set()
    forms = [(1, 5), (2, 6), (2, 8), (2, 10), (3, 5), (3, 6), (3, 7), (3, 8), (3, 9), (3, 11)]
    forms += [(4, 5), (4, 8), (4, 9), (5, 6), (5, 7), (6, 9), (6, 11), (7, 8), (9, 10), (2, 7)]
    for (letters, count), *first in product(forms, ascii_uppercase, ascii_uppercase):
        starts = ["".join(first), "".join(first) + "_"] + ["NZ_"] * (first[0] == "N")
        for start in (start for start in starts if draw.random() < share):
            prefix = (start + "".join(draw.choices(ascii_uppercase, k=9)))[:letters]
            word = prefix + "".join(draw.choices(digits, k=count)) + draw.choice(["", ".2"])
            words.add(word)
    taken = [word for word in sorted(words) if is_taken(word, dbtype)]
    assert len(taken) > 0.99 * len(words)
    blastplus.make(fasta(taken), "whole", dbtype, "-parse_seqids")
    parsed(taken, dbtype)
    assert blastplus.dump("out/all", "%i") == blastplus.dump("whole", "%i")


@pytest.mark.parametrize(
    ("header", "cause", "is_refused_by_makeblastdb"),
    [
        ("", "an id must follow", True),
        (" late", "an id must follow", True),
        ("b x\x01", "an id must follow", True),
        ("x" * 51, "too long; BLAST allows 50", True),
        ("gnl|db|" + "x" * 51, "too long; BLAST allows 50", True),
        ("gb|" + "A" * 31, "too long; BLAST allows 30", True),
        ("é", "a character", True),
        ("b[1]", "a character", True),
        ("jgi|Aspni7|1|name", "where a tag", True),
        ("sp|P1|A|B", "where a tag", True),
        ("gnl|db", "lacks a part", True),
        ("pdb|1AB|A", "lacks a part", True),
        ("gi|x", "needs a number", True),
        ("gi|5000000000", "needs a number", True),
        ("gb|A.x|", "the version", True),
        ("XP_000001.0", "the version", True),
        ("GOOD", '"GOOD" repeats an id of in.fa:1$', True),
        ("gi|2|sp|P12345|B", '"gi|2|sp|P12345|B" repeats an id of in.fa:1$', True),
        ("XP_000001.1:10-20", "would store another id", False),
        ("cad29848.1", "only NCBI's list", False),
        ("b x\ry", "a carriage return", False),
    ],
)
def test_an_id_that_cannot_be_stored_is_named(header, cause, is_refused_by_makeblastdb, request):
    headers = ["good\x01P12345", header]
    with pytest.raises(InputError, match=f"^in.fa:3: .*{cause.replace('|', '[|]')}"):
        parsed(headers)
    assert not Path("out").exists()
    if is_refused_by_makeblastdb and header != "gi|5000000000":  # that one it silently leaves out
        request.getfixturevalue("blast")
        with pytest.raises(subprocess.CalledProcessError):
            blastplus.make(fasta(headers), "whole", "prot", "-parse_seqids")


def test_the_id_of_an_empty_sequence_may_come_again():
    source = write("in.fa", ">a\n>a\nMKVLE\n")
    settings = {"num_partitions": 1, "output_format": "blastdb", "parse_seqids": True}
    assert run_here("blast_block", source, **settings)["warnings"][0].endswith("left out: 1")


PLAIN_MAP = "a 1\nXP_000001.1 9606\n"


@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + b"a\t1\r\n\r\n  XP_000001.1   9606 \r\n",
        gzip.compress(b"# made today\naccession.version\ttaxid\na 5\na 1\nXP_000001 9606"),
        PLAIN_MAP.encode("utf-16"),
        PLAIN_MAP.replace("\n", "\r").encode(),
    ],
    ids=["windows", "gzip with a heading", "utf-16", "classic mac"],
)
def test_a_map_is_read_as_people_save_it(content):
    parsed(["a", "b", "XP_000001.1"], taxid_map=write("my,map=1", content))
    assert taxids() == ["1", "0", "9606"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN_MAP + "\nb\n", r'^map:4: "b" is not an id and a taxid'),
        ("a,1\n", r'^map:1: "a,1" is not an id and a taxid'),
        (PLAIN_MAP + "b human", r'^map:3: "human" is not a taxid'),
        ("a 1\nb 2147483648", r"^map:2: .* is not a taxid"),
        ("A A.1 9606 5\n", r"^map:1: .*cut -f 2,3"),
        ("a 1\n" * 300_000 + "gi|1|gb|A| 5\n", r"^map:300001: this line has several ids"),
        ("a 1\ncontig|7 5\n", r"^map:2: .* but no tag"),
        ("\n\ngb|A.x| 5\n", r"^map:3: the version"),
        ("a 1\n" + "x" * 3_000_000, r"^map:2: this line has over"),
        ("\n", r"^map: the file has no line"),
        ("other 5\n", r"^map: none of its ids is in the input"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_map_is_named(content, message):
    with pytest.raises(InputError, match=message):
        parsed(["a"], taxid_map=write("map", content))


@pytest.mark.usefixtures("blast")
def test_uniprots_titles_give_the_taxids():
    titles = ["a X OS=Homo OX=9606 GN=x", "b OX=562", "c BOX=1 OX=no", "d\x01e OX=7 last"]
    parsed(titles, taxid_map="OX=")
    assert taxids() == ["9606", "562", "0", "0", "7"]
    with pytest.raises(InputError, match="no title has OX="):
        parsed(["a"], taxid_map="OX=")


def test_a_sequence_has_another_identity_just_if_its_taxid_has_changed():
    def identities(**settings):
        parsed(["a", "b x\x01c y", "d"], "tag=g1", **settings)
        return np.fromfile(*Path("out").glob("*.ids"), dtype="V16")

    before = identities(taxid_map=write("map", "a 1\nb 2\nc 3\n"))
    after = identities(taxid_map=write("map", "other 9\nc 4\nb 2\na 1\n"))
    assert (before != after).tolist() == [False, True, False]
    assert (identities() != identities(parse_seqids=False)).all()


def test_options_that_do_not_apply_say_so():
    with pytest.raises(
        ConfigError, match=r"^--parse-seqids is for an output in the format blastdb"
    ):
        parsed(["a"], output_format=None)
    with pytest.raises(ConfigError, match=r"^--taxid-map needs --parse-seqids"):
        parsed(["a"], parse_seqids=None, taxid_map="OX=")
    with pytest.raises(InputError, match=r"^--taxid-map absent: No such file"):
        parsed(["a"], taxid_map="absent")
    with pytest.raises(ConfigError, match=r'^--parse-seqids: "maybe" is neither'):
        parsed(["a"], parse_seqids="maybe")
    parsed(["a"])
    with pytest.raises(ConfigError, match=r"in the format fasta, but this one is blastdb$"):
        run_here("blast_block", "out", "again", num_partitions=1, parse_seqids=True)


def test_a_workflows_argument_wins_over_the_option():
    flow = workflow(operator("d", "Distribute", policy="cyclic"), format="fasta")
    argument = '<param name="parse_seqids" type="integer" default="0"/></arguments>'
    write(flow, flow.read_text().replace("</arguments>", argument))
    source = write("in.fa", fasta(["a"]))
    settings = {"num_partitions": 1, "output_format": "blastdb", "parse_seqids": 1}
    assert run_here(flow, source, **settings)["blastdb_version"] == 4
    assert (
        run_here(flow, source, "two", papar_parse_seqids=True, **settings)["blastdb_version"] == 5
    )


@pytest.mark.slow
def test_a_large_map_is_indexed_in_little_memory():
    count = 1_500_000
    write("map", "".join(f"XP_{number:09d}.1\t{number}\n" for number in range(count)))
    Path("scratch").mkdir()
    taxid_map.build(write("small", "a 1\nb 2\n"), Path("table"), Path("scratch"))  # this compiles
    tracemalloc.start()
    try:
        taxid_map.build(Path("map"), Path("table"), Path("scratch"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 60e6
    wanted = np.array([0, 77, count - 1, count])
    data = np.frombuffer(b"".join(b"XP_%09d" % n for n in wanted) + bytes(16), np.uint8)
    found = taxid_map.TaxidTable(Path("table")).find(
        Payload(data, 12 * np.arange(4), np.full(4, 12))
    )
    assert found.tolist() == [0, 77, count - 1, -1]


@pytest.mark.slow
@pytest.mark.usefixtures("blast")
def test_shards_from_real_ranks_give_makeblastdbs_hits():
    records = blastplus.families(1, 600)
    proteins = re.sub(rb">s1_(\d+5) ", rb">sp|P\1|N\1_HUMAN ", b"".join(records))
    write("in.fa", proteins)
    write("q.fa", b"".join(blastplus.families(3, 4)))
    write("a,b", "".join(f"s1_{i} {i % 3 + 1}\nP{i} 9606\n" for i in range(600)))
    blastplus.make(proteins, "whole", "prot", "-parse_seqids", "-taxid_map", "a,b")
    words = ["--num-partitions", 4, "--output-format", "blastdb", "--parse-seqids", "--ranks", 3]
    papar(
        "run",
        "blast_partition",
        "in.fa",
        "out",
        *words,
        "--taxid-map",
        "a,b",
        "--memory",
        "300K",
        "--direct",
    )
    form = ("-outfmt", "6 std sseqid staxid stitle")

    def hits(database):
        return sorted(
            blastplus.run("blastp", "-db", database, "-query", "q.fa", *form).splitlines()
        )

    assert len(expected := hits("whole")) > 100
    assert hits("out/all") == expected
    papar_flows.run(
        "blast_partition", input_path="in.fa", output_path="flow", num_partitions=4, ranks=1,
        output_format="blastdb", parse_seqids=True, taxid_map=Path("a,b"),
    )  # fmt: skip
    for file in Path("out").glob("part-*"):
        assert file.read_bytes() == Path("flow", file.name).read_bytes(), file
    write("in.fa", proteins + records[3])
    refused = papar("run", "blast_partition", "in.fa", "no", *words, "--direct", status=2)
    assert 'in.fa:1201: "s1_3" repeats an id of in.fa:7' in refused.stderr


def test_headers_without_a_taxid_are_counted():
    made = parsed(["a OX=7", "b", "c"], taxid_map="OX=")
    assert made["warnings"] == ["--taxid-map OX=: it has no taxid for 2 of 3 headers, which get 0"]


@pytest.mark.slow
@pytest.mark.usefixtures("blast")
def test_a_generated_partitioner_takes_the_options_as_parameters():
    write("in.fa", fasta(["a OX=7"]))
    words = ["generate", "blast_block", "--input-format", "fasta:parseSeqids=true,taxidMap=OX="]
    papar(*words, "--output-format", "blastdb", "-o", "right.py")
    assert "give --output-format blastdb" in papar(*words, status=2).stderr
    arguments = ["in.fa", "out", "--num-partitions", "1"]
    subprocess.run([sys.executable, "right.py", *arguments], check=True)
    assert taxids() == ["7"]
