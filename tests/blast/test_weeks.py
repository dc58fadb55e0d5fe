"""A store follows a database week after week, and writes little more than what changed."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

import blastplus
import ncbi_server
import papar_blast
from churn import TAXIDS, Churn
from papar_blast.formats.volumes import MAX_VOLUMES
from papar_blast.refreshing import compaction
from papar_flows import ConfigError, InputError
from support import BIN, PAPAR, ROOT, manifest, papar, problems, run_here, write
from variants import slow

pytestmark = pytest.mark.usefixtures("blast")
ALL = "store/current/all"
EVERYTHING = "%a|%T|%t|%s"
UNCUT = ("-max_target_seqs", 5000)


def refresh(partitions=None, source="db", store="store", **settings):
    engine = {} if "ranks" in settings else {"engine": "in_process"}
    return papar_blast.refresh(source, store, partitions, direct=True, **engine, **settings)


def started(dbtype="prot", count=1000, partitions=3, **settings):
    churn = Churn(dbtype, count)
    churn.make()
    return churn, refresh(partitions, **settings)


def lookup(database, *words):
    command = ["blastdbcmd", "-db", database, *words, "-outfmt", EVERYTHING]
    return sorted(blastplus.run(*command, status=None).splitlines())


def dead_share(made):
    dead = sum(partition.get("dead_weight", 0) for partition in made["partitions"])
    return dead / (dead + sum(partition["weight"] for partition in made["partitions"]))


def volumes_of(made):
    return {volume["name"] for partition in made["partitions"] for volume in partition["volumes"]}


def files(folder="store/generations"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(("dbtype", "weeks"), [("prot", 2), *slow(("prot", 52), ("nucl", 52))])
def test_after_each_week_blast_finds_what_it_finds_in_a_new_database(dbtype, weeks):
    churn, made = started(dbtype)
    first, program = volumes_of(made), f"blast{dbtype[0]}"
    write("q.fa", churn.queries())
    for week in range(weeks):
        edited, withdrawn = churn.week()
        churn.make()
        growth = len(churn.entries) - made["records"]
        made = refresh(**({"ranks": 2, "memory": "300K"} if week % 13 == 5 else {}))
        removed = len(edited) + len(withdrawn)
        assert (made["added"], made["removed"], made["moved"]) == (growth + removed, removed, 0)
        assert not problems("store")
        assert dead_share(made) <= 0.25 and made["imbalance"] <= 1.02
        weights = [partition["weight"] for partition in made["partitions"]]
        assert sum(weights) == sum(len(residues) for _, residues, _ in churn.entries.values())
        hits = sorted(blastplus.hits(program, "db", "q.fa", *UNCUT))
        assert len(hits) > 100
        assert blastplus.shard_hits(program, "store/current", "q.fa", *UNCUT) == hits
        listed = lookup("db", "-entry", "all")
        assert lookup(ALL, "-entry", "all") == listed
        named = [line for line in listed if line.split("|")[0] in edited]
        assert lookup(ALL, "-entry", ",".join(edited + withdrawn)) == named != []
        taxid = TAXIDS[week % len(TAXIDS)]
        of_taxid = [line for line in listed if line.split("|")[1] == str(taxid)]
        assert lookup(ALL, "-taxids", taxid) == of_taxid != []
    assert first <= volumes_of(made) if weeks < 10 else first.isdisjoint(volumes_of(made))
    for options in (UNCUT, (*UNCUT, "-taxids", TAXIDS[0])):
        ours, theirs = (sorted(blastplus.hits(program, db, "q.fa", *options)) for db in (ALL, "db"))
        assert ours == theirs
    for database in (ALL, "store/current/part-00001"):
        assert blastplus.complaints(database) <= blastplus.complaints("db")
    run_here("blast_partition", "store/current", num_partitions=2)
    assert lookup("out/all", "-entry", "all") == listed
    assert f"{len(listed):,}" in papar("inspect", "store/current").stdout


def test_a_week_masks_and_leaves_the_old_volumes_as_they_are():
    churn, first = started()
    churn.week()
    churn.make()
    made = refresh()
    assert (first["format_version"], made["format_version"]) == (1, 2)
    for file in (file for partition in first["partitions"] for file in partition["files"]):
        old = Path("store/generations/000001", file["name"])
        assert old.samefile(Path("store/current", file["name"]))
    fresh = [path for path in Path("store/current").iterdir() if path.stat().st_nlink == 1]
    assert made["bytes_written"] == sum(p.stat().st_size for p in fresh if p.suffix != ".json")
    assert sum(partition.get("dead_records", 0) for partition in made["partitions"]) == 6
    assert papar_blast.rollback("store") == first


@pytest.mark.slow
def test_a_sequence_that_comes_back_is_there_once():
    churn, _ = started()
    before = dict(churn.entries)
    churn.week(0, 0.05, 0.05)
    churn.make()
    refresh()
    churn.entries = before
    churn.make()
    assert refresh()["added"] == 100
    assert lookup(ALL, "-entry", "all") == lookup("db", "-entry", "all")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["msk", "pal"])
def test_a_damaged_mask_is_repaired(ending):
    churn, _ = started()
    churn.week(0, 0.05, 0.05)
    churn.make()
    refresh()
    damaged = next(Path("store/current").glob(f"part-00001.g1*.{ending}"))
    damaged.write_bytes(damaged.read_bytes()[:4] + b"\xff" * (damaged.stat().st_size - 4))
    assert problems("store")
    made = refresh()
    assert (made["added"], made["removed"], made["moved"]) == (0, 0, 0)
    assert not problems("store")
    assert lookup(ALL, "-entry", "all") == lookup("db", "-entry", "all")


def test_a_dry_run_says_what_the_refresh_then_does_and_changes_nothing():
    churn = Churn(count=3000)
    churn.make()
    for partitions in (2, 3):
        before = files()
        told = refresh(partitions, dry_run=True)
        assert files() == before
        made = refresh(partitions)
        assert all(told[key] == made[key] for key in ("records", "added", "removed", "moved"))
        assert told["bytes_written"] == pytest.approx(made["bytes_written"], rel=0.05)
        churn.week()
        churn.make()
    assert made["moved"] > 0
    said = papar("blast", "refresh", "db", "store", "--dry-run", "--direct").stderr
    assert "would leave 3 partitions: 3,054 sequences, 45 added, 18 removed, 0 moved" in said
    assert manifest("store/current") == made
    refresh()
    said = papar("blast", "refresh", "db", "store", "--dry-run", "--json").stdout
    assert json.loads(said).items() >= {"dry_run": True, "added": 0, "bytes_written": 0}.items()


def test_max_loss_is_the_guard_and_is_named():
    churn, _ = started()
    churn.week(0, 0, 0.1)
    churn.make()
    with pytest.raises(InputError, match=r"lost 100 of .* more than --max-loss 0\.05 allows"):
        refresh(max_loss=0.05)
    with pytest.raises(InputError, match=r"lost 100 of .* more than --max-loss 0\.05 allows"):
        refresh(max_loss=0.05, rebuild=True)
    with pytest.raises(ConfigError, match="--max-loss is 10, but must be a fraction"):
        refresh(max_loss=10)
    churn.week(0, 0, 0.6)
    churn.make()
    made = refresh(max_loss=0.7)
    assert made["removed"] == 640 and dead_share(made) <= 0.25


@pytest.mark.slow
@pytest.mark.parametrize(("dbtype", "source"), [("prot", "db"), ("nucl", "in.fa")])
def test_shard_size_adds_partitions_as_the_database_grows(dbtype, source):
    churn, counts = Churn(dbtype, 6000), []
    for week in range(8):
        churn.make() if source == "db" else os.utime(write(source, churn.fasta()), (1e9, 1e9))
        made = refresh(source=source, **({} if week else {"shard_size": "1M"}))
        counts.append(len(made["partitions"]))
        sizes = [sum(file["bytes"] for file in p["files"]) for p in made["partitions"]]
        assert 0.4 * 2**20 < max(sizes) <= 2**20
        assert made["moved"] <= made["records"] * (1 - counts[max(week - 1, 0)] / counts[-1])
        churn.week(new=0.1)
    assert counts == sorted(counts) and counts[-1] > counts[0] > 1
    assert "shard_size" not in refresh(2, source=source)["arguments"]


@pytest.mark.slow
def test_shard_size_holds_from_the_start_for_headers_with_many_ids():
    draw, records = random.Random(0), []
    for n in range(52_000):
        lines = (f"WP_{n:07d}{k:02d}.1 a protein" for k in range(draw.choice([1, 1, 1, 2, 3, 10])))
        records.append(">" + "\x01".join(lines) + "\nMKVLAAGIVGLLLAQW\n")
    os.utime(write("in.fa", "".join(records)), (1e9, 1e9))
    made = refresh(source="in.fa", shard_size="4M", parse_seqids=True)
    sizes = [sum(file["bytes"] for file in p["files"]) for p in made["partitions"]]
    assert 0.6 * 2**22 < max(sizes) <= 0.8 * 2**22
    os.utime("in.fa", (2e9, 2e9))
    assert refresh(source="in.fa") is None


@pytest.mark.slow
def test_a_week_gives_the_same_bytes_for_any_ranks_and_memory():
    churn, _ = started(count=3000)
    shutil.copytree("store", "other", symlinks=True)
    churn.week(new=0.2)
    churn.make()
    ours = refresh(4)
    theirs = refresh(4, store="other", ranks=3, memory="300K")
    assert ours["moved"] == theirs["moved"] > 0
    assert [p["files"] for p in ours["partitions"]] == [p["files"] for p in theirs["partitions"]]


@pytest.mark.slow
def test_a_rebuild_takes_another_kind_of_source_and_says_what_is_odd():
    churn = Churn(count=60)
    os.utime(write("in.fa", churn.fasta()), (1e9, 1e9))
    assert refresh(2, "in.fa", parse_seqids=True)["format_version"] == 2
    Churn("nucl", 10).make("shelf/db")
    with pytest.raises(InputError, match="this folder holds a database; name it, as in shelf/db"):
        refresh(source="shelf")
    made = refresh(source="shelf/db", rebuild=True)
    assert made["warnings"] == [
        "the store had 60 prot sequences, and the source has 10 nucl sequences"
    ]
    churn.make()
    with pytest.raises(InputError, match="db: the store is nucl, but this is not"):
        refresh()


@pytest.mark.slow
def test_an_archive_may_have_a_version_in_its_name_and_its_fasta_inside(monkeypatch):
    churn = Churn(count=30)
    churn.make("silva.138")
    members = {path.name: path.read_bytes() for path in Path().glob("silva.138.*")}
    members |= {"silva.138": churn.fasta(), **ncbi_server.taxonomy()}
    ncbi_server.pack("silva.138.tar.gz", members)
    write("home/.netrc", "machine other.invalid protocol https\n")
    monkeypatch.setenv("HOME", os.path.abspath("home"))
    with ncbi_server.Server(".") as server:
        refresh(2, server.url("silva.138.tar.gz"))
    assert lookup(ALL, "-entry", "all") == lookup("silva.138", "-entry", "all")
    assert not refresh(source="silva.138.tar.gz", rebuild=True, output_format="fasta")["warnings"]


@pytest.mark.slow
def test_a_numbered_archive_of_version_4_may_be_one_volume_of_many():
    blastplus.make(Churn(count=30).fasta(), "nr.10", "prot", "-blastdb_version", 4)
    ncbi_server.pack("nr.10.tar.gz", {p.name: p.read_bytes() for p in Path().glob("nr.10.*")})
    (warning,) = refresh(2, "nr.10.tar.gz")["warnings"]
    assert "nr.10 is taken for a whole database; if it is one volume" in warning


@pytest.mark.slow
def test_a_refresh_removes_no_mirror_that_another_store_uses():
    for name in "ab":
        ncbi_server.publish(name, Churn(count=30).fasta(), name)
    refresh(2, "a")
    with pytest.raises(ConfigError, match="this mirror belongs to the store"):
        refresh(2, "b", "other", mirror="store/.mirror")
    os.rename("store/.mirror", "shared")
    os.symlink("../shared", "store/.mirror")
    refresh(2, "b", "other", mirror="shared")
    refresh(source="a")
    assert sorted(os.listdir("shared")) == ["a.mirror", "b.mirror"]


@pytest.mark.slow
def test_shard_size_is_not_misled_by_a_tiny_first_generation():
    for store, counts in {"store": (2, 6000), "other": (6000,)}.items():
        for count in counts:
            os.utime(write("in.fa", Churn(count=count).fasta()), (1e9, 1e9))
            made = refresh(None, "in.fa", store, shard_size="1M", parse_seqids=True, force=True)
    assert len(manifest("store/current")["partitions"]) <= len(made["partitions"]) < 10


@pytest.mark.slow
def test_an_output_is_a_source_even_if_its_parts_have_been_indexed():
    run_here("blast_block", write("in.fa", Churn(count=30).fasta()), num_partitions=2)
    blastplus.make(Path("out/part-00000.fasta").read_bytes(), "out/part-00000.fasta")
    assert refresh(2, "out")["records"] == 30


@pytest.mark.slow
def test_a_dry_run_allows_for_a_chromosome_and_refuses_another_version():
    contigs = b"".join(b">c%d\n%s\n" % (n, b"ACGT" * 50) for n in range(110_000))
    os.utime(write("in.fa", b">chr\n" + b"ACGT" * 10**7 + b"\n" + contigs), (1e9, 1e9))
    told = refresh(2, "in.fa", "dna", dry_run=True)["bytes_written"]
    assert told == pytest.approx(refresh(2, "in.fa", "dna")["bytes_written"], rel=0.05)
    records = blastplus.families(1, 30)
    blastplus.make(b"".join(records), "db", "prot", "-blastdb_version", 4)
    refresh(2)
    blastplus.make(b"".join(records[1:]), "db")
    with pytest.raises(InputError, match="has become a version 5 database"):
        refresh(dry_run=True)


def test_taxonomy_files_travel_with_the_store():
    def write_taxonomy(species):
        for name, content in ncbi_server.taxonomy(dict.fromkeys(TAXIDS, (species, "x"))).items():
            os.utime(write(name, content), (1e9, 1e9))

    churn, _ = started(count=50)
    write_taxonomy("Old name")
    assert refresh()["added"] == 0
    churn.add(5)
    churn.make()
    refresh()
    assert Path("store/current/taxdb.btd").samefile("store/generations/000002/taxdb.btd")
    write_taxonomy("New name")
    assert refresh() and not problems("store")
    command = ["blastdbcmd", "-db", "part-00001", "-entry", "all", "-outfmt", "%S"]
    environment = {**os.environ, "BLASTDB": os.path.abspath("store/current")}
    names = subprocess.check_output(command, env=environment, cwd="/", text=True)
    assert set(names.splitlines()) == {"New name"}
    os.remove("taxdb.btd")
    assert refresh()["warnings"] == ["the store had taxdb.btd, but the source has none beside it"]


@pytest.mark.parametrize("make", ["run", *slow("refresh")])
def test_from_inside_another_output_blast_searches_the_one_that_was_named(make):
    for name, residue in (("one", "A"), ("other", "C")):
        os.utime(write("in.fa", f">s\nMKVLE{residue}\n"), (1e9, 1e9))
        if make == "run":
            run_here("blast_block", "in.fa", name, num_partitions=1, output_format="blastdb")
        else:
            refresh(1, "in.fa", f"{name} store")
            shutil.copytree(f"{name} store/current", name)
    command = ["blastdbcmd", "-db", "../one/part-00000", "-entry", "all", "-outfmt", "%s"]
    assert subprocess.check_output(command, cwd="other") == b"MKVLEA\n"


def test_a_held_store_is_left_alone_and_says_so():
    churn, first = started(count=50)
    churn.add(5)
    churn.make()
    refresh()
    papar("store", "rollback", "store", "--hold")
    said = papar("blast", "refresh", "db", "store", "--direct", "--quiet").stderr
    assert "held at generation 1" in said and manifest("store/current") == first
    papar("store", "release", "store")
    assert refresh()["added"] == 5


@pytest.mark.slow
def test_as_many_masked_volumes_as_a_store_may_have_can_be_open():
    churn = Churn(count=10 * MAX_VOLUMES)
    churn.make()
    refresh(MAX_VOLUMES, max_imbalance=9)
    churn.week(0, 0, 0.15)
    churn.make()
    assert len(volumes_of(refresh(max_imbalance=9))) == MAX_VOLUMES
    write("q.fa", churn.queries())
    options = "-query q.fa -outfmt '6 std staxid' -max_target_seqs 5000"
    ours, theirs = (
        subprocess.check_output(f"ulimit -n 1024; blastp -db {db} {options}", shell=True)
        for db in (ALL, "db")
    )
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())


@pytest.mark.slow
def test_a_release_goes_from_its_address_to_shards_in_one_command():
    def publish(updated):
        taxids = write("taxids", churn.taxid_map())
        options = ("db", "prot", "-taxid_map", taxids)
        ncbi_server.publish("ncbi", churn.fasta(), *options, volume="40KB", updated=updated)
        churn.make("whole")

    churn = Churn()
    publish("2026-01-04")
    with ncbi_server.Server("ncbi") as server:
        command = ("blast", "refresh", server.url(), "store", "--num-partitions", 3, "--direct")
        papar(*command)
        assert len(server.downloads()) > 1
        assert "unchanged" in papar(*command).stderr and not server.downloads()
        churn.week()
        publish("2026-01-11")
        md5 = Path("ncbi/db.01.tar.gz.md5")
        right = md5.read_text()
        md5.write_text("0" * 32 + right[32:])
        assert "md5" in papar(*command, status=2).stderr
        assert manifest("store/current")["generation"] == 1
        md5.write_text(right)
        assert "15 added, 6 removed, 0 moved" in papar(*command).stderr
    made = manifest("store/current")
    assert made["release"]["updated"].startswith("2026-01-11")
    assert made["arguments"]["source"] == server.url()
    assert Path("store/current/taxdb.btd").read_bytes() == ncbi_server.taxonomy()["taxdb.btd"]
    assert lookup(ALL, "-entry", "all") == lookup("whole", "-entry", "all")
    assert refresh(source="ncbi", mirror="elsewhere", dry_run=True)["added"] == 0
    assert os.listdir("store/.mirror") == ["db.mirror"]
    assert refresh(source="ncbi", mirror="elsewhere")["added"] == 0
    assert refresh(source="ncbi") is None and not os.listdir("store/.mirror")
    described = Path("ncbi/db-prot-metadata.json")
    described.write_text(described.read_text().replace("2026-01-11", "2025-06-01"))
    assert "of 2025-06-01, is older" in refresh(source="ncbi")["warnings"][0]


@pytest.mark.slow
def test_a_disk_that_fills_at_any_point_of_a_compaction_leaves_current_whole(need):
    need("unshare", ["unshare", "-m", "true"])
    churn, _ = started()
    churn.week(0.05, 0.1, 0.2)
    churn.make()
    write("taxdb.btd", bytes(50_000))
    Path("disk").mkdir()
    script = f"""
        mount -t tmpfs -o size=9m none disk; cp -a store disk/
        size=$(du -sk disk | cut -f1)
        until mount -o remount,size=${{size}}k disk
            {PAPAR} blast refresh db disk/store --direct --quiet --ranks 1
        do
            [ $(readlink disk/store/current) = generations/000001 ] || exit 1
            diff -r store/current/ disk/store/current/ || exit 1
            [ $((size += 36)) -lt 2000 ] || exit 1
        done
        rm -r store; cp -a disk/store .
    """
    done = subprocess.run(["unshare", "-m", "bash", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    errors = done.stderr.splitlines()
    assert len(errors) > 5 and all(line.endswith("No space left on device") for line in errors), (
        errors
    )
    assert not problems("store") and dead_share(manifest("store/current")) <= 0.25
    assert lookup(ALL, "-entry", "all") == lookup("db", "-entry", "all")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("partitions", "full"), [(1, 0.09), (4, 0.09), (16, 0.09), (16, 0.0125), (32, 0.09)]
)
def test_compaction_is_gradual_and_keeps_its_limits(partitions, full, seed):
    def cut(partition, weight):
        size = int(full * live)
        return [
            compaction.Volume(partition, min(size, weight - at), 0) for at in range(0, weight, size)
        ]

    draw, live, shares = random.Random(seed), 10**9, []
    volumes = [volume for n in range(partitions) for volume in cut(n, live // partitions)]
    for _ in range(52):
        lost = [int(volume.live * draw.uniform(0, 0.012)) for volume in volumes]
        volumes = [
            compaction.Volume(volume.partition, volume.live - n, volume.dead + n)
            for volume, n in zip(volumes, lost, strict=True)
        ]
        incoming = [int(0.015 * live / partitions)] * partitions
        chosen = compaction.choose(volumes, incoming, int(full * live))
        for i in chosen:
            incoming[volumes[i].partition] += volumes[i].live
        volumes = [volume for i, volume in enumerate(volumes) if i not in chosen]
        volumes += [volume for n, weight in enumerate(incoming) for volume in cut(n, weight)]
        live, dead = sum(v.live for v in volumes), sum(v.dead for v in volumes)
        shares.append(sum(incoming) / live)
        assert len(volumes) <= MAX_VOLUMES and dead <= 0.25 * (live + dead)
    assert sum(shares) / len(shares) <= 0.08 and max(shares) <= 0.2


@pytest.mark.slow
def test_the_manuals_example_runs():
    example = (ROOT / "docs/stores.md").read_text().split("```sh")[1].split("```")[0]
    environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", example], env=environment, check=True)
    (line,) = lookup(ALL, "-taxids", 10090)
    assert line.startswith("P00002|10090|retitled")
