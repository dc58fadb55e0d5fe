"""A hold: a file in a store which tells refreshes to leave the generation in use where it is."""

from pathlib import Path

from papar_flows.storage import commit
from papar_flows.storage.disk import writing

HOLD = ".hold"


def recorded(store: Path) -> int | None:
    """The generation that the hold was put on; 0 if its file no longer says; None without a hold."""
    try:
        text = (store / HOLD).read_bytes().strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return int(text) if text.isdigit() else 0


def put(store: Path, generation: int) -> None:
    """Hold the store. A refresh that fills the disk is a reason to, so an empty file will do."""
    with writing(store / HOLD):
        try:
            commit.replace_file(store / HOLD, b"%d\n" % generation)
        except OSError:
            (store / HOLD).write_bytes(b"")
            commit.sync(store)


def end(store: Path) -> None:
    """Remove the hold, if there is one."""
    with writing(store / HOLD):
        (store / HOLD).unlink(missing_ok=True)
        commit.sync(store)
