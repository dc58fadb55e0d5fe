"""A store removes only its own files, and repairs what is damaged."""

import os
import shutil
from pathlib import Path

import psutil
import pytest

import blastplus
import papar_blast
from papar_flows import ConfigError, InputError
from support import manifest, papar, problems, run_here, write

RECORDS = blastplus.families(1, 90)
pytestmark = pytest.mark.slow


def refresh(count=None, source="in.fa", store="store", **settings):
    if count:
        write("in.fa", b"".join(RECORDS[:count]))
        os.utime("in.fa", (1e9, 1e9))
    settings.setdefault("num_partitions", None if os.path.exists(store) else 2)
    return papar_blast.refresh(source, store, direct=True, engine="in_process", **settings)


def holds(count, store="store"):
    assert not problems(store) and Path(store, "current").is_symlink()
    run_here("blast_block", f"{store}/current", num_partitions=1, output_format="fasta", force=True)
    read = Path("out/part-00000.fasta").read_bytes()
    return blastplus.contents([read]) == blastplus.contents(RECORDS[:count])


def generations():
    return [int(name) for name in sorted(os.listdir("store/generations"))]


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def overwrite(path):
    """In place, with the size and the time as they were."""
    before = path.stat()
    path.write_bytes(path.read_bytes()[:-3] + b"\x07\x07\x07")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize(
    "mine",
    ["generations/000001/thesis.txt", "generations/notes", "generations", ".seen", ".lock"],
)
def test_a_folder_of_the_users_is_no_store(mine):
    write(f"store/{mine}", "keep")
    if "thesis" in mine:
        os.symlink("generations/000001", "store/current")
        write("store/generations/000001/manifest.json", '{"generation": 1}')
    before = files("store")
    with pytest.raises(ConfigError, match="neither a store nor an empty folder"):
        refresh(60, num_partitions=2, rebuild=True, force=True)
    assert files("store") == before


@pytest.mark.parametrize("text", ["", '{"file": 1}\n{"file": 2}\n'])
def test_another_programs_parts_and_manifest_are_no_generation(text):
    write("store/generations/000001/manifest.json", text)
    write("store/generations/000001/part-00000.fasta", RECORDS[0])
    before = files("store")
    with pytest.raises(ConfigError, match="neither a store nor an empty folder"):
        refresh(60, num_partitions=2, output_format="fasta")
    assert files("store") == before


def test_what_a_dead_refresh_left_is_removed():
    refresh(60)
    shutil.copytree("store/current", "store/.draft-000007")
    write("store/.draft-0123abcd/store/part-00000.psq", "half")
    write("store/.draft-4567abcd/.renamed.papar/lock", "")
    refresh(70, keep=1)
    assert sorted(os.listdir("store")) == [".papar-made", ".seen", "current", "generations"]


def test_a_source_that_lost_over_half_is_refused_even_without_a_manifest():
    refresh(60)
    truncate(Path("store/current/manifest.json"))
    before = files("store/generations")
    with pytest.raises(InputError, match="has lost 50 of the store's 60 sequences"):
        refresh(10)
    assert files("store/generations") == before
    assert refresh(force=True) and holds(10)


def test_a_copy_of_the_current_generation_alone_is_kept_for_a_rollback():
    refresh(60)
    shutil.copytree("store/current", "copy/current")
    refresh(70, store="copy")
    assert papar_blast.rollback("copy")["generation"] == 1
    assert holds(60, "copy")


def test_pruning_leaves_what_the_user_put_in_a_store():
    refresh(60)
    mine = ["generations/000001/part-00000.dmnd", "generations/000000/a", ".draft-paper/b"]
    mine += [".draft-20240131/c", ".draft-240131/d"]
    mine = [write(f"store/{name}", "keep") for name in mine]
    refresh(70, keep=1)
    assert all(path.read_text() == "keep" for path in mine)
    assert os.listdir("store/generations/000001") == ["part-00000.dmnd"]
    assert refresh(80, keep=1) and holds(80)


@pytest.mark.parametrize("count", [70, 80])
def test_without_its_link_a_store_goes_on_from_its_newest_generation(count, caplog):
    refresh(60), refresh(70)
    os.remove("store/current")
    made = refresh(count, num_partitions=2)
    assert "current leads to no generation; going on from" in caplog.text
    assert (made and (made["parent"], made["added"])) == (None if count == 70 else (2, 10))
    assert generations()[:2] == [1, 2] and holds(count)


def test_a_dry_run_goes_on_from_it_too_and_leaves_the_link_lost():
    refresh(60)
    os.remove("store/current")
    said = papar("blast", "refresh", "in.fa", "store", "--dry-run", "--direct").stderr
    assert said.count("going on from") == 1 and "unchanged; generation 1 stays" in said
    assert not os.path.lexists("store/current")


def test_sequences_without_residues_are_left_out_with_a_warning():
    os.utime(write("in.fa", b">none\n" + b"".join(RECORDS) + b">nor here\n"), (1e9, 1e9))
    made = papar_blast.refresh("in.fa", "store", 2, direct=True, ranks=2)
    assert made["records"] == len(RECORDS)
    assert made["warnings"] == [
        "sequences without residues, which BLAST cannot hold, were left out: 2"
    ]


@pytest.mark.parametrize("harm", [overwrite, Path.unlink, truncate])
@pytest.mark.parametrize(
    ("format", "ending"),
    [("blastdb", "psq"), ("blastdb", "ids"), ("fasta", "fasta"), ("mublastp", "sequences")],
)
def test_a_damaged_volume_is_written_again_and_the_others_stay(format, ending, harm):
    refresh(60, output_format=format), refresh(70)
    harm(damaged := max(Path("store/current").glob(f"part-00001*.{ending}"), key=os.path.getsize))
    made = refresh()
    assert [made[key] for key in ("generation", "added", "removed", "moved")] == [3, 0, 0, 0]
    assert damaged.name in made["warnings"][0]
    assert min(Path("store/current").glob("part-00000*"), key=str).stat().st_nlink > 1
    assert holds(70) and refresh() is None


def test_a_damaged_alias_is_written_again():
    refresh(60)
    overwrite(Path("store/current/all.pal"))
    assert refresh() and holds(60)


def test_a_store_is_read_only_when_it_has_been_touched():
    write("in.fa", b"".join(b">s%d\n%s\n" % (n, b"MKVLE" * 40_000) for n in range(20)))
    refresh(force=True)

    def bytes_read(step):
        before = psutil.Process().io_counters().read_chars
        step()
        return psutil.Process().io_counters().read_chars - before

    for keep in (3, 1):  # each links the volumes, and the second unlinks them too
        write("in.fa", Path("in.fa").read_bytes() + RECORDS[keep])
        assert bytes_read(lambda keep=keep: refresh(force=True, keep=keep)) < 2_000_000
        assert bytes_read(refresh) < 100_000
    shutil.copytree("store/current", "backup", copy_function=os.link)
    assert bytes_read(refresh) > 4_000_000
    assert bytes_read(refresh) < 100_000
    assert generations() == [3]


@pytest.mark.parametrize("rebuild", [False, True])
@pytest.mark.parametrize("numbers", [[2], [1], [1, 2]])
def test_a_refresh_gets_past_truncated_manifests(numbers, rebuild):
    refresh(60), refresh(70)
    for number in numbers:
        truncate(Path(f"store/generations/{number:06}/manifest.json"))
    refresh(rebuild=rebuild)
    assert holds(70)
    assert len(refresh(80, keep=1)["partitions"]) == 2
    assert len(generations()) == 1 and holds(80)


def test_a_manifest_of_a_later_release_is_no_damage():
    refresh(60)
    path = Path("store/current/manifest.json")
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 99'))
    with pytest.raises(InputError, match="from a later release"):
        refresh(70, rebuild=True)


def test_rollback_goes_only_to_a_whole_generation():
    refresh(60), refresh(70), refresh(80)
    truncate(Path("store/current/manifest.json"))
    overwrite(next(Path("store/generations/000002").glob("*.g2-00-*.psq")))
    assert papar_blast.rollback("store")["generation"] == 1
    assert holds(60)
    refresh(90)
    truncate(Path("store/generations/000001/all.pal"))
    with pytest.raises(
        InputError, match=r"000001/all.pal: it has .* no earlier generation is whole"
    ):
        papar_blast.rollback("store")
    assert holds(90)


@pytest.mark.parametrize("count", [70, 80])
def test_a_copy_that_followed_the_links_becomes_a_store_again(count):
    refresh(60), refresh(70)
    shutil.copytree("store", "copy")
    notes = write("copy/current/notes", "keep")
    with pytest.raises(ConfigError, match="notes: this is not part of the store"):
        refresh(count, store="copy")
    notes.unlink()
    refresh(count, store="copy")
    assert manifest("copy/current")["generation"] == (2 if count == 70 else 3)
    assert holds(count, "copy")
    assert sorted(os.listdir("copy")) == [".papar-made", ".seen", "current", "generations"]


@pytest.mark.parametrize("output", ["current", "generations/000001", "current/more"])
def test_a_run_does_not_write_among_a_stores_generations(output):
    refresh(60)
    with pytest.raises(ConfigError, match="only a refresh writes among the generations"):
        run_here("blast_block", "in.fa", f"store/{output}", num_partitions=1, force=True)
    assert holds(60)


def test_a_store_as_its_own_source_is_not_pruned_and_must_be_whole():
    refresh(60)
    with pytest.raises(InputError, match="this is blastdb, but the store was made from fasta"):
        refresh(source="store/current/all")
    refresh(source="store/current/all", num_partitions=3, rebuild=True, keep=1, force=True)
    assert generations() == [1, 2] and holds(60)
    overwrite(next(Path("store/current").glob("*.psq")))
    with pytest.raises(InputError, match="from a source outside it"):
        refresh(source="store/current/all", rebuild=True)


def test_a_store_may_lie_in_its_source_folder():
    os.utime(write("in/a.fa", b"".join(RECORDS[:60])), (1e9, 1e9))
    refresh(source="in", store="in/store")
    os.utime(write("in/b.fa", b"".join(RECORDS[60:])), (1e9, 1e9))
    assert refresh(source="in", store="in/store")["added"] == 30


def test_settings_that_come_as_text_are_parsed_by_type():
    refresh(60, num_partitions="2", keep="2", max_imbalance="1.5")
    assert refresh(rebuild="False", num_partitions="None") is None
    with pytest.raises(InputError, match="has lost 50 of"):
        refresh(10, force="false")
    with pytest.raises(ConfigError, match=r'^--keep is "all", but must be an integer'):
        refresh(keep="all")


@pytest.mark.parametrize(
    "out", ["store/current/manifest.json", "store/current/all.pal", "store/.seen", "link", "ids"]
)
def test_hits_replace_nothing_that_the_search_reads(out):
    refresh(60)
    os.symlink(next(Path("store/current").glob("*.psq")), "link")
    write("ids", "s1_1\n")
    before = files(".")
    with pytest.raises(ConfigError, match="the hits cannot replace this"):
        papar_blast.search("store", "in.fa", out, None, ["-in_pssm", "ids"])
    assert files(".") == before
