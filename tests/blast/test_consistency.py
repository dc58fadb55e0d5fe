"""A database that is half way through an update is refused, and no honest one is."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import blastplus
from papar_blast.formats.ncbi import aliases
from papar_blast.mirroring.consistency import describe, require_one_release
from papar_flows import InputError
from support import run_here, write

RECORDS = blastplus.families(1, 270)


@pytest.fixture(scope="module")
def built(blast, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    for name, records in (("old", RECORDS), ("new", blastplus.families(2, 150))):
        for version in (4, 5):
            options = "-max_file_sz", "10KB", "-blastdb_version", version
            (folder / f"{name}{version}").mkdir()
            blastplus.make(b"".join(records), folder / f"{name}{version}/db", "prot", *options)
    return folder


@pytest.fixture(params=[4, 5])
def version(request, built):
    shutil.copytree(built / f"old{request.param}", ".", dirs_exist_ok=True)
    return request.param


def database(name="db"):
    return aliases.find(Path(name), "", insist=True)


def check(name="db"):
    require_one_release(database(name))


def date(*dates):
    """Give the volumes the dates of a build at another time."""
    for index, text in zip(sorted(Path().glob("db.*.pin")), dates, strict=True):
        usual = rb"\w{3} [ \d]?\d, \d{4} +\d+:\d\d [AP]M\0*?(?=\0\0\0[^\0])"
        content = index.read_bytes()
        start, end = re.search(usual, content).span()
        index.write_bytes(content[:start] + text.encode().ljust(end - start, b"\0") + content[end:])


@pytest.mark.parametrize(
    "dates",
    [
        ("Dec 31, 2025 11:59 PM", "Jan 1, 2026 12:00 AM", "Jan 1, 2026  9:30 AM"),
        ("Nov 1, 2026  1:50 AM", "Nov 1, 2026  1:10 AM", "Nov 1, 2026  1:30 AM"),
    ],
)
def test_a_build_may_cross_midnight_or_a_change_of_the_clocks(version, dates):
    date(*dates)
    check()


@pytest.mark.parametrize("days", [(8, 1, 1), (1, 1, 8)])
def test_volumes_from_two_weeks_are_refused_though_their_counts_agree(version, days):
    date(*(f"Mar {day}, 2026  3:00 PM" for day in days))
    with pytest.raises(InputError, match=r"db.0\d.pin: it was made on 2026-03-0.*half updated"):
        check()


@pytest.mark.parametrize("version", [4], indirect=True)
def test_version_4_volumes_must_have_one_title_and_be_made_in_order(version):
    date("Mar 1, 2026  3:05 PM", "Mar 1, 2026  3:00 PM", "Mar 1, 2026  3:00 PM")
    with pytest.raises(InputError, match=r"db.01.pin: it was made on"):
        check()
    write("db.00.pin", Path("db.00.pin").read_bytes().replace(b"\1t", b"\1u", 1))
    with pytest.raises(InputError, match=r'db.01.pin: its title is "t", but db.00.pin has "u"'):
        check()


@pytest.mark.parametrize("version", [5], indirect=True)
@pytest.mark.parametrize(
    ("replaced", "message"),
    [
        ("db.01.pin", r"db.01.pin: it has \d+ sequences, but db.pdb counts \d+ for it"),
        ("db.pdb", r"db.0\d.pin: it has \d+ sequences, but db.pdb counts"),
    ],
)
def test_version_5_volumes_must_be_those_that_their_lmdb_counts(version, built, replaced, message):
    shutil.copy(built / "new5" / replaced, ".")
    with pytest.raises(InputError, match=message):
        check()


@pytest.mark.parametrize("version", [5], indirect=True)
def test_half_an_lmdb_file_and_an_alias_with_too_few_volumes_are_refused(version):
    check("db.01")
    write("db.pal", "TITLE t\nDBLIST db.00 db.01\n")
    with pytest.raises(InputError, match=r"db.pdb: it counts 3 volumes, but the alias lists 2"):
        check("db")
    for size in (12288, 8192, 100, 0):
        os.truncate("db.pdb", size)
        with pytest.raises(InputError, match=r"db.pdb: this is cut short"):
            check()


@pytest.mark.parametrize("file", ["db.pal", "db-prot-metadata.json", "db.pjs"])
def test_stated_totals_must_be_the_volumes(version, file, monkeypatch):
    alias, letters = Path("db.pal").read_text(), sum(len(r.split()[-1]) for r in RECORDS)

    def state(sequences, letters):
        described = json.dumps({"number-of-sequences": sequences, "number-of-letters": letters})
        write(file, f"{alias}NSEQ {sequences}\nLENGTH {letters}\n" if ".pal" in file else described)

    state(270, letters)
    check()
    state(271, letters)
    with pytest.raises(
        InputError, match=f"{file}: it counts 271 sequences, but the volumes have 270"
    ):
        check("db.pal")
    state(270, 5)
    monkeypatch.setenv("BLASTDB", os.getcwd())
    monkeypatch.chdir("..")
    with pytest.raises(InputError, match=f"{file}: it counts 5 letters"):
        check()


def test_aliases_may_join_databases_and_select_from_them(version):
    date(*["Mar 1, 2020  3:00 PM"] * 3)
    blastplus.make(b">a\nMKV\n", "other", "prot", "-blastdb_version", version)
    join = "blastdb_aliastool", "-dbtype", "prot", "-title", "t", "-dblist", "db other"
    blastplus.run(*join, "-out", "both")
    check("both")
    write("some.pal", "TITLE t\nDBLIST db\nOIDLIST some.msk\nNSEQ 3\nLENGTH 300\n")
    write("outer.pal", "TITLE t\nDBLIST some other\nNSEQ 4\n")
    check("some")
    check("outer")


@pytest.mark.parametrize("version", [5], indirect=True)
def test_our_own_shards_are_accepted(version):
    run_here("blast_partition", "db", num_partitions=2)
    check("out/part-00001")
    check("out")


def test_a_description_has_the_date_of_the_metadata_or_else_of_the_last_volume(version):
    date("Mar 1, 2026 11:00 AM", "Mar 1, 2026 12:10 PM", "Mar 1, 2026  1:05 PM")
    assert describe(database()) == {
        "name": "db",
        "source": os.path.abspath("db"),
        "updated": "2026-03-01T13:05:00",
        "sequences": 270,
        "letters": sum(len(record.split()[-1]) for record in RECORDS),
    }
    write("db.pjs", json.dumps({"last-updated": "2026-03-02"}))
    assert describe(database())["updated"] == "2026-03-02T00:00:00"
