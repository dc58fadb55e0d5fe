"""Copies of a store, its status and its hold. The files are made up: none of this knows a format."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from outputs.stores import VOLUME_BYTES, contents, grow
from papar_blast import refresh
from papar_flows import ConfigError, InputError, release_hold, rollback, store_status, sync_store
from papar_flows.outputs.copies import Copy
from papar_flows.outputs.store import Store, held_for_reading
from support import BIN, PAPAR, ROOT, manifest, papar, problems, run_here, start, wait_for, write

VOLUME = "part-00001.g1-00-ab.psq"


@pytest.fixture(autouse=True)
def store(in_tmp_path):
    grow()


def folders(store="node"):
    return sorted(map(int, os.listdir(f"{store}/generations")))


def in_mount_namespace(need, script):
    need("unshare", ["unshare", "-m", "true"])
    words = ["unshare", "-m", "sh", "-c", script, PAPAR]
    return subprocess.run(words, capture_output=True, text=True)


def test_an_empty_share_and_another_store_bring_warnings(caplog):
    sync_store("store", "node", share="5/8")
    assert "node: this share is empty, as the store has only 4 partitions" in caplog.text
    grow()
    sync_store("store", "node")
    assert "another store" not in caplog.text
    write("in.fa", ">a\nMKVLE\n")
    refresh("in.fa", "other", 1, force=True, direct=True, engine="in_process")
    sync_store("other", "node")
    assert "node: it was a copy of another store" in caplog.text


def test_a_share_has_its_partitions_and_the_files_that_all_need():
    done = papar("store", "sync", "store", "node", "--share", "1/2")
    assert "node: generation 1, partitions 1,3 of 4; 5 files copied, 40" in done.stderr
    volumes = {VOLUME, "part-00003.g1-00-ab.psq"}
    assert contents("node").keys() == {*volumes, "part-00001.pal", "part-00003.pal", "taxdb.btd"}
    assert contents("node").items() <= contents("store").items()
    assert "5 files, 2 records, in partitions 1,3 of 4" in papar("verify", "node").stdout
    assert manifest("node/current")["format_version"] == 2
    sync_store("store", "node", partitions=[0])
    assert "first.pal" in contents("node") and "all.pal" not in contents("node")
    sync_store("store", "node", partitions="0,1-3")
    assert contents("node") == contents("store")
    assert manifest("node/current")["format_version"] == 1


def test_only_what_is_missing_is_copied_and_a_rollback_is_followed():
    sync_store("store", "node", share="1/4")
    first, inode = contents("node"), Path("node/current", VOLUME).stat().st_ino
    assert not sync_store("store", "node", share="1/4")["changed"]
    for _ in range(2):
        grow()
        assert sync_store("store", "node", share="1/4")["files_copied"] == 2
    assert (folders(), Path("node/current", VOLUME).stat().st_ino) == ([2, 3], inode)
    rollback("store")
    result = sync_store("store", "node", share="1/4")
    assert (result["generation"], result["changed"], result["files_copied"]) == (2, True, 0)
    rollback("store")
    assert sync_store("store", "node", share="1/4", keep=1)["files_copied"] == 1
    assert (contents("node"), len(folders()), problems("node")) == (first, 1, [])


def test_a_store_that_was_made_anew_replaces_nothing_that_is_being_read():
    sync_store("store", "node")
    with held_for_reading(Path("node")) as folder:
        before = (folder / VOLUME).read_bytes()
        shutil.rmtree("store")
        grow(partitions=2)
        sync_store("store", "node", keep=1)
        assert contents("node") == contents("store")
        assert (folder / VOLUME).read_bytes() == before != contents("node")[VOLUME]
    with (folder / VOLUME).open():  # as a program does that knows nothing of our locks
        sync_store("store", "node", keep=1)
        assert folder.exists()
    sync_store("store", "node", keep=1)
    assert not folder.exists()


@pytest.mark.parametrize(
    ("damage", "copied"),
    [
        (f"rm node/current/{VOLUME}", 1),
        (f"printf x | dd of=node/current/{VOLUME} conv=notrunc status=none", 1),
        ("truncate -s 99 node/current/manifest.json", 0),
        ("rm node/current/manifest.json node/.seen", 0),
        ("rm node/current", 0),
        ("rm -r node/generations", 11),
        ("cp -rL node copy; rm -r node; mv copy node", 0),
        ("touch node/current/part-00009.psq", 0),
    ],
)
def test_a_damaged_copy_is_repaired(damage, copied):
    sync_store("store", "node")
    subprocess.run(damage, shell=True, check=True)
    assert sync_store("store", "node", keep=1)["files_copied"] == copied
    assert (contents("node"), problems("node")) == (contents("store"), [])
    assert len(list(Path("node").glob(f"generations/*/{VOLUME}"))) == 1
    assert not sync_store("store", "node")["changed"]


def test_damage_that_leaves_no_trace_is_repaired_on_request():
    sync_store("store", "node")
    status = write(f"node/current/{VOLUME}", bytes(VOLUME_BYTES)).stat()
    ledger = json.loads(Path("node/.seen").read_text())
    ledger["checked"][VOLUME][-2:] = status.st_mtime_ns, status.st_ctime_ns
    write("node/.seen", json.dumps(ledger))
    assert not sync_store("store", "node")["changed"]
    assert sync_store("store", "node", verify=True)["files_copied"] == 1


def test_a_damaged_store_is_not_passed_on():
    sync_store("store", "node")
    before = contents("node")
    grow()
    write("store/current/part-00002.g2-00-ab.psq", bytes(VOLUME_BYTES))
    with pytest.raises(InputError, match=r"g2-00-ab.psq: its content does not match.*refresh"):
        sync_store("store", "node")
    write("store/current/manifest.json", "{")
    with pytest.raises(InputError, match=r"current/manifest.json: it is missing or damaged"):
        sync_store("store", "node")
    assert contents("node") == before


def test_a_sync_is_not_pruned_under_and_goes_on_after_a_kill():
    stalled = Path("store/current/taxdb.btd").resolve()
    stalled.rename("aside")
    os.mkfifo(stalled)
    with start("store", "sync", "store", "node"):
        wait_for(lambda: len(list(Path("node").glob(".papar-sync/*[0-9]"))) == 10)
        with pytest.raises(ConfigError, match="another sync is running"):
            sync_store("store", "node")
        grow(keep=1)
        assert folders("store") == [1, 2]
    Path("aside").replace(stalled)
    rollback("store")
    assert sync_store("store", "node")["bytes_copied"] == len(b"names")
    assert contents("node") == contents("store")


@pytest.mark.slow
@pytest.mark.parametrize("campaign", ["kill_syncs", "kill_first_syncs", "kill_rollbacks"])
def test_a_kill_at_any_step_leaves_current_whole(campaign):
    shutil.rmtree("store")
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([sys.executable, "-m", "outputs.stores", campaign], env=environment, check=True)


@pytest.mark.slow
def test_a_full_disk_keeps_current_and_what_has_arrived(need):
    shutil.copytree("store", "earlier", symlinks=True)
    grow()
    done = in_mount_namespace(
        need,
        """mkdir small; mount -t tmpfs -o size=200k none small
        mount --bind store store; mount -o remount,ro,bind store
        $0 store sync earlier small --quiet
        $0 store sync store small; echo $?; $0 verify small; readlink small/current
        mount -o remount,size=1m small
        $0 store status store >/dev/null && $0 store sync store small --quiet --json""",
    )
    (message,) = done.stderr.splitlines()
    assert message.endswith("small: cannot write: No space left on device")
    status, verified, current, result = done.stdout.split("\n", 3)
    assert (status, current) == ("1", "generations/000001") and "whole" in verified
    assert json.loads(result)["bytes_copied"] < 4 * VOLUME_BYTES


@pytest.mark.slow
def test_a_store_can_be_held_on_a_full_disk(need):
    grow()
    done = in_mount_namespace(
        need,
        """mkdir small; mount -t tmpfs -o size=1m none small; cp -a store small; cp /dev/zero small
        $0 store rollback small/store --hold && $0 store status small/store --json""",
    )
    assert json.loads(done.stdout)["hold"] == 1


def test_a_copy_is_not_taken_for_a_store_nor_a_store_for_a_copy():
    sync_store("store", "node", share="0/2")
    sync_store("store", "whole")
    for change in (lambda: grow("node"), lambda: rollback("node"), lambda: release_hold("whole")):
        with pytest.raises(ConfigError, match="this is a copy, which only papar store sync"):
            change()
    with pytest.raises(InputError, match="this is a share, with 2 of a store's 4 partitions"):
        run_here("blast_block", "node/current", num_partitions=1)
    with pytest.raises(ConfigError, match="store: this is a store, and not a copy"):
        sync_store("whole", "store")
    with pytest.raises(InputError, match="itself a share, without the partitions 1,3"):
        sync_store("node", "next")
    sync_store("node", "next", partitions=[2])
    assert contents("next").items() < contents("node").items() and not problems("next")


@pytest.mark.parametrize(
    ("places", "options", "message"),
    [
        ("store node", {"share": "2/2"}, "with I from 0 to N-1"),
        ("store node", {"share": ""}, '--share is ""'),
        ("store node", {"partitions": "3-1"}, '--partitions has "3-1"'),
        ("store node", {"partitions": "0,4"}, "has 4, but the store's are 0 to 3"),
        ("store node", {"share": "0/1", "partitions": "0"}, "not both"),
        ("store node", {"keep": 0}, "--keep is 0"),
        ("store store/node", {}, "must lie apart"),
        ("store mine", {}, "neither a copy nor an empty folder"),
        ("store s3://bucket", {}, "a store must lie on a file system"),
        ("mine node", {}, "mine: this is not a store"),
        ("store/current node", {}, "but part of one; name .*store$"),
    ],
)
def test_a_wrong_request_changes_nothing(places, options, message):
    write("mine/notes", "")
    with pytest.raises((ConfigError, InputError), match=message):
        sync_store(*places.split(), **options)
    assert (sorted(os.listdir()), os.listdir("mine")) == (["mine", "store"], ["notes"])


def test_more_nodes_than_partitions_leave_some_with_none():
    assert sync_store("store", "node", share="5/6")["partitions"] == []
    assert list(contents("node")) == ["taxdb.btd"] and not problems("node")


def test_status_has_the_release_the_dead_share_and_the_disk_in_use():
    assert store_status("store")["current"]["age_seconds"] > 365 * 86_400
    grow(release={"name": "nr\x1b[2J", "updated": "2999-01-01T00:00:00", "source": "/db/nr"})
    write("store/.mirror/nr.mirror/nr.psq", os.urandom(50_000))
    rollback("store", 2, hold=True)
    with Store("store"):
        facts = store_status("store")
    assert (facts["current"]["age_seconds"], facts["hold"], facts["problems"]) == (0, 2, [])
    assert facts["current"]["dead_share"] == 60 / (60 + 360)
    du = subprocess.check_output(["du", "-sB1", "store/.mirror", "store"], text=True).split()
    assert [facts["mirror_bytes"], facts["bytes"]] == [int(du[0]), int(du[2])]
    shown = papar("store", "status", "store").stdout
    assert "nr\\x1b[2J of 2999-01-01T00:00:00, 0 minutes old, from /db/nr" in shown
    assert all(words in shown for words in ("14.3%", "at generation 2", "(current)", "mirror"))


@pytest.mark.parametrize("lost", [f"current/{VOLUME}", "current/manifest.json", "current"])
def test_status_fails_if_the_store_is_damaged(lost):
    os.unlink(f"store/{lost}")
    done = papar("store", "status", "store", status=1)
    assert done.stdout.startswith("store: damaged") and os.path.basename(lost) in done.stderr


def test_a_rollback_goes_to_any_whole_generation_and_a_hold_lasts_until_released():
    grow()
    grow()
    assert "held there" in papar("store", "rollback", "store", "--to", 1, "--hold").stderr
    assert Store("store").hold == manifest("store/current")["generation"] == 1
    assert rollback("store", 3)["generation"] == Store("store").hold == 3
    os.unlink("store/current")
    assert Store("store").hold == 3
    rollback("store", 3)
    assert "released at generation 3" in papar("store", "release", "store").stderr
    with pytest.raises(InputError, match="generation 7 is not kept; choose from 1, 2, 3"):
        rollback("store", 7, hold=True)
    os.unlink("store/generations/000002/all.pal")
    with pytest.raises(InputError, match=r"all.pal: No such file.*name another generation"):
        rollback("store", 2, hold=True)
    assert (Store("store").hold, release_hold("store")) == (None, None)


@pytest.mark.slow
def test_the_manuals_example_runs():
    example = (ROOT / "docs/nodes.md").read_text().split("```")[1].removeprefix("sh")
    shutil.rmtree("store")
    environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"}
    printed = subprocess.check_output(["bash", "-ec", example], env=environment, text=True)
    assert "hold        at generation 1" in printed and "in partitions 0,2 of 4" in printed


def test_a_mirror_outlasts_a_first_refresh_that_fails():
    with pytest.raises(ZeroDivisionError), Store("new"):
        download = write("new/.mirror/nr.mirror/nr.psq", "x")
        raise ZeroDivisionError
    with pytest.raises(InputError, match="new: it has no generation yet"):
        store_status("new")
    with pytest.raises(ConfigError, match="this is a store"), Copy("new"):
        pass
    grow("new")
    assert download.exists()


@pytest.mark.parametrize("content", ['{"mine": 1}', "not JSON", ""])
@pytest.mark.parametrize(
    "names", [(), ["manifest.json"], [VOLUME], ["manifest.json", "part-00000.psq", "all.pal"]]
)
def test_someone_elses_folder_is_no_old_generation_of_a_store_or_a_copy(names, content):
    sync_store("store", "node")
    mine = [Path(f"{place}/generations/202501") for place in ("store", "node")]
    note = write("node/.papar-sync/notes", "mine")
    for folder in mine:
        folder.mkdir()
        for name in names:
            write(folder / name, content)
    for _ in range(2):
        grow(keep=1)
        sync_store("store", "node", keep=1)
    for folder in mine:
        assert {p.name: p.read_text() for p in folder.iterdir()} == dict.fromkeys(names, content)
        assert len(os.listdir(folder.parent)) == 2
    assert contents("node") == contents("store") and note.exists()
    assert [len(store_status(place)["generations"]) for place in ("store", "node")] == [1, 1]


@pytest.mark.parametrize("damage", [os.unlink, lambda path: write(path, bytes(99))])
def test_an_old_generation_without_its_manifest_is_still_removed(damage):
    sync_store("store", "node")
    grow()
    for place in ("store", "node"):
        damage(f"{place}/generations/000001/manifest.json")
    grow(keep=1)
    sync_store("store", "node", keep=1)
    assert folders("store") == folders("node") == [3]
    assert Path("store/.papar-made").read_text() == "000003\n"
