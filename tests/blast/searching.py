"""Stores to search, and the two sides of each comparison."""

import random
import re
import subprocess
from pathlib import Path

import papar_blast
from churn import Churn
from support import write

ALL = "store/current/all"
PROGRAMS = {
    "blastp": ("prot", "prot"),
    "blastx": ("prot", "nucl"),
    "blastn": ("nucl", "nucl"),
    "tblastn": ("nucl", "prot"),
    "tblastx": ("nucl", "nucl"),
}
_AMINO_ACIDS = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS*CWCLFLF"
_CODONS = {
    a + b + c: _AMINO_ACIDS[16 * i + 4 * j + k]
    for i, a in enumerate("ACGT")
    for j, b in enumerate("ACGT")
    for k, c in enumerate("ACGT")
}


def refresh(churn, partitions=None, parsed=True, **settings):
    """From FASTA, and with makeblastdb's build of the same as ``whole``."""
    write("db.fa", churn.fasta())
    write("taxids", churn.taxid_map())
    ids = {"parse_seqids": True, "taxid_map": "taxids"} if parsed else {}
    here = {"direct": True, "engine": "in_process", "force": True, "dbtype": churn.dbtype}
    return papar_blast.refresh("db.fa", "store", partitions, **ids, **here, **settings)


def make_whole(churn, parsed=True):
    ids = ["-parse_seqids", "-taxid_map", "taxids"] if parsed else []
    command = ["makeblastdb", "-in", "db.fa", "-out", "whole", "-dbtype", churn.dbtype, *ids]
    subprocess.run(command, check=True, capture_output=True)


def masked_store(program="blastp", parsed=True, count=120, partitions=3, queries=3):
    """One that has lost and edited sequences in every shard; ``whole``; and ``q.fa``."""
    dbtype, query_type = PROGRAMS[program]
    churn = Churn(dbtype, count)
    if dbtype == "nucl":  # makeblastdb stores an ambiguous base over a random one
        churn.entries = {
            a: (t, re.sub("[NRY]", "A", r), x) for a, (t, r, x) in churn.entries.items()
        }
    refresh(churn, partitions, parsed)
    churn.week(new=0.1 * (dbtype == "prot"), edited=0.06, withdrawn=0.04)
    assert any(p.get("dead_records") for p in refresh(churn, parsed=parsed)["partitions"])
    make_whole(churn, parsed)
    write("q.fa", queries_from(churn, query_type, queries))
    return churn


def queries_from(churn, kind, count):
    """Mutants of some of its sequences, translated either way if need be."""
    draw, text = random.Random(1), ""
    for number, (_, residues, _) in enumerate(draw.sample(sorted(churn.entries.values()), count)):
        residues = "".join(c if draw.random() > 0.03 else draw.choice("ACGT") for c in residues)
        if (churn.dbtype, kind) == ("prot", "nucl"):
            residues = "".join(
                draw.choice([c for c in _CODONS if _CODONS[c] == a]) for a in residues
            )
        elif (churn.dbtype, kind) == ("nucl", "prot"):
            residues = "".join(_CODONS.get(codon, "X") for codon in re.findall("...", residues))
        text += f">q{number} query <{number}>\n{residues}\n"
    return text


def ours(*words, out="hits", program=None, query="q.fa", parts="store", **settings):
    """The bytes of our search, on one rank in this process unless ``ranks`` are given."""
    engine = {} if "ranks" in settings else {"engine": "in_process"}
    papar_blast.search(
        parts, query, out, program, [*map(str, words)], direct=True, **engine, **settings
    )
    return Path(out).read_bytes()


def theirs(*words, program="blastp", database=ALL, query="q.fa"):
    """The real program's, with the name that we give the database."""
    form = [] if "-outfmt" in words else ["-outfmt", "6"]
    name = Path(database).resolve() if database == ALL else database
    command = [program, "-db", name, *map(str, words), *form]
    done = subprocess.run(command, input=Path(query).read_bytes(), capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def lines(content):
    """Sorted, since another build of a database has its ties in another order."""
    assert content
    return sorted(content.splitlines())
