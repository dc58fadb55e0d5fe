"""What an alias says of a source is honoured as BLAST would, or refused by name."""

import os
import random
import struct
from pathlib import Path

import pytest

import blastplus
import papar_blast
from papar_flows import InputError
from support import papar, run_here, write
from variants import slow

pytestmark = pytest.mark.usefixtures("blast")
LETTERS = {"prot": "ACDEFGHIKLMNPQRSTVWY", "nucl": "ACGT" * 20 + "N"}


def volumes(dbtype="prot"):
    for seed, name in enumerate(("one", "two")):
        blastplus.make(b"".join(blastplus.families(seed, 70, LETTERS[dbtype])), name, dbtype)


def mask(name, count, seed):
    bits = random.Random(seed).randbytes(-(-count // 32) * 4)
    write(name, struct.pack(">I", count - 1) + bits)


@pytest.mark.parametrize("dbtype", ["prot", *slow("nucl")])
@pytest.mark.parametrize("listed", ["a b two", *slow("a", "a one", "both", "short two")])
def test_masks_show_what_they_show_to_blast(dbtype, listed):
    volumes(dbtype)
    for seed, (name, members, count) in enumerate(
        [("a", "one", 70), ("b", "one", 70), ("both", "one two", 70), ("short", "one", 43)]
    ):
        mask(f"{name}.msk", count, seed)
        write(f"{name}.{dbtype[0]}al", f"DBLIST {members}\nOIDLIST {name}.msk\n")
    write(f"db.{dbtype[0]}al", f"DBLIST {listed}\n")
    made = run_here("blast_partition", "db", num_partitions=2, memory="4K")
    expected = blastplus.dump("db")
    assert blastplus.dump("out/all") == expected and made["records"] == len(expected) < 140
    residues = sum(len(line.partition("|")[2]) for line in expected)
    assert f"{residues:,}" in papar("inspect", "db").stdout


@pytest.mark.parametrize(
    ("alias", "message"),
    [
        *((f"{key} 1", f"db.pal:2: {key} selects a subset") for key in ("MEMB_BIT", "TAXIDLIST")),
        ("OIDLIST gone.msk", "db.pal:2: OIDLIST names gone.msk, which is missing"),
        ("OIDLIST cut.msk", "cut.msk: byte 6: the mask is truncated"),
        ("OIDLIST a.msk\nDBLIST a", "a.pal:2: OIDLIST within the mask a.msk"),
        ("STATS_TOTLEN 1e9", "db.pal:2: STATS_TOTLEN must be a whole number"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(alias, message):
    volumes()
    mask("a.msk", 70, 0)
    write("cut.msk", Path("a.msk").read_bytes()[:6])
    write("a.pal", "DBLIST one\nOIDLIST a.msk\n")
    write("db.pal", f"DBLIST one\n{alias}\n")
    with pytest.raises(InputError, match=message):
        run_here("blast_partition", "db", num_partitions=2)


@pytest.mark.slow
@pytest.mark.parametrize(("dbtype", "program"), [("prot", "blastp"), ("nucl", "blastn")])
def test_stats_lines_give_the_shards_the_same_e_values(dbtype, program):
    volumes(dbtype)
    write(
        "q.fa",
        b"".join(blastplus.families(0, 2, LETTERS[dbtype])),
    )
    write(f"inner.{dbtype[0]}al", "DBLIST two\nSTATS_NSEQ 4000\nSTATS_TOTLEN 900000\n")
    seen = []
    for more in ("", "STATS_TOTLEN 70000000\n"):
        write(f"db.{dbtype[0]}al", f"DBLIST one inner\n{more}")
        run_here("blast_partition", "db", num_partitions=2, force=True)
        papar_blast.refresh("db", "store", 2, direct=True, engine="in_process")
        seen.append(sorted(blastplus.hits(program, "db", "q.fa")))
        for output in ("out", "store/current"):
            assert blastplus.shard_hits(program, output, "q.fa") == seen[-1]
            assert sorted(blastplus.hits(program, f"{output}/all", "q.fa")) == seen[-1]
    assert seen[0] != seen[1]


def test_a_name_is_found_through_blastdb(monkeypatch):
    blastplus.make(b"".join(blastplus.families(1, 30)), "shelf/db")
    monkeypatch.setenv("BLASTDB", f"nowhere{os.pathsep}{os.path.abspath('shelf')}")
    assert run_here("blast_partition", "db", num_partitions=2)["records"] == 30
    # The store's folder does not hide the database of its name.
    assert papar_blast.refresh("db", "db", 2, direct=True, engine="in_process")["records"] == 30
    assert papar_blast.refresh("db", "db", direct=True) is None
