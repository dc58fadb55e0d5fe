import json
from itertools import groupby
from pathlib import Path

import pytest

import blastplus
import papar_blast
from papar_flows import ConfigError, InputError
from support import papar, run_here, write
from variants import slow

PROTEINS = b"".join(blastplus.families(1, 300))


@pytest.fixture(autouse=True)
def database(blast, in_tmp_path):
    blastplus.make(PROTEINS, "whole")
    queries = blastplus.families(2, 5, prefix="q")
    write("q.fa", b"".join([*queries[::-1], b">none\nWWWW\n", queries[1]]))
    run_here("blast_balanced", "whole", "my parts", num_partitions=5)


def outline(lines):
    """Each query's E-values in order: hits that tie may swap."""
    rows = [line.split("\t") for line in lines]
    return [
        (query, [row[10] for row in of_query])
        for query, of_query in groupby(rows, lambda row: row[0])
    ]


@pytest.mark.xdist_group("server")
@pytest.mark.parametrize("how", [["--direct", "--ranks", 3], *slow([])])
def test_merged_hits_are_the_whole_databases_in_its_order(how, server):
    words = [
        "my parts",
        "--query",
        "q.fa",
        "--out",
        "hits",
        "--json",
        *how,
        "--",
        "-evalue",
        "1e-3",
    ]
    timings = json.loads(papar("blast", "search", *words, env=server.env).stdout)
    actual, expected = (
        Path("hits").read_text().splitlines(),
        blastplus.hits("blastp", "whole", "q.fa", "-evalue", "1e-3"),
    )
    assert sorted(actual) == sorted(expected)
    assert outline(actual) == outline(expected)
    assert [timing["shard"] for timing in timings] == [f"part-0000{i}" for i in range(5)]
    assert not [*Path().glob(".*")]


@pytest.mark.slow
def test_hits_are_cut_to_max_target_seqs_again():
    papar_blast.search(
        "my parts",
        "q.fa",
        "hits",
        blast_options=["-max_target_seqs", "7"],
        direct=True,
        memory="64K",
    )
    best = [
        (query, evalues[:7])
        for query, evalues in outline(blastplus.hits("blastp", "whole", "q.fa"))
    ]
    assert outline(Path("hits").read_text().splitlines()) == best


@pytest.mark.slow
def test_the_users_columns_and_delimiter_are_kept():
    form = "10 stitle qseqid score length"
    papar_blast.search("my parts", "q.fa", "hits", blast_options=["-outfmt", form], direct=True)
    expected = blastplus.run("blastp", "-db", "whole", "-query", "q.fa", "-outfmt", form)
    assert sorted(Path("hits").read_text().splitlines()) == sorted(expected.splitlines())


@pytest.mark.parametrize(
    ("program", "options", "error", "message"),
    [
        (None, ["-outfmt", "6 qseqid wrong"], ConfigError, "is not one of BLAST's columns"),
        (None, ["-culling_limit=2"], ConfigError, "compares hits from different shards"),
        ("blastn", [], ConfigError, "cannot search a prot database"),
        *slow((None, ["-nonsense"], InputError, "blastp on part-00000: .*Unknown argument")),
    ],
)
def test_what_cannot_be_merged_is_refused_and_earlier_hits_stay(program, options, error, message):
    write("hits", "earlier")
    with pytest.raises(error, match=message):
        papar_blast.search("my parts", "q.fa", "hits", program, options, direct=True)
    assert Path("hits").read_text() == "earlier"
