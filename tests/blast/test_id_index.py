"""The files that find sequences by id and taxid, with python-lmdb and BLAST+ as their readers."""

import random
import struct
import tracemalloc
from itertools import groupby
from pathlib import Path

import lmdb
import numpy as np
import pytest

import blastplus
from papar_blast.formats.ncbi import sorted_keys, sorted_numbers, spool
from papar_blast.formats.ncbi.ber import DamagedError
from papar_blast.formats.ncbi.keys import PADDING, Keys
from papar_blast.formats.ncbi.lmdb_file import LmdbFile
from papar_blast.formats.ncbi.lookups import Lookups
from papar_flows.api import Payload
from support import run_here, write
from variants import slow

LOCAL, REFSEQ, GI = 0, 9, 11


def spill_early(monkeypatch):
    monkeypatch.setattr(sorted_keys, "_RUN_BYTES", 3000)
    monkeypatch.setattr(sorted_numbers, "_RUN_NUMBERS", 100)
    monkeypatch.setattr(spool, "_HELD_BYTES", 500)


def entries(pairs):
    packed = [struct.pack("<I8s", len(key), value) + key for key, value in pairs]
    data = np.frombuffer(b"".join(packed) + bytes(PADDING), np.uint8)
    return Keys(data, np.cumsum([0, *map(len, packed)])[:-1])


def opened(path, **options):
    return lmdb.open(str(path), subdir=False, lock=False, max_dbs=4, **options)


def table(path, name):
    with opened(path, readonly=True) as file:
        handle = file.open_db(name, create=False)
        with file.begin(handle) as transaction:
            return list(transaction.cursor())


def save(path, pieces):
    write(path, b"".join(map(bytes, pieces)))


def random_pairs(draw, width):
    """Keys that are prefixes of each other, short or of the longest size, with few values or many."""
    sizes = draw.choice([(1, 2, 3, 7, 8, 9, 16, 17), (1, 300, 510, 511), (511,)])
    keys = {
        bytes(draw.choices(b"\0a\xff", k=min(size, 6))).rjust(size, b"a")
        for size in draw.choices(sizes, k=draw.choice([1, 9, 700]))
    }

    def count(key):
        in_node, in_page = (2014 - len(key)) // width, 4080 // width
        return draw.choice([1] * 200 + [2] * 20 + [3, in_node, in_node + 1, in_page, in_page + 1])

    return [
        (key, value.to_bytes(width, "little"))
        for key in sorted(keys)
        for value in draw.sample(range(1 << 20), count(key))
    ]


def write_table(pairs, width, batch):
    keys, file = sorted_keys.SortedKeys(Path()), LmdbFile(Path())
    for first in range(0, len(pairs), batch):
        keys.add(entries(pairs[first : first + batch]))
    file.add_sorted(b"table", keys.sorted(), width)
    save("file", file.pieces())


@pytest.mark.parametrize("seed", [*range(8), *slow(*range(8, 40))])
def test_lmdb_reads_searches_and_changes_what_is_written(seed, monkeypatch):
    draw, width = random.Random(seed), 8 if seed % 3 == 0 else 4
    pairs = random_pairs(draw, width)
    draw.shuffle(pairs)
    if seed % 2:
        spill_early(monkeypatch)
    write_table(pairs, width, 97)
    assert table("file", b"table") == sorted(pairs)
    with opened("file", map_size=1 << 28, sync=False) as file:
        handle = file.open_db(b"table", create=False)
        with file.begin(handle, write=True) as transaction:
            assert transaction.stat(handle)["entries"] == len(pairs)
            cursor = transaction.cursor()
            for key, group in groupby(sorted(pairs), key=lambda pair: pair[0]):
                assert cursor.set_key(key)
                assert cursor.count() == len([*group])
            assert all(cursor.set_key_dup(*pair) for pair in pairs)
            assert not cursor.set_key(b"b")
            # Only a tree whose every count and bound is right can be taken apart again.
            assert all(transaction.delete(*pair) for pair in pairs)
            emptied = transaction.stat(handle)
    assert emptied["entries"] == emptied["depth"] == 0
    assert emptied["leaf_pages"] == emptied["branch_pages"] == 0


def test_no_branch_is_left_with_one_child():
    for count in range(50, 80):  # seven keys fill a leaf, and eight leaves a branch
        pairs = [(b"%511d" % number, bytes(4)) for number in range(count)]
        write_table(pairs, 4, count)
        content = Path("file").read_bytes()
        heads = [struct.unpack_from("<2H", content, at + 10) for at in range(0, len(content), 4096)]
        assert min((lower - 16) // 2 for flags, lower in heads if flags == 1) >= 2
        assert table("file", b"table") == pairs


def test_a_key_may_have_more_values_than_one_branch_leads_to():
    values = np.arange(400_000, dtype="<u8")
    keys, file = sorted_keys.SortedKeys(Path()), LmdbFile(Path())
    keys.add(Keys.of(np.zeros(len(values), "u1"), values))
    file.add_sorted(b"table", keys.sorted(), 4)
    save("file", file.pieces())
    stored = b"".join(value for _, value in table("file", b"table"))
    assert stored == np.sort(values.astype("<u4").view(">u4")).tobytes()


def nested(tag, *content):
    return bytes([tag, 0x80]) + b"".join(content) + b"\0\0"


def tagged(number, value):
    if isinstance(value, int):
        size = value.bit_length() // 8 + 1
        return nested(0xA0 + number, bytes([2, size]) + value.to_bytes(size))
    return nested(0xA0 + number, b"\x1a\x82" + len(value).to_bytes(2) + value)


def defline(name, gi, taxid):
    ids = nested(0xA0 + REFSEQ, nested(0x30, tagged(1, name), tagged(3, 1)))
    if name.islower():
        ids = nested(0xA0 + LOCAL, tagged(1, name))
    listed = nested(0xA1, nested(0x30, tagged(GI, gi) if gi else b"", ids))
    return nested(0x30, tagged(0, b"title"), listed, tagged(2, taxid))


def headers(records):
    encoded = [nested(0x30, *(defline(*line) for line in lines)) for lines in records]
    sizes = np.array([*map(len, encoded)])
    return Payload(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum(sizes) - sizes, sizes)


def lookup_files(version, records, batch):
    lookups = Lookups(version, Path())
    for first in range(0, len(records), batch):
        lookups.add(headers(records[first : first + batch]), first, True)
    files = lookups.files("volume", len(records))
    return {ending: b"".join(map(bytes, pieces)) for ending, pieces in files}


def random_records(draw, count):
    def line():
        name = draw.choice([b"XP_%d", b"id%d", b"l" * 252 + b"%d"]) % draw.randrange(count)
        gi = draw.choice([0, draw.randrange(1, 1 << 34)])
        return name, gi, draw.choice([0, 9606, 9606, draw.randrange(1 << 31)])

    return [[line() for _ in range(draw.choice([1, 1, 2, 30]))] for _ in range(count)]


@pytest.mark.parametrize("version", [4, 5])
def test_the_files_depend_on_neither_batches_nor_spilling(version, monkeypatch):
    records = random_records(random.Random(version), 400)
    whole = lookup_files(version, records, len(records))
    spill_early(monkeypatch)
    assert lookup_files(version, records, 7) == whole


def test_every_name_and_taxid_leads_to_its_sequences_and_back(monkeypatch):
    records = random_records(random.Random(0), 400)
    spill_early(monkeypatch)
    files = lookup_files(5, records, 50)
    names = [sorted({n if n.islower() else n + b".1" for n, _, _ in lines}) for lines in records]
    keys = {
        (key, struct.pack("<I", ordinal))
        for ordinal, of_record in enumerate(names)
        for name in of_record
        for key in (name, name.upper().removesuffix(b".1"))
    }
    assert table(write("db", files["db"]), b"acc2oid") == sorted(keys)
    assert table("db", b"volname") == [(bytes(4), b"volume")]
    assert table("db", b"volinfo") == [(bytes(4), struct.pack("<I", 400))]

    def counted(name):
        return (
            bytes([len(name)]) if len(name) < 255 else struct.pack("<BI", 255, len(name))
        ) + name

    def lists(stored, unit):
        ends = np.cumsum([len(one) // unit for one in stored], dtype="<u8")
        return struct.pack("<Q", len(stored)) + ends.tobytes() + b"".join(stored)

    taxids = [sorted({taxid for _, _, taxid in lines}) for lines in records]
    assert files["os"] == lists([b"".join(map(counted, of_record)) for of_record in names], 1)
    assert files["ot"] == lists([np.array(of_record, "<u4").tobytes() for of_record in taxids], 4)
    places, ordinals = table(write("tf", files["tf"]), b"taxid2offset"), {}
    for taxid, place in places:
        count, *rest = np.frombuffer(files["to"], "<u4", offset=int.from_bytes(place, "little"))
        ordinals[int.from_bytes(taxid, "little")] = rest[:count]
    assert ordinals == {
        taxid: [ordinal for ordinal, of_record in enumerate(taxids) if taxid in of_record]
        for taxid in set().union(*taxids)
    }
    gis = sorted((gi, i) for i, lines in enumerate(records) for _, gi, _ in lines if gi)
    assert files["nd"] == b"".join(struct.pack(">qI", *pair) for pair in gis)


def test_an_id_that_lmdb_cannot_hold_is_damage():
    with pytest.raises(DamagedError) as caught:
        Lookups(5, Path()).add(headers([[(b"a", 0, 0)], [(b"a" * 512, 0, 0)]]), 100, True)
    assert caught.value.record == 1


@pytest.mark.slow
@pytest.mark.parametrize("version", [4, 5])
def test_memory_does_not_grow_with_the_volume(version):
    batch, count = 5000, 1_500_000
    template = headers([[(b"XP_000000000", 1 << 30, 1 << 22)]] * batch)
    rows, first_row = template.data.reshape(batch, -1), template.data.tobytes()
    name, gi, taxid = (first_row.index(mark) for mark in (b"000000000", b"\4@\0\0\0", b"\3@\0\0"))
    lookup_files(version, [[(b"a", 1, 1)], [(b"b", 2, 2)]], 2)  # compiling takes memory too
    draw, lookups = np.random.default_rng(0), Lookups(version, Path())
    tracemalloc.start()
    try:
        for first in range(0, count, batch):
            data = rows.copy()
            data[:, name : name + 9] = draw.integers(ord("0"), ord("9") + 1, (batch, 9))
            data[:, [gi + 2, gi + 3, gi + 4, taxid + 2, taxid + 3]] = draw.integers(
                0, 256, (batch, 5)
            )
            lookups.add(Payload(data.ravel(), template.starts, template.sizes), first, True)
        sizes = [
            memoryview(piece).nbytes for _, file in lookups.files("v", count) for piece in file
        ]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 70e6 < sum(sizes)


@pytest.mark.usefixtures("blast")
def test_blast_finds_all_sequences_of_a_key_that_many_share():
    chains = {"1ABC": 1, "2ABC": 40, "3ABC": 490}
    fasta = "".join(
        f">pdb|{molecule}|C{chain} t\nMKVLE\n"
        for molecule, count in chains.items()
        for chain in range(count)
    )
    blastplus.make(fasta.encode(), "whole", "prot", "-parse_seqids")
    run_here("blast_block", "whole", num_partitions=1)
    for entry in (*chains, "3ABC_C489"):
        ours, theirs = (
            blastplus.run("blastdbcmd", "-db", db, "-entry", entry, "-outfmt", "%a").split()
            for db in ("out/all", "whole")
        )
        assert ours == theirs
        assert len(ours) == chains.get(entry, 1)
