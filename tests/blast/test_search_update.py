"""``--update`` gives what a new search gives, and searches less."""

import random
import re
from pathlib import Path

import pytest

import papar_blast
from blast.searching import (
    PROGRAMS,
    lines,
    make_whole,
    masked_store,
    ours,
    queries_from,
    refresh,
    theirs,
)
from churn import Churn
from papar_blast.searching import subsets
from papar_flows import ConfigError
from support import papar, run_here, write
from variants import slow

pytestmark = pytest.mark.usefixtures("blast")


@pytest.fixture
def searched(monkeypatch):
    """How many sequences each run of BLAST has been given."""
    counts, write_alias = [], subsets.write_alias

    def counting(subset, *rest):
        counts.append(sum(int(flags.sum()) for _, flags in subset))
        return write_alias(subset, *rest)

    monkeypatch.setattr(subsets, "write_alias", counting)
    return counts


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr("papar_flows.base.log._forward", said.append)
    return said


def pairs(table):
    return {tuple(line.split(b"\t")[:2]) for line in table.splitlines()}


@pytest.mark.parametrize(
    ("program", "parsed", "words", "weeks"),
    [
        ("blastp", True, "-max_target_seqs 5", 2),
        *slow(
            ("blastp", True, "", 20),
            ("blastp", False, "-max_target_seqs 5", 20),
            ("blastp", True, "-taxids 9606,562 -outfmt 7", 6),
            ("blastn", True, "-task blastn", 20),
            ("blastx", False, "-max_target_seqs 20", 4),
            ("tblastn", False, "", 4),
        ),
    ],
)
def test_after_each_week_an_update_is_a_new_search(program, parsed, words, weeks, warnings):
    dbtype, query_type = PROGRAMS[program]
    churn, words, draw, quick = Churn(dbtype, 300), words.split(), random.Random(7), 0
    refresh(churn, 3, parsed)
    write("q.fa", queries_from(churn, query_type, 4))
    ours(*words, program=program)
    for week in range(weeks):
        for _ in range(draw.choice([1, 1, 1, 4])):  # the earlier generation is then pruned
            churn.week(draw.uniform(0.01, 0.05), draw.uniform(0, 0.04), draw.uniform(0, 0.02))
            refresh(churn, 4 if week == 9 else None, parsed)
        warnings.clear()
        assert ours(*words, program=program, update=True, batch_size=3) == theirs(
            *words, program=program
        ), week
        quick += not any("4 of 4 queries in full" in text for text in warnings)
    assert quick >= weeks // 3
    if (
        not (words and dbtype == "nucl")
        and "-max_target_seqs" not in words
        and "-outfmt" not in words
    ):
        make_whole(churn, parsed)
        assert lines(Path("hits").read_bytes()) == lines(
            theirs(*words, program=program, database="whole")
        )


def test_only_the_new_sequences_and_the_earlier_subjects_are_searched(searched, warnings):
    churn = masked_store(count=400, queries=1)
    before = ours("-evalue", 1e-10)
    edited, withdrawn = churn.week(new=0.05, edited=0.01, withdrawn=0.01)
    made = refresh(churn, 5)
    assert made["moved"]
    searched.clear()
    after = ours("-evalue", 1e-10, update=True, new_hits="new")
    kept = {subject.decode() for _, subject in pairs(before)} - {*edited, *withdrawn}
    assert (
        sum(searched) - 3 == made["added"] + len(kept) < 100
    )  # three runs only ask about the query
    assert (after, warnings) == (theirs("-evalue", 1e-10), [])
    news = [line for line in after.splitlines(True) if line.split()[1].decode() not in kept]
    assert Path("new").read_bytes() == b"".join(news) != b""
    assert ours("-evalue", 1e-10, update=True, new_hits="new") == after
    assert Path("new").read_bytes() == b""


def test_a_cut_list_survives_a_loss_and_is_searched_in_full_after_many(warnings):
    churn, words = masked_store(count=400, queries=2), ("-max_target_seqs", 3)
    ours(*words)
    for count, expected in ((1, 0), (14, 1)):
        best = [
            line.split()[1].decode() for line in theirs().splitlines() if line.startswith(b"q0")
        ]
        for accession in [*dict.fromkeys(best)][:count]:
            del churn.entries[accession]
        churn.entries |= {
            f"XP_{count:03d}{n:06d}.1": ("filler", "PG" * 200, 562) for n in range(count)
        }
        refresh(churn)
        assert ours(*words, update=True) == theirs(*words)
        assert [
            text.count("1 of 2 queries in full: their lists were cut") for text in warnings
        ].count(1) == expected


def test_ties_beyond_the_margin_do_not_mislead():
    churn = masked_store(count=100, queries=1)
    twin = Path("q.fa").read_text().split()[-1]
    churn.entries |= {f"XP_{n:09d}.1": ("twin", twin, 562) for n in range(1, 60)}
    refresh(churn)
    before = ours("-max_target_seqs", 2)
    churn.add(3)
    refresh(churn, 7)
    assert before != ours("-max_target_seqs", 2, update=True) == theirs("-max_target_seqs", 2)


def test_a_smaller_database_and_a_rollback_are_searched_in_full(warnings):
    churn = masked_store()
    ours()
    churn.week(new=0, edited=0, withdrawn=0.4)
    refresh(churn)
    assert ours(update=True, new_hits="new") == theirs()
    assert "3 of 3 queries in full: for them the database has shrunk" in warnings.pop()
    before = pairs(Path("hits").read_bytes())
    papar_blast.rollback("store")
    assert ours(update=True, new_hits="new") == theirs()
    assert "does not descend from" in warnings.pop()
    assert pairs(Path("new").read_bytes()) == pairs(theirs()) - before


@pytest.mark.slow
def test_a_query_whose_search_space_falls_is_searched_in_full(warnings):
    """Short sequences add to the letters, and take more than that from the effective length."""
    churn = masked_store("blastn")
    ours(program="blastn")
    churn.entries |= {f"XM_{n:09d}.1": ("short", "ACGTA", 562) for n in range(1, 80)}
    refresh(churn)
    assert ours(program="blastn", update=True) == theirs(program="blastn")
    assert "the database has shrunk" in warnings.pop()


@pytest.mark.slow
def test_without_a_like_result_it_is_a_full_search():
    masked_store()

    def said(*words):
        command = [
            "store",
            "--query",
            "q.fa",
            "--out",
            "hits",
            "--update",
            "--new-hits",
            "new",
            "--direct",
        ]
        text = papar("blast", "search", *command, "--", *words).stderr
        assert Path("hits").read_bytes() == theirs(*words)
        return text

    assert "there is no earlier result" in said()
    assert Path("new").read_bytes() == Path("hits").read_bytes()
    assert "searching 0 new sequences" in said("-num_threads", 2)
    assert "the options differ" in said("-evalue", 1)
    write("q.fa", Path("q.fa").read_text().replace("q0", "first"))
    assert "the queries differ" in said("-evalue", 1)
    record = Path("hits.papar.subjects")
    record.write_bytes(b"\1" + record.read_bytes()[1:])
    assert "hits.papar.subjects: it is damaged" in said("-evalue", 1)


@pytest.mark.slow
def test_the_new_hits_of_a_report_are_a_report_on_the_new_subjects():
    churn = masked_store()
    ours("-outfmt", 7, "-evalue", 1e-9)
    known = set(churn.entries)
    churn.add(30)
    refresh(churn)
    report = ours("-outfmt", 7, "-evalue", 1e-9, update=True, new_hits="new")
    hits = [line for line in report.splitlines() if line[:1] != b"#"]
    expected = [line for line in hits if line.split()[1].decode() not in known]
    assert re.findall(rb"(?m)^[^#].*", Path("new").read_bytes()) == expected != []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"update": True, "parts": "plain"}, "--update needs a store"),
        ({"update": True, "out": "-"}, "cannot be used with --out -"),
        ({"update": True, "shard": 0}, "cannot be used with --shard"),
        ({"new_hits": "new"}, "--new-hits needs --update"),
        ({"update": True, "new_hits": "hits"}, "needs a file of its own"),
        ({"update": True, "new_hits": "q.fa"}, "cannot replace this"),
    ],
)
def test_what_cannot_be_updated_is_refused(settings, message):
    write("q.fa", ">q\nMKVLAAGIVGLLLAQW\n")
    run_here("blast_partition", "q.fa", "plain", num_partitions=1, output_format="blastdb")
    with pytest.raises(ConfigError, match=message):
        ours(**settings)
