"""Seeded damage to a BLAST database's headers, index and alias: a right result, or one clear error.

``python tests/blast/test_fuzzing.py ROUNDS`` runs it in the current folder, given ``PYTHONPATH=tests``
and ``NUMBA_BOUNDSCHECK=1``.
"""

import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import blastplus
from papar_flows import InputError
from support import ROOT, parts, run_here, write

_IDS = [
    *("sp|P54321|XY_MOUSE", "NP_000123.4", "mine x\x01WP_87654321.1", "gi|77|gb|BBB54321.2|"),
    *(
        "gnl|lab|Tag",
        "gnl|lab|5",
        "pdb|4DEF|B",
        "pdb|5GHI|",
        "pat|EP|99|3",
        "pir||B9",
        "bbs|8",
        "9",
    ),
]
_BER_BYTES = [0, 1, 2, 0x1A, 0x30, 0x7F, 0x80, 0x81, 0x84, 0xFF, *range(0xA0, 0xB0)]
_ALIAS_PIECES = [
    *(b"\n", b"\r", b"\x0c", b" ", b"\t", b'"', b"#", b"\0", b"\xff", b"/", b"..", b"", b"x" * 300),
    *(b" db", b" one", b" two", b" inner", b"\nDBLIST ", b"\nOIDLIST m\n", b"\xc2\x85"),
]


def fasta(ids):
    return "".join(f">{id} title {n}\nMKVLEWHHQ{'A' * n}\n" for n, id in enumerate(ids)).encode()


def converted(source, output, format):
    """The manifest; or None, after an error that names one of the input's files in one line."""
    try:
        return run_here(
            "blast_block", source, output, num_partitions=1, output_format=format, force=True
        )
    except InputError as error:
        assert "\n" not in str(error) and ".py" not in str(error), error
        return None


def residues(output):
    return [line for line in parts(output)[0].split(b"\n") if line.startswith(b"MKV")]


def fuzz_volume(draw, name):
    """Headers lie apart from sequences, so whatever is made of them has all the sequences."""
    path = Path(name + draw.choice([".phr", ".phr", ".phr", ".pin"]))
    clean = path.read_bytes()
    content = bytearray(clean)
    for _ in range(draw.randint(1, 3)):
        content[draw.randrange(len(content))] = draw.choice([*_BER_BYTES, draw.randrange(256)])
    path.write_bytes(content)
    text, shards = converted(name, "text", "fasta"), converted(name, "shards", "blastdb")
    path.write_bytes(clean)
    if text and path.suffix == ".phr":
        assert residues("text") == fasta(_IDS).split(b"\n")[1::2]
        assert parts("text")[0].count(b"\n") == 2 * len(_IDS)
    assert not shards or shards["records"] == len(_IDS)
    return bool(text and shards)


def fuzz_alias(draw):
    """What we read of an alias is what BLAST reads of it."""
    content = b'# made here\nTITLE both\nDBLIST one "inner"\n'
    for _ in range(draw.randint(1, 2)):
        at = draw.randrange(len(content) + 1)
        content = content[:at] + draw.choice(_ALIAS_PIECES) + content[at + draw.choice([0, 1, 4]) :]
    write("db.pal", content)
    if not converted("db", "text", "fasta"):
        return False
    command = ["blastdbcmd", "-db", "db", "-entry", "all", "-outfmt", "%s"]
    theirs = subprocess.run(command, capture_output=True)
    assert theirs.returncode or sorted(theirs.stdout.split()) == sorted(residues("text")), content
    return True


def main(rounds):
    parsed = {"v4": ["-parse_seqids", "-blastdb_version", 4], "v5": ["-parse_seqids", "-taxid", 9]}
    for name, options in {**parsed, "plain": []}.items():
        blastplus.make(fasta(_IDS), name, "prot", *options)
    blastplus.make(fasta("ab"), "one")
    blastplus.make(fasta("cde"), "two")
    write("inner.pal", "DBLIST two\n")
    outcomes = Counter()
    for seed in range(rounds):
        for name in ("v4", "v5", "plain", "alias"):
            draw = random.Random(f"{name} {seed}")
            try:
                outcomes[
                    name, fuzz_alias(draw) if name == "alias" else fuzz_volume(draw, name)
                ] += 1
            except Exception as error:
                error.add_note(f"{name}, seed {seed}")
                raise
    assert len(outcomes) == 8, outcomes  # each was both read and refused


@pytest.mark.slow
@pytest.mark.usefixtures("blast")
def test_damaged_headers_and_aliases_are_read_rightly_or_refused(monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    subprocess.run([sys.executable, __file__, "25"], check=True, timeout=300)


@pytest.mark.slow
@pytest.mark.usefixtures("blast")
def test_an_empty_id_and_a_zeroed_alias_are_named():
    blastplus.make(fasta(["abcd"]), "db", "prot", "-parse_seqids")
    # A length of 0 in the long form takes the room of the id's four letters.
    write("db.phr", Path("db.phr").read_bytes().replace(b"\x04abcd", b"\x84\0\0\0\0"))
    with pytest.raises(InputError, match=r"^db.phr: byte 0: this header is damaged"):
        run_here("blast_block", "db", num_partitions=1)
    write("zeroed.pal", b"TITLE t\nDBLIST d\0\0\0")
    with pytest.raises(InputError, match=r"^zeroed.pal:2: this is not text"):
        run_here("blast_block", "zeroed", num_partitions=1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
