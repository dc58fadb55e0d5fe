"""DIAMOND, phmmer and a third party's program, against themselves on the whole FASTA."""

import gzip
import re
from pathlib import Path

import pytest

import blastplus
from blast.searching import lines, masked_store, ours, queries_from, refresh
from papar_blast import merge
from papar_flows import ConfigError
from support import ROOT, papar, problems, run_here, write
from variants import slow


@pytest.fixture(autouse=True)
def programs(blast, need):
    need("diamond"), need("phmmer")


def diamond(*words, mode="blastp", query="q.fa"):
    blastplus.run("diamond", "makedb", "--in", "db.fa", "--db", "all.dmnd", "--quiet")
    return blastplus.run(
        "diamond", mode, "--db", "all.dmnd", "--query", query, "--quiet", *words
    ).encode()


def hmmer(*words, program="phmmer", table="--tblout", query="q.fa"):
    blastplus.run(program, table, "table", *words, query, "db.fa")
    return rows(Path("table").read_bytes())


def rows(table):
    return re.findall(rb"(?m)^[^#\n].*", table)


def indexes():
    return {path.name: path.stat().st_ino for path in Path("store/.indexes").glob("*/*")}


@pytest.mark.parametrize(
    ("mode", "parsed"), [("blastp", False), *slow(("blastp", True), ("blastx", True))]
)
def test_diamond_has_the_wholes_lines(mode, parsed):
    masked_store(mode, parsed, partitions=2)
    words = ["--outfmt", 6, "qseqid", "stitle", "evalue", "bitscore", "cigar", "-k0"]
    assert lines(ours(*words, program=f"diamond:mode={mode}")) == lines(diamond(*words, mode=mode))


@pytest.mark.slow
def test_diamonds_lists_are_cut_again_even_where_a_volumes_best_are_dead():
    churn = masked_store(count=100, partitions=1, queries=1)
    twin = Path("q.fa").read_text().split()[-1]
    twins = {f"XP_{n:09d}.1": ("twin", twin, 562) for n in range(1, 51)}
    churn.entries |= twins
    churn.add(900)
    refresh(churn, rebuild=True)
    for accession in twins:
        del churn.entries[accession]
    assert refresh(churn)["partitions"][0]["dead_records"] == 50
    actual, expected = ours("-k", 2, program="diamond"), diamond("-k", 2)
    assert actual.split()[10::12] == expected.split()[10::12] and len(actual.splitlines()) == 2


@pytest.mark.slow
def test_diamonds_reports_take_a_last_pass():
    masked_store(partitions=2)
    for words in (["--outfmt", 0], ["--outfmt", 103], ["--header", "simple", "--unal", 1]):
        assert lines(ours(*words, program="diamond")) == lines(diamond(*words)), words
    ours("--outfmt", 100, program="diamond", out="hits.daa")
    diamond("--outfmt", 100, "--out", "whole.daa")
    ours_, theirs = (
        blastplus.run("diamond", "view", "--daa", name, "--quiet")
        for name in ("hits.daa", "whole.daa")
    )
    assert lines(ours_) == lines(theirs)


@pytest.mark.parametrize("table", ["tblout", *slow("domtblout")])
def test_phmmer_has_the_wholes_table(table):
    masked_store()
    assert (
        rows(ours("-E", 1, program=f"phmmer:table={table}"))
        == hmmer("-E", 1, table=f"--{table}")
        != []
    )


@pytest.mark.slow
@pytest.mark.parametrize("program", ["diamond", "phmmer"])
def test_real_proteins_give_the_wholes_lines(program, data):
    write(
        "db.fa",
        re.sub(
            rb" +\n", b"\n", gzip.decompress((data / "protein/uniprot20k.fasta.gz").read_bytes())
        ),
    )
    run_here("blast_partition", "db.fa", "parts", num_partitions=4, output_format="blastdb")
    query = data / "protein/batch_100.fasta"
    if program == "diamond":
        assert lines(ours("-k0", program=program, parts="parts", query=query, ranks=2)) == lines(
            diamond("-k0", query=query)
        )
    else:
        assert rows(ours(program=program, parts="parts", query=query, ranks=2)) == hmmer(
            query=query
        )
    assert problems("parts") == [] and Path(".parts.indexes").is_dir()


def test_an_index_is_kept_for_as_long_as_its_volume():
    churn = masked_store()
    ours(program="phmmer")
    before = indexes()
    churn.week(0.05, 0, 0.02)
    made = refresh(churn)
    assert rows(ours(program="phmmer")) == hmmer()
    volumes = {
        volume["name"] for partition in made["partitions"] for volume in partition["volumes"]
    }
    kept = {name: inode for name, inode in before.items() if name[:-17] in volumes}
    assert kept and kept.items() <= indexes().items() and len(indexes()) > len(before)
    made = refresh(churn, rebuild=True, keep=1)
    ours(program="phmmer")
    assert len(indexes()) == 3 and problems("store") == []
    ours(program="phmmer", index_dir="mine")
    assert len([*Path("mine").glob("store-*/phmmer-*/part-*")]) == 3


@pytest.mark.slow
@pytest.mark.parametrize("program", ["diamond", "phmmer"])
def test_they_are_merged_and_updated_too(program):
    churn = masked_store(partitions=2)
    write("q.fa", queries_from(churn, "prot", 4))
    for shard in range(2):
        ours(program=program, out=f"piece-{shard}", shard=shard)
    merge(["piece-0", "piece-1"], "hits")
    for _ in range(3):
        churn.week(0.08, 0.03, 0.02)
        refresh(churn)
        before = indexes()
        updated = ours(program=program, update=True)
        assert indexes().items() <= before.items()
        assert updated == ours(program=program, out="new")
    assert lines(updated) == lines(diamond()) if program == "diamond" else rows(updated) == hmmer()


@pytest.mark.parametrize(
    ("program", "words", "message"),
    [
        ("diamond", ["--top", 10], "--top cannot be used .* compares hits"),
        ("diamond", ["-f", 5], "--outfmt 5 cannot be used"),
        ("diamond", ["-oother"], "-o cannot be used .* is set by papar"),
        ("phmmer", ["--domtblout", "x"], "phmmer:table=domtblout chooses it"),
        ("phmmer:table=x", [], '--program: table is "x"'),
        ("diamnod", [], '--program: there is no search program "diamnod"; did you mean "diamond"'),
    ],
)
def test_what_would_not_be_the_wholes_is_refused(program, words, message):
    write("q.fa", ">q\nMKVLAAGIVGLLLAQW\n")
    run_here("blast_partition", "q.fa", "store", num_partitions=1, output_format="blastdb")
    with pytest.raises(ConfigError, match=message):
        ours(*words, program=program)


@pytest.mark.slow
def test_the_manuals_plugin_adds_a_program():
    masked_store()
    page = (ROOT / "docs/plugins.md").read_text()
    blocks = re.search(r"(?s)## Search programs.*?```python\n(.*?)```.*?```xml\n(.*?)```", page)
    write("plugin/jack.py", blocks[1])
    write("plugin/jack.xml", blocks[2])
    words = ["--program", "jackhmmer", "--plugin", "plugin", "--ranks", 2, "--direct"]
    papar("blast", "search", "store", "--query", "q.fa", "--out", "hits", *words)
    assert rows(Path("hits").read_bytes()) == hmmer("-N", 1, program="jackhmmer")
    assert re.search(
        r"Search programs:\n(  .*\n)*  jackhmmer", papar("list", "--plugin", "plugin").stdout
    )
