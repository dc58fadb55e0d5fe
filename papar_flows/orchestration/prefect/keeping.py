"""A server that outlives the run which starts it: a ``papar ui`` that ends when it is idle."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from papar_flows.api import ConfigError, PaparError
from papar_flows.orchestration.prefect import ui
from papar_flows.orchestration.prefect.server import START_SECONDS, Address

_IDLE = "30m"


def is_wanted() -> bool:
    """As ``PAPAR_SERVER`` says; without it, if a person sits at the terminal."""
    choice = os.environ.get("PAPAR_SERVER", "").strip()
    if choice.lower() not in ("", "keep", "temporary"):
        raise ConfigError(f'PAPAR_SERVER is "{choice}"; choose from keep, temporary')
    return choice.lower() == "keep" if choice else os.isatty(0) and os.isatty(2)


def start(home: Path, variables: Mapping[str, str]) -> Address:
    """Return when this host has a server, be it that of a run which was quicker."""
    idle = os.environ.get("PAPAR_SERVER_IDLE") or _IDLE
    ui.idle_seconds("PAPAR_SERVER_IDLE", idle)
    command = [sys.executable, "-P", "-m", "papar_flows", "ui", "--kept", "--idle", idle]
    with tempfile.TemporaryFile() as log:
        keeper = subprocess.Popen(
            command,
            env={**os.environ, **variables, "PREFECT_HOME": str(home.absolute())},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            has_ended = keeper.poll() is not None
            if address := ui.running(home):
                keeper.returncode = 0  # or Popen would warn that it is still running
                return address
            if has_ended and not ui.is_claimed(home):
                break
            time.sleep(0.05)
        keeper.terminate()
        log.seek(0)
        last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    raise PaparError(last.removeprefix("papar: ") or "Prefect's server did not start")
