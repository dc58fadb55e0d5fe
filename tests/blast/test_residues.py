"""FASTA with unusual letters, against what makeblastdb makes of it."""

import os
import re
from pathlib import Path

import pytest

import blastplus
import papar_blast
from support import run_here, write

pytestmark = [pytest.mark.usefixtures("blast"), pytest.mark.slow]


def database(fasta, format="blastdb"):
    return run_here("blast_block", write("in.fa", fasta), num_partitions=1, output_format=format)


def letters(name):
    info = blastplus.run("blastdbcmd", "-db", name, "-info")
    return re.search(r"\S+ sequences; \S+ total", info)[0], re.search(r"Longest.*", info)[0]


@pytest.mark.parametrize(
    ("dbtype", "fasta", "warnings"),
    [
        ("nucl", b">a\nUUXGCAxxGGAUCX\n>b\nACGXXUUAGC\n", ["left out: 6"]),
        ("prot", b">masked\n" + b"X" * 300 + b"MKVLEWHHQ\n", []),
        ("prot", b">a\nMKVLEWHHQMKVLEWHHQMKV.LEW?HHQ.\n>b\nPEPTIDE\n", ["left out: 3"]),
        ("nucl", b">a\nACGT..ACGT*\n>b\nAC?GT-A\n", ["left out: 4"]),
    ],
)
def test_the_database_holds_what_makeblastdbs_does(dbtype, fasta, warnings):
    blastplus.make(fasta, "whole", dbtype)
    made = database(fasta)
    assert made["dbtype"] == dbtype
    assert blastplus.dump("out/all") == blastplus.dump("whole")
    assert letters("out/part-00000") == letters("whole")
    assert [text[-11:] for text in made.get("warnings", [])] == warnings


def test_letters_that_could_be_either_type_bring_a_warning_unless_the_type_is_given():
    primers = b">f\nGTGYCAGCMGCCGCGGTAA\n>r\nGGACTACNVGGGTWTCTAAT\n>d\nRYSWKMBDHVACGT\n"
    assert "could be nucleotides" in database(primers)["warnings"][0]
    for dbtype in ("prot", "nucl"):
        made = run_here(
            "blast_block", "in.fa", dbtype, num_partitions=1, output_format=f"blastdb:{dbtype}"
        )
        assert made["warnings"] == []


def test_a_store_knows_sequences_with_dots_again():
    records = [b">a\nMKV.LEW\n", b">dots\n..\n", b">b\nPEPTIDE.\n"]
    for made, order in ((True, 1), (False, -1)):
        os.utime(write("in.fa", b"".join(records[::order])), (1e9, 1e9))
        assert (
            bool(papar_blast.refresh("in.fa", "store", 1, direct=True, engine="in_process")) == made
        )
    assert blastplus.dump("store/current/all") == ["a|MKVLEW", "b|PEPTIDE"]
    assert "LENGTH 13\n" in Path("store/current/part-00000.pal").read_text()
