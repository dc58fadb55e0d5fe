"""Stores of made-up files, laid out as a refresh leaves them. As a program, it kills their writers."""

import os
import shutil
import sys
from pathlib import Path

from killing import at_every_step
from papar_flows import rollback, store_status, sync_store
from papar_flows.outputs import verifying
from papar_flows.outputs.store import Changes, Store
from papar_flows.storage.schemes import locate

VOLUME_BYTES = 20_000


def grow(store="store", partitions=4, keep=9, **keys):
    """Add a generation, in which each partition has one more volume and another alias."""
    with Store(store) as opened:
        draft, current = opened.new_draft(), opened.current()
        draft.folder.mkdir(parents=True)
        entries, shared = [], []
        for number in range(partitions):
            files = current.manifest.content["partitions"][number]["files"] if current else []
            if current:
                draft.link(current, (file["name"] for file in files))
            name = f"part-{number:05d}"
            volume = draft.put(
                f"{name}.g{draft.number}-00-ab.psq", os.urandom(VOLUME_BYTES), "data"
            )
            files = [*files, volume]
            dead = {"dead_weight": 10 * number, "dead_records": number}
            entries.append({"records": len(files), "weight": 90, "files": files, **dead})
            shared.append(draft.put(f"{name}.pal", repr(files).encode(), "alias"))
        shared.append(draft.put("all.pal", repr(entries).encode(), "alias"))
        shared.append(draft.put("first.pal", b"part-00000", "alias") | {"partition": 0})
        shared.append(draft.put("taxdb.btd", b"names", "data"))
        content = {
            "format_version": 1,
            "papar_version": "0",
            "workflow": "made_up",
            "created": "2020-01-01T00:00:00+00:00",
            "format": "fasta",
            "partitions": entries,
            "files": shared,
            **keys,
        }
        opened.publish(draft, content, Changes(0, 0, 0, 0), current)
        opened.prune(keep)


def contents(folder):
    """The files of the current generation, but for the manifest."""
    files = Path(folder, "current").iterdir()
    return {path.name: path.read_bytes() for path in files if path.name != "manifest.json"}


def restore(folder):
    shutil.rmtree(folder)
    assert os.spawnlp(os.P_WAIT, "cp", "cp", "-a", "saved", folder) == 0


def kill_syncs():
    grow(partitions=2)
    sync_store("store", "saved")
    grow(partitions=2)
    sync_store("store", "saved")
    before = contents("saved")
    grow(partitions=2)
    os.mkdir("node")
    for _ in at_every_step(lambda: restore("node"), lambda: sync_store("store", "node")):
        assert not list(verifying.problems(locate("node/current")))
        assert contents("node") in (before, contents("store"))
        sync_store("store", "node")
        assert contents("node") == contents("store")
        assert [line["generation"] for line in store_status("node")["generations"]] == [3, 2]
        assert sorted(os.listdir("node")) == [
            ".papar-made",
            ".papar-sync",
            ".seen",
            "current",
            "generations",
        ]
        assert not os.listdir("node/.papar-sync")


def kill_first_syncs():
    grow(partitions=1)
    for _ in at_every_step(
        lambda: shutil.rmtree("node", True), lambda: sync_store("store", "node")
    ):
        sync_store("store", "node")
        assert contents("node") == contents("store")


def kill_rollbacks():
    grow("saved")
    grow("saved")
    os.mkdir("store")
    for _ in at_every_step(lambda: restore("store"), lambda: rollback("store", hold=True)):
        status = store_status("store")
        assert not status["problems"]
        assert (status["current"]["generation"], status["hold"]) in ((2, None), (2, 2), (1, 1))
        rollback("store", 1, hold=True)
        assert Store("store").hold == 1


if __name__ == "__main__":
    globals()[sys.argv[1]]()
