"""How each run on this host ends, kept on disk until the server has been told.

A run holds the lock on its entry while it lives. So an entry without a lock is that of a run which
was killed, or which lost its server, and whoever finds it can put the server right.
"""

import json
import os
import socket
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Self
from uuid import UUID

import xxhash

from papar_flows.base.errors import ConfigError
from papar_flows.base.frozen import frozen
from papar_flows.base.printing import valid
from papar_flows.storage import locks

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient


@frozen
class Ending:
    """A final state."""

    type: str
    message: str
    name: str | None = None


def host_folder(home: Path) -> Path:
    """For locks that count on this host, which only this user can see."""
    try:
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        (home / "papar").mkdir(exist_ok=True, mode=0o700)
    except OSError as error:
        raise ConfigError(f"{home}: {error.strerror}; set PREFECT_HOME") from None
    return home / "papar" / f"runs-{socket.gethostname()}"


def folder_of(home: Path, api_url: str | None) -> Path:
    """The journal for a configured server; with None, for the database in ``home``."""
    server = xxhash.xxh3_64_hexdigest(api_url.rstrip("/").encode()) if api_url else "own"
    return host_folder(home) / server


class Entry:
    """One flow run's."""

    def __init__(self, path: Path, descriptor: int) -> None:
        """``descriptor`` holds the lock."""
        self.path, self.descriptor = path, descriptor

    @classmethod
    def begin(cls, folder: Path, flow_run_id: UUID) -> Self:
        """An entry that says that the run has crashed, until it says otherwise."""
        path = folder / str(flow_run_id)
        entry = cls(path, locks.Lock(path, busy=None).descriptor)
        os.ftruncate(entry.descriptor, 0)
        return entry

    def write(self, ending: Ending) -> None:
        """Say how the run has ended."""
        text = json.dumps({**asdict(ending), "message": valid(ending.message)}).encode()
        with suppress(OSError):
            os.pwrite(self.descriptor, text.ljust(os.fstat(self.descriptor).st_size), 0)

    def leave(self) -> None:
        """Leave it to whoever sweeps next."""
        os.close(self.descriptor)

    def remove(self) -> None:
        """The server knows all."""
        self.path.unlink(missing_ok=True)
        self.leave()


def sweep(folder: Path) -> None:
    """Give the runs that have gone their last states. It raises only if the server is not reached."""
    for path in folder.glob("????????-????-????-????-????????????"):
        with suppress(OSError), locks.held(path, shared=False, wait=False) as is_locked:
            # Where there are no locks, the heartbeats alone tell the dead from the living.
            if (ending := _read(path)) or is_locked:
                _hand_in(path, ending)


def _hand_in(path: Path, ending: Ending | None) -> None:
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.exceptions import ObjectNotFound

    with suppress(httpx.HTTPStatusError), get_client(sync_client=True) as client:
        with suppress(ObjectNotFound):
            settle(client, UUID(path.name), ending)
        path.unlink()


def settle(client: "SyncPrefectClient", flow_run_id: UUID, ending: Ending | None) -> None:
    """Make the states of a run that is over, and of its tasks, true. None means that it died."""
    from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
    from prefect.client.schemas.objects import State, StateType

    state = client.read_flow_run(flow_run_id).state
    if state is None or state.is_scheduled():  # it never began, or it is to be tried again
        return
    if ending is None:
        kind = "CANCELLED" if state.is_cancelling() else "CRASHED"
        died = Ending(kind, f"The run's process on {socket.gethostname()} was ended")
        ending = Ending(state.type.value, "") if state.is_final() else died
    kind = StateType(ending.type)
    if state.type != kind:
        true: State[None] = State(type=kind, name=ending.name, message=ending.message)
        client.set_flow_run_state(flow_run_id, true, force=True)
    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id]))
    for task in client.read_task_runs(flow_run_filter=this_run):
        if task.state and not task.state.is_final():
            client.set_task_run_state(task.id, State(type=kind), force=True)


def _read(path: Path) -> Ending | None:
    with suppress(ValueError, TypeError):
        return Ending(**json.loads(path.read_bytes()))
    return None
