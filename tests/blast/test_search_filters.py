"""Filters by taxid and by id, against BLAST+ on makeblastdb's whole database."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import blastplus
from blast.searching import lines, masked_store, ours, refresh, theirs
from papar_blast.searching.filters import Filter
from papar_flows import ConfigError, InputError
from support import papar, run_here, write
from variants import slow

pytestmark = pytest.mark.usefixtures("blast")
FILTERS = [
    ("-taxidlist", "some.taxids"),
    ("-negative_taxids", "9606,562"),
    ("-negative_taxidlist", "some.taxids"),
    ("-negative_seqidlist", "some.ids"),
]


def write_lists(churn):
    write("some.taxids", "10090\n7227\n")
    write(
        "some.ids",
        "".join(f"{accession}\n" for accession in [*churn.entries][::2]) + "XP_999999999.1\n",
    )


@pytest.mark.parametrize(
    "words", [("-taxids", "9606"), ("-seqidlist", "some.ids"), *slow(*((f,) for f in FILTERS))]
)
def test_a_filter_gives_the_wholes_evalues_on_a_masked_store(words):
    write_lists(masked_store())
    expected = theirs(*words, database="whole")
    assert lines(ours(*words)) == lines(expected) != lines(theirs(database="whole"))

    def figures(report):
        return sorted(
            line for line in report.splitlines() if b"<Statistics" in line or b"<Hsp_evalue" in line
        )

    assert figures(ours(*words, "-outfmt", 5)) == figures(
        theirs(*words, "-outfmt", 5, database="whole")
    )


@pytest.mark.slow
@pytest.mark.parametrize("program", ["blastn", "blastx", "tblastn", "tblastx"])
def test_each_program_is_filtered_as_on_all_shards_at_once(program):
    masked_store(program)
    for words in (["-taxids", 9606], ["-negative_taxids", 9606, "-outfmt", 0]):
        assert ours(*words, program=program) == theirs(*words, program=program)


def test_a_taxid_that_only_one_shard_has_is_found():
    churn = masked_store()
    title, residues, _ = churn.entries[accession := next(iter(churn.entries))]
    churn.entries[accession] = title, residues, 4932
    refresh(churn)
    write("q.fa", f">q\n{residues}\n")
    assert ours("-taxids", 4932).split()[1].decode() == accession
    assert ours("-taxids", 4932) == theirs("-taxids", 4932)


@pytest.mark.parametrize(
    "words",
    [
        ("-taxids", 20),
        *slow(
            (("-seqidlist", "ids"),),
            (("-negative_seqidlist", "ids"),),
            (("-negative_taxids", "10,30"),),
        ),
    ],
)
def test_a_filter_chooses_among_the_headers_of_a_sequence(words):
    residues = [record.split(b"\n")[1].decode() for record in blastplus.families(1, 60)]
    fasta = "".join(
        f">WP_{n:09d}.1 first\x01XP_{n:09d}.1 second\n{r}\n" for n, r in enumerate(residues, 1)
    )
    write(
        "map", "".join(f"WP_{n:09d}.1 10\nXP_{n:09d}.1 {20 + n % 2 * 10}\n" for n in range(1, 61))
    )
    write(
        "ids",
        "".join(f"XP_{n:09d}.1\n" for n in range(40))
        + "".join(f"WP_{n:09d}.1\n" for n in range(20)),
    )
    blastplus.make(fasta.encode(), "whole", "prot", "-parse_seqids", "-taxid_map", "map")
    run_here("blast_partition", "whole", "parts", num_partitions=3)
    write("q.fa", "".join(f">q{n}\n{sequence}\n" for n, sequence in enumerate(residues[:6])))
    words = (*words, "-outfmt", "6 std sallseqid staxids")
    assert lines(ours(*words, parts="parts")) == lines(theirs(*words, database="whole"))


@pytest.mark.slow
def test_lists_are_read_as_people_save_them():
    write_lists(masked_store())
    expected, text = ours("-seqidlist", "some.ids"), Path("some.ids").read_text()
    blastplus.run("blastdb_aliastool", "-seqid_file_in", "some.ids", "-seqid_file_out", "binary")
    blastplus.run(
        "blastdb_aliastool",
        "-seqid_file_in",
        "some.ids",
        "-seqid_file_out",
        "checked",
        "-seqid_db",
        "whole",
    )
    write("windows", f"# ids\n{text}".replace("\n", "\r\n").encode("utf-16"))
    write("packed", gzip.compress(text.replace("WP", ">WP").encode()))
    for name in ("binary", "checked", "windows", "packed"):
        assert ours("-seqidlist", name) == expected, name


def test_a_taxid_can_cover_those_below_it():
    with closing(sqlite3.connect("tree")) as tree, tree:
        tree.execute("CREATE TABLE TaxidInfo (taxid, parent)")
        tree.executemany(
            "INSERT INTO TaxidInfo VALUES (?, ?)", [(1, 1), (2, 1), (3, 2), (4, 3), (5, 1)]
        )
    assert Filter.read("-taxids", "2,9").with_descendants(Path("tree")).items.split() == [
        b"2",
        b"3",
        b"4",
        b"9",
    ]


def test_a_filter_that_cannot_work_is_refused():
    masked_store()
    write("bad", "9606\nhuman\n")
    run_here("blast_partition", "db.fa", "plain", num_partitions=2, output_format="blastdb")
    papar("store", "sync", "store", "node", "--share", "0/2")
    for words, parts, error, message in [
        (["-taxidlist", "bad"], "store", InputError, 'bad:2: "human" is not a taxid'),
        (["-seqidlist", "gone"], "store", InputError, "gone: No such file"),
        (["-taxids", 1], "store", InputError, "the filter leaves no sequence"),
        (["-taxids", 1, "-seqidlist", "bad"], "store", ConfigError, "cannot be used together"),
        (["-taxids", 9606], "plain", InputError, "needs shards with taxids"),
        (["-seqidlist", "bad"], "plain", InputError, "needs shards with ids"),
        (["-taxids", 9606], "node", ConfigError, "a filter needs every shard"),
    ]:
        with pytest.raises(error, match=message):
            ours(*words, parts=parts)
