import os
import random
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest

import blastplus
import papar_blast
from papar_blast.formats.identity import identities
from papar_flows import ConfigError, InputError
from papar_flows.api import Payload
from papar_flows.outputs.store import Store, held_for_reading
from support import alive, manifest, papar, problems, start, wait_for, write
from variants import slow

RECORDS = blastplus.families(1, 1200)


def refresh(records=None, partitions=4, source="in.fa", **settings):
    if records is not None:
        write("in.fa", b"".join(records))
        os.utime("in.fa", (1e9, 1e9))  # at rest, and with a time that gives nothing away
    made = papar_blast.refresh(source, "store", partitions, direct=True, **settings)
    assert not [*problems(Path("store/current"))]
    return made


def placement():
    count = len(manifest("store/current")["partitions"])
    return Counter(
        (n, s) for n in range(count) for s in blastplus.dump(f"store/current/part-{n:05d}")
    )


@pytest.mark.slow
@pytest.mark.usefixtures("blast")
def test_twenty_rounds_of_change_move_nothing_and_search_like_the_whole():
    draw, records = random.Random(0), list(RECORDS)
    refresh(records)
    for round in range(2, 22):
        before, old = placement(), Counter(records)
        records += blastplus.families(round, draw.randint(8, 40)) + draw.sample(records, 2)
        if round % 10 == 2:
            records = [record for record in records if draw.random() > 0.02]
            records[5] = records[5][:-1] + b"W\n"
            records[9] = records[9].replace(b"member", b"renamed")
        draw.shuffle(records)
        made = refresh(records, ranks=1 + round % 3, memory=draw.choice(["1G", "300K"]))
        added, removed = (
            (a - b).total() for a, b in ((Counter(records), old), (old, Counter(records)))
        )
        assert (made["added"], made["removed"], made["moved"]) == (added, removed, 0)
        assert (before - placement()).total() == removed
        assert made["imbalance"] <= 1.02
        assert max(len(partition["volumes"]) for partition in made["partitions"]) <= 9
    assert blastplus.dump("store/current/all") == blastplus.contents(records)
    blastplus.make(b"".join(records), "whole")
    write("q.fa", b"".join(blastplus.families(99, 3)))
    expected = sorted(blastplus.hits("blastp", "whole", "q.fa"))
    assert blastplus.shard_hits("blastp", "store/current", "q.fa") == expected
    papar_blast.search("store", "q.fa", "hits", direct=True)
    assert sorted(Path("hits").read_text().splitlines()) == expected
    assert blastplus.complaints("store/current/all") <= blastplus.complaints("whole")
    assert sorted(os.listdir("store/generations")) == ["000019", "000020", "000021"]


def test_growth_writes_only_the_growth_and_links_the_rest():
    first = refresh(RECORDS)
    made = refresh(RECORDS + blastplus.families(2, 2))
    for file in (file for partition in first["partitions"] for file in partition["files"]):
        assert Path("store/current", file["name"]).samefile(
            Path("store/generations/000001", file["name"])
        )
    fresh = [path for path in Path("store/current").iterdir() if path.stat().st_nlink == 1]
    assert made["bytes_written"] == sum(
        path.stat().st_size for path in fresh if path.suffix != ".json"
    )
    assert made["bytes_written"] < 0.03 * first["bytes_written"]


def test_the_same_sequences_make_no_generation_however_they_are_saved():
    refresh(RECORDS)
    assert refresh() is None
    rewrapped = [
        b"%s\r\n%s\r\n%s\r\n" % (t, s[:9].lower(), s[9:]) for t, s in map(bytes.splitlines, RECORDS)
    ]
    assert refresh(rewrapped[::-1]) is None
    assert os.listdir("store/generations") == ["000001"]


@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize(("partitions", "share"), [(5, 1 / 5), *slow((3, 1 / 4))])
def test_another_number_of_partitions_moves_little(partitions, share):
    refresh(RECORDS)
    before, made = placement(), refresh(partitions=partitions, ranks=2)
    assert made["moved"] == (before - placement()).total() <= 1.05 * share * len(RECORDS)
    assert made["imbalance"] <= 1.02
    assert blastplus.dump("store/current/all") == blastplus.contents(RECORDS)


@pytest.mark.slow
@pytest.mark.usefixtures("blast")
def test_past_the_imbalance_it_moves_a_little_and_says_so():
    refresh(RECORDS)
    gone = {s.split()[0] for s in blastplus.dump("store/current/part-00002")[:150]}
    write(
        "in.fa",
        b"".join(record for record in RECORDS if record.split()[0][1:].decode() not in gone),
    )
    assert (
        "to restore the balance" in papar("blast", "refresh", "in.fa", "store", "--direct").stderr
    )
    made = manifest("store/current")
    assert (made["removed"], made["imbalance"] <= 1.02, 0 < made["moved"] < 113) == (
        150,
        True,
        True,
    )


@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize("options", [*slow([]), ["-parse_seqids"]])
def test_a_blast_database_is_a_source(options):
    for records in (RECORDS, [*blastplus.families(2, 20), *RECORDS[3:]]):
        blastplus.make(b"".join(records), "db", "prot", *options)
        made = refresh(source="db")
    assert (made["added"], made["removed"], made["moved"]) == (20, 3, 0)
    assert blastplus.dump("store/current/all", "%t %s") == blastplus.dump("db", "%t %s")
    assert not options or blastplus.run("blastdbcmd", "-db", "store/current/all", "-entry", "s2_5")


@pytest.mark.parametrize("format", ["fasta", *slow("mublastp")])
@pytest.mark.slow
def test_stores_in_other_formats(format):
    records = RECORDS + blastplus.families(2, 20)
    refresh(RECORDS, output_format=format)
    assert refresh(records)["added"] == 20
    assert Path(f"store/current/part-00000.{'data' if format == 'mublastp' else format}").exists()
    papar(
        "run",
        "blast_block",
        "store/current",
        "out",
        "--num-partitions",
        1,
        "--output-format",
        "fasta",
        "--direct",
    )
    assert blastplus.contents([Path("out/part-00000.fasta").read_bytes()]) == blastplus.contents(
        records
    )


def test_rollback_and_a_search_that_keeps_its_generation():
    refresh(RECORDS)
    first = manifest("store/current")
    with held_for_reading(Path("store")) as held:
        refresh(RECORDS[1:], keep=1)
        assert held.exists()
    said = papar("blast", "rollback", "store").stderr
    assert said == f"store: back at generation 1, of {first['created']}\n"
    assert manifest("store/current") == first
    said = papar("blast", "rollback", "store", status=2).stderr
    assert said == "papar: store: no earlier generation is kept\n"
    assert refresh(keep=1)["removed"] == 1
    assert os.listdir("store/generations") == ["000003"]


def test_doubtful_refreshes_are_refused_unless_forced():
    refresh(RECORDS)
    with pytest.raises(InputError, match="has lost 700 of"):
        refresh(RECORDS[:500])
    with open("in.fa", "ab"), pytest.raises(InputError, match="still writing"):
        refresh()
    with Store(Path("store")), pytest.raises(ConfigError, match="another refresh is running"):
        refresh()
    assert refresh(force=True)["records"] == 500
    assert refresh(RECORDS, rebuild=True)["added"] == len(RECORDS)


@pytest.mark.slow
@pytest.mark.usefixtures("blast")
def test_a_killed_refresh_leaves_current_whole_and_the_next_cleans_up():
    records = list(RECORDS)
    refresh(records)
    began = time.monotonic()
    write("in.fa", b"".join(records := records + blastplus.families(2, 9)))
    papar("blast", "refresh", "in.fa", "store", "--direct", "--force")
    usual = time.monotonic() - began
    for step in range(10):
        # With so many gone, the refresh masks and compacts.
        write("in.fa", b"".join(records := records[60:] + blastplus.families(10 + step, 50)))
        with start("blast", "refresh", "in.fa", "store", "--direct", "--force") as run:
            time.sleep(usual * (0.4 + step / 14))
            family = psutil.Process(run.pid).children(recursive=True)
            run.kill()
        wait_for(lambda family=family: not alive(family), 5)
        assert not [*problems(Path("store/current"))]
    refresh(records)
    assert blastplus.dump("store/current/all") == blastplus.contents(records)
    assert sorted(os.listdir("store")) == [".papar-made", ".seen", "current", "generations"]


def test_identities_are_stored_so_they_stay_as_they_are():
    def plain(text):
        def round(state, word):
            state = (state + word * 0xC2B2AE3D27D4EB4F) % 2**64
            return (state << 31 | state >> 33) * 0x9E3779B185EBCA87 % 2**64

        a, b = 0x9E3779B185EBCA87, len(text)
        for at in range(0, len(text), 16):
            b = round(b, int.from_bytes(text[at + 8 : at + 16], "little"))
            a = (round(a, int.from_bytes(text[at : at + 8], "little")) + b) % 2**64
        for _ in range(2):
            b = round(b, a ^ a >> 29)
            a = round(a, b ^ b >> 32)
        return a, b

    data = bytes(range(150, 250))
    stored = identities(
        Payload(np.frombuffer(data, np.uint8), np.zeros(40, np.int64), np.arange(40))
    )
    assert [*zip(*stored.values(), strict=True)] == [plain(data[:size]) for size in range(40)]


def test_several_files_a_glob_and_a_pipe_are_the_same_source():
    halves = [b"".join(RECORDS[:700]), b"".join(RECORDS[700:])]
    for name, half in zip(("a.fa", "b.fa"), halves, strict=True):
        os.utime(write(name, half), (1e9, 1e9))
    papar("blast", "refresh", "a.fa", "b.fa", "store", "--num-partitions", 3, "--direct")
    made = manifest("store/current")
    assert (made["records"], made["arguments"]["source"]) == (len(RECORDS), "a.fa, b.fa")
    assert refresh(source="?.fa", partitions=3) is None
    words = ["blast", "refresh", "a.fa", "-", "store", "--direct"]
    assert "unchanged" in papar(*words, input=halves[1].decode()).stderr
    assert "1 added, 0 removed" in papar(*words, input=f"{halves[1].decode()}>n\nMKV\n").stderr
    said = papar(*words, input=f"{halves[1].decode()}>n\nMK\0V\n", status=2).stderr
    assert said.startswith("papar: standard input:")
    assert sorted(os.listdir()) == ["a.fa", "b.fa", "store"]
    write("b.fa", halves[1] + b">m\nMKW\n")
    assert refresh(source=["a.fa", Path("b.fa")], partitions=3, force=True)["added"] == 1
    with pytest.raises(InputError, match="part-00000: several sources must all be local FASTA"):
        refresh(source=["a.fa", "store/current/part-00000"])
    with pytest.raises(InputError, match="no file with data matches"):
        refresh(source="*.faa")
