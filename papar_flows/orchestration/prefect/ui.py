"""The server that ``papar ui`` keeps, and how later runs on this host find it."""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from papar_flows.api import ConfigError
from papar_flows.orchestration.prefect.server import Address, Server
from papar_flows.storage import locks


def password_file(home: Path) -> Path:
    """Where ``user:password`` is kept, for this user's eyes only."""
    return home / "papar" / "password"


def running(home: Path) -> Address | None:
    """The server's address. It is believed only while its owner holds the lock on it."""
    with suppress(OSError):
        if locks.is_held(_address_file(home)) and (url := _address_file(home).read_text()):
            return Address(url, password_file(home).read_text().strip())
    return None


@contextmanager
def serving(home: Path, settings: dict[str, str], port: int) -> Iterator[Server]:
    """Keep a server with the UI and the scheduler, which later runs report to."""
    secret = _secret(home)
    lock = locks.Lock(_address_file(home), "`papar ui` is running on this host already")
    try:
        _address_file(home).write_text("")
        with_ui = {
            "PREFECT_SERVER_UI_ENABLED": "true",
            "PREFECT_SERVER_UI_API_URL": "/api",  # relative, so that any SSH tunnel works
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "papar" / "static"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        }
        with Server(home, settings | with_ui, port, secret) as server:
            server.wait_until_ready()
            _address_file(home).write_text(server.address.url)
            yield server
    finally:
        lock.release()


def _address_file(home: Path) -> Path:
    # The nodes of a cluster share a home folder, but not a loopback.
    return home / "papar" / f"ui-{socket.gethostname()}"


def _secret(home: Path) -> str:
    path = password_file(home)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.parent.chmod(0o700)
        if not path.exists() or path.stat().st_mode & 0o077 or ":" not in path.read_text():
            path.unlink(missing_ok=True)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(f"papar:{secrets.token_urlsafe(18)}\n")
        return path.read_text().strip()
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; set PREFECT_HOME") from None
