"""What a search says of the mistakes that people make, and of a damaged store."""

import os
from pathlib import Path

import pytest

import papar_blast
from blast.searching import masked_store, ours, theirs
from papar_flows import ConfigError, InputError
from support import papar, write

pytestmark = pytest.mark.usefixtures("blast")
SEARCH = ("blast", "search", "store", "--query", "q.fa", "--out", "hits", "--direct")


def test_a_file_that_is_missing_or_cut_short_is_named():
    masked_store()
    file = next(Path("store/current").glob("part-00001.*.psq"))
    os.truncate(file, 100)
    with pytest.raises(InputError, match=f"{file.name}: it has the wrong size"):
        ours()
    file.unlink()
    with pytest.raises(InputError, match=f"{file.name}: it is missing"):
        ours("-outfmt", 0)


def test_wrong_paths_are_explained_and_no_fasta_is_replaced():
    masked_store()
    for parts in ("gone", "db.fa", "whole", "store/current/all"):
        with pytest.raises(InputError, match=f"{parts}: this is not a folder of shards"):
            ours(parts=parts)
    with pytest.raises(ConfigError, match=r"db\.fa: the hits cannot replace this"):
        ours(out="db.fa")
    assert "standard output is --out -" in papar(*SEARCH, "--out", "/dev/stdout", status=2).stderr


def test_the_command_helps_with_its_options_and_the_kind_of_query():
    masked_store()
    assert "go after --" in papar(*SEARCH, "-evalue", 1, status=2).stderr
    assert '"-evalue". Value is missing' in papar(*SEARCH, "--", "-evalue", status=2).stderr
    assert "look like" not in papar(*SEARCH).stderr
    write("q.fa", f">q\n{'ACGGTCAT' * 30}\n")
    assert "look like nucleotides, for which there is --program blastx" in papar(*SEARCH).stderr


def test_python_may_give_the_options_as_numbers_or_as_one_text():
    masked_store()
    for words in (["-evalue", 1e-5, "-outfmt", "6 sacc"], "-evalue 1e-5 -outfmt '6 sacc'"):
        papar_blast.search("store", "q.fa", "hits", None, words, direct=True, engine="in_process")
        assert Path("hits").read_bytes() == theirs("-evalue", 1e-5, "-outfmt", "6 sacc")


def test_a_program_that_explains_itself_on_standard_output_is_quoted(need):
    need("phmmer")
    masked_store()
    with pytest.raises(InputError, match=r"Option -[ET] is incompatible"):
        ours("-E", 1, "-T", 5, program="phmmer")


def test_blasts_line_for_a_gap_is_refused_for_another_program(need):
    need("phmmer")
    masked_store()
    write("q.fa", ">a\nMKV\n>?10\nMKV\n")
    with pytest.raises(
        InputError, match=r'q\.fa:3: ">\?" is a gap to BLAST, but a title to phmmer'
    ):
        ours(program="phmmer")
