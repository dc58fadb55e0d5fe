"""Every format and program of BLAST+, on masked stores, against the real programs."""

import gzip
import io
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import blastplus
import papar_blast
from blast.searching import ALL, PROGRAMS, lines, masked_store, ours, theirs
from blast.test_parsed_fasta import HEADERS
from papar_blast.searching.programs.blast_options import _KNOWN_COLUMNS
from papar_flows import ConfigError, InputError
from support import PAPAR, papar, run_here, write
from variants import slow

pytestmark = pytest.mark.usefixtures("blast")
TWICE = r"""
import re, sys
text = sys.stdin.read()
print(re.sub(r"(?s)\n      \{\n        type .*?\n      \},", r"\g<0>\g<0>", text, count=1))
open("doubled", "w")
"""
SINGLE_FILES = (0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12, 15, 16, 18)


@pytest.mark.parametrize(
    ("program", "parsed"),
    [
        ("blastp", True),
        ("tblastx", False),
        *slow(("blastp", False), ("tblastx", True)),
        *slow(
            *(
                (program, parsed)
                for program in ("blastn", "blastx", "tblastn")
                for parsed in (True, False)
            )
        ),
    ],
)
def test_a_table_of_every_column_is_the_wholes(program, parsed):
    masked_store(program, parsed)
    words = ["-outfmt", f"6 {_KNOWN_COLUMNS}", *["-task", "blastn"] * (program == "blastn")]
    table = ours(*words, program=program, batch_size=2)
    assert table == theirs(*words, program=program)
    assert lines(table) == lines(theirs(*words, program=program, database="whole"))


@pytest.mark.parametrize(
    ("program", "parsed", "formats"),
    [
        ("blastp", False, (0, 5)),
        *slow(*(("blastp", parsed, SINGLE_FILES) for parsed in (True, False))),
        *slow(*((program, True, (0, 5, 7, 11)) for program in PROGRAMS if program != "blastp")),
        *slow(("blastn", False, (0, 11, 15))),
    ],
)
def test_a_report_is_the_wholes_byte_for_byte(program, parsed, formats):
    masked_store(program, parsed)
    for form in formats:
        actual, expected = (
            ours("-outfmt", form, program=program),
            theirs("-outfmt", form, program=program),
        )
        if form == 11:  # it wraps a long name
            actual, expected = (text.replace(b"\n", b"") for text in (actual, expected))
        assert actual == expected, form


@pytest.mark.slow
def test_a_report_differs_from_makeblastdbs_only_in_the_databases_name():
    masked_store()

    def plain(report):
        return sorted(re.sub(rb"(?m)^ *(Database|Posted date):.*\n", b"", report).splitlines())

    assert plain(ours("-outfmt", 0)) == plain(theirs("-outfmt", 0, database="whole"))


@pytest.mark.slow
@pytest.mark.parametrize("parsed", [True, False])
def test_sam_has_the_wholes_alignments(parsed):
    masked_store("blastn", parsed)
    actual, expected = (
        re.sub(rb"(?m)^@PG.*\n", b"", search("-outfmt", "17 SQ", program="blastn"))
        for search in (ours, theirs)
    )
    assert actual == expected and actual.count(b"AS:i:") > 10


@pytest.mark.slow
@pytest.mark.parametrize(("form", "extension"), [(13, "json"), (14, "xml")])
def test_a_format_of_several_files_has_them_beside_the_hits(form, extension):
    masked_store()
    for folder in ("ours", "theirs"):
        Path(folder).mkdir()
    ours("-outfmt", form, out=f"ours/hits.{extension}")
    theirs("-outfmt", form, "-out", f"theirs/hits.{extension}")
    expected = {path.name: path.read_bytes() for path in Path("theirs").iterdir()}
    assert len(expected) == 4
    assert {
        p.name: p.read_bytes() for p in Path("ours").iterdir() if "papar" not in p.name
    } == expected
    with pytest.raises(ConfigError, match="is several files"):
        ours("-outfmt", form, out="-")
    query = Path("q.fa").rename(f"r_1.{extension}")
    with pytest.raises(ConfigError, match="cannot replace this"):
        ours("-outfmt", form, query=query, out="r")
    assert query.read_text().startswith(">q0")


def test_biopython_parses_the_xml_and_blast_formatter_the_archive_whatever_the_stores_name():
    from Bio.Blast import NCBIXML

    masked_store(parsed=False)
    expected, store = theirs(), Path("store").rename("R&D <store>")
    records = list(NCBIXML.parse(io.BytesIO(ours("-outfmt", 5, parts=store))))
    assert records[0].database == f'"{(store / "current/all").resolve()}"'
    assert [
        (record.query.split()[0], alignment.hit_def.split()[0], hsp.align_length)
        for record in records
        for alignment in record.alignments
        for hsp in alignment.hsps
    ] == [(q, s, int(n)) for q, s, _, n, *_ in map(str.split, expected.decode().splitlines())]
    ours("-outfmt", 11, parts=store)
    assert blastplus.run("blast_formatter", "-archive", "hits", "-outfmt", 6).encode() == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "-max_target_seqs 3",
        "-num_alignments 4",
        "-outfmt 0 -num_descriptions 6 -num_alignments 2 -sorthits 3 -line_length 40",
        "-outfmt 0 -html",
        "-outfmt 5 -max_target_seqs 2",
        "-outfmt 10 -parse_deflines -lcase_masking -max_hsps 1 -seg yes -query_loc 5-70",
        "-ungapped -comp_based_stats 0",
        "-dbsize 5000000 -num_threads 2",
        "-outfmt 0 -evalue 1e-200",
    ],
)
def test_options_act_as_on_the_whole(words):
    masked_store()
    assert ours(*words.split(), batch_size=1) == theirs(*words.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("blastp", "-query_loc 90-110"),
        ("blastp", "-parse_deflines"),
        ("blastp", "-matrix PAM30 -seg yes -lcase_masking -show_gis -qcov_hsp_perc 20"),
        ("blastp", "-task blastp-fast -comp_based_stats 0 -use_sw_tback -subject_besthit"),
        ("blastx", "-query_gencode 2 -strand plus -lcase_masking"),
        ("blastx", "-ungapped -comp_based_stats 0 -evalue 1e3"),
        ("tblastn", "-db_gencode 4 -max_intron_length 30 -soft_masking true"),
        ("tblastx", "-db_gencode 4 -query_gencode 2 -evalue 100"),
        ("blastn", "-task dc-megablast -perc_identity 80 -lcase_masking"),
        ("blastn", "-task blastn -ungapped -strand minus"),
    ],
)
def test_every_column_is_the_wholes_under_any_option(program, words):
    """The queries have subjects' ids, lower case, and too few letters for a stretch."""
    churn = masked_store(program, count=60)
    sequences = Path("q.fa").read_text().splitlines()[1::2]
    sequences = [sequences[0][:60], *(s[:30] + s[30:50].lower() + s[50:] for s in sequences)]
    write("q.fa", "".join(f">{a}\n{s}\n" for a, s in zip(churn.entries, sequences, strict=False)))
    words = [*words.split(), "-outfmt", f"6 {_KNOWN_COLUMNS}"]
    assert ours(*words, program=program, batch_size=1) == theirs(*words, program=program) != b""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "words", "count"),
    [("tblastx", "-evalue 100", 60), ("blastp", "-ungapped -comp_based_stats 0 -evalue 1e3", 330)],
)
def test_an_ungapped_search_keeps_blasts_own_batches(program, words, count):
    """It links HSPs by the mean length of the queries that it searches together."""
    churn, draw = masked_store(program, count=40), random.Random(3)
    sequences = [residues for _, residues, _ in churn.entries.values()]
    cuts = (
        draw.choice(sequences)[: draw.choice([30, 60, 300])] * (1 + 3 * (n > count / 2))
        for n in range(count)
    )
    write("q.fa", "".join(f">q{n}\n{cut}\n" for n, cut in enumerate(cuts)))
    (timing, *_) = papar_blast.search(
        "store", "q.fa", "hits", program, words.split(), batch_size=7, direct=True
    )
    assert (
        Path("hits").read_bytes() == theirs(*words.split(), program=program)
        and timing["pieces"] > 1
    )


def test_subjects_that_two_threads_both_searched_are_reported_once(monkeypatch):
    """That race is too rare to wait for, so the first alignment of a threaded blastp is repeated."""
    masked_store()
    expected = theirs()
    script = f"""#!/bin/sh
case "$*" in *"-outfmt 11"*-num_threads*) {shutil.which("blastp")} "$@" | python3 twice.py; exit;; esac
exec {shutil.which("blastp")} "$@"
"""
    write("twice.py", TWICE)
    write("bin/blastp", script).chmod(0o700)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
    assert ours("-num_threads", 2) == expected
    assert Path("doubled").exists()


@pytest.mark.parametrize(
    "text",
    [
        ">qé1 β-lactamase\n{0}\n>qè1\n{0}\n",
        *slow(">a\n{0}\n>?_b\n{0}\n>?_\n{0}\n>?_?10\n{0}\n>c\n{0}\n"),
        *slow(">q β-lactamase\n{0}\n", ">x\n; nothing\n>y\n{0}\n>?10\n{0}\n># z\n{0}\n >w\n{0}\n"),
    ],
)
def test_titles_comments_and_gaps_are_read_as_blast_reads_them(text):
    masked_store()
    write("q.fa", text.format(Path("q.fa").read_text().split()[-1]))
    words = ["store", "--query", "q.fa", "--out", "hits", "--batch-size", 1, "--direct"]
    assert "Bad char" not in papar("blast", "search", *words).stderr
    assert Path("hits").read_bytes() == theirs()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["josé", *slow("a b", "a:b")])
def test_the_store_and_the_hits_may_be_in_any_folder(name):
    masked_store()
    expected = theirs()
    Path(name).mkdir()
    Path("store").rename(f"{name}/store")
    where = {"parts": f"{name}/store", "out": f"{name}/hits", "work_dir": name}
    assert ours(**where) == expected
    assert re.sub(rb"(?m)^#.*\n", b"", ours("-outfmt", 7, **where)) == expected


def test_a_reader_that_has_had_enough_leaves_nothing_behind():
    masked_store()
    command = f"{PAPAR} blast search store --query q.fa --out - --direct --quiet | true"
    assert subprocess.run(command, shell=True, capture_output=True).stderr == b""
    assert not [*Path().glob(".*")]


def test_subjects_that_share_a_name_are_told_apart():
    records = [re.sub(rb">\S+", b">hypothetical", r) for r in blastplus.families(1, 100)]
    run_here(
        "blast_partition",
        write("db.fa", b"".join(records)),
        "parts",
        num_partitions=3,
        output_format="blastdb",
    )
    write("q.fa", records[0])
    for form in ("6 std stitle", "7"):
        words = ("-max_target_seqs", 5, "-outfmt", form)
        assert ours(*words, parts="parts") == theirs(*words, database=Path("parts/all").resolve())


@pytest.mark.parametrize("version", [5, *slow(4)])
def test_a_subject_is_found_again_by_any_kind_of_id(version):
    headers = [
        *HEADERS,
        "sp|P77777|N7|lcl|seven",
        "gnl|db|z|ref|NP_000077.1|",
        "pat|US|9|1|gnl|db|y",
    ]
    residues = [record.split(b"\n")[1].decode() for record in blastplus.families(1, len(headers))]
    fasta = "".join(
        f">{header}\n{sequence}\n" for header, sequence in zip(headers, residues, strict=True)
    )
    blastplus.make(fasta.encode(), "whole", "prot", "-parse_seqids", "-blastdb_version", version)
    run_here("blast_partition", "whole", "parts", num_partitions=2)
    write("q.fa", "".join(f">q{n}\n{sequence}\n" for n, sequence in enumerate(residues[::-2])))
    words, whole = ("-outfmt", "7 qseqid sallseqid evalue length"), Path("parts/all").resolve()
    if version == 4:  # BLAST+ cannot look up bbs|55, and prints a line of length 0 for it
        for query in Path("q.fa").read_text().split(">")[1:17]:
            write("one.fa", f">{query}")
            if b"\t0\n" in (expected := theirs(*words, database=whole, query="one.fa")):
                with pytest.raises(InputError, match="cannot find one of its hits again"):
                    ours(*words, parts="parts", query="one.fa")
            else:
                assert ours(*words, parts="parts", query="one.fa") == expected
    else:
        assert ours(*words, parts="parts") == theirs(*words, database=whole)


def test_odd_queries_get_blasts_names_and_its_warnings_once():
    masked_store()
    sequence = Path("q.fa").read_text().split()[-1]
    odd = f">\n{sequence}\n>empty\n>masked\nXXXXXXXXXXXX\n>stray\n{sequence}@@\n>\n{sequence}\n>last\n"
    write("q.fa", f"; a comment\n\n{odd}")
    said = subprocess.run(
        ["blastp", "-db", ALL, "-query", "q.fa"], capture_output=True, text=True
    ).stderr
    expected = sorted(
        re.sub(r"^Warning: \[blastp\] ", "", line.strip()) for line in said.splitlines()
    )
    assert len(expected) == 4
    for form in ("6", "7"):
        words = ["store", "--query", "q.fa", "--out", "-", "--batch-size", 1, "--direct", "--quiet"]
        done = papar("blast", "search", *words, "--", "-outfmt", form)
        assert done.stdout.encode() == theirs("-outfmt", form)
        assert sorted(done.stderr.replace("papar: warning: blastp: ", "").splitlines()) == expected


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress,
        *slow(
            lambda text: text.decode().encode("utf-16"), lambda text: text.replace(b"\n", b"\r\n")
        ),
    ],
)
def test_queries_come_from_standard_input_as_people_save_them(saved):
    masked_store()
    words = [PAPAR, "blast", "search", "store", "--query", "-", "--out", "-", "--direct"]
    before = set(Path().iterdir())
    done = subprocess.run(words, input=saved(Path("q.fa").read_bytes()), capture_output=True)
    assert (done.returncode, done.stdout) == (0, theirs())
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("query", "words", "message"),
    [
        ("@read\nACGT\n+\nIIII\n", [], "q.fa:1: this is FASTQ"),
        ("\nNP_000537.3\n", [], "q.fa:2: this looks like an accession"),
        (">a\n>b\n", [], "no query has any residues"),
        (">a\nMKVLAAGIVG\n", ["-outfmt", 17], "blastp on a trial .*SAM"),
    ],
)
def test_a_mistake_shows_before_any_piece_is_searched(query, words, message):
    masked_store()
    write("q.fa", query)
    with pytest.raises(InputError, match=message):
        ours(*words, launcher="false", ranks=1)
    assert not [*Path().glob("*hits*")]


@pytest.mark.slow
def test_real_proteins_give_the_wholes_bytes(data):
    source = data / "protein/uniprot20k.fasta.gz"
    run_here("blast_partition", source, "parts", num_partitions=4, output_format="blastdb")
    query, whole = data / "protein/batch_100.fasta", Path("parts/all").resolve()
    for form in (6, 0):
        expected = theirs("-outfmt", form, "-num_threads", 2, database=whole, query=query)
        assert ours("-outfmt", form, parts="parts", query=query, batch_size=40, ranks=2) == expected
