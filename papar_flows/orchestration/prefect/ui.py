"""The server that ``papar ui`` keeps, and how later runs on this host find it."""

import json
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from urllib.parse import urlsplit

from papar_flows.api import ConfigError
from papar_flows.base.durations import parse_duration
from papar_flows.base.frozen import frozen
from papar_flows.orchestration.prefect.server import Address, Server
from papar_flows.storage import locks

_LEAST_IDLE_SECONDS = 5


@frozen
class Owner:
    """The process that keeps a server."""

    pid: int
    port: int
    role: str
    """``ui``, ``kept`` or ``schedule``."""


def password_file(home: Path) -> Path:
    """Where ``user:password`` is kept, for this user's eyes only."""
    return home / "papar" / "password"


def running(home: Path) -> Address | None:
    """The server's address. It is believed only while its owner holds the lock on it."""
    with suppress(OSError):
        if locks.is_held(_address_file(home)) and (url := _address_file(home).read_text()):
            return Address(url, password_file(home).read_text().strip())
    return None


def is_claimed(home: Path) -> bool:
    """Whether a server is running, starting or stopping."""
    return locks.is_held(_address_file(home))


def owner(home: Path) -> Owner | None:
    """The process that keeps the server, if one does and has said so."""
    with suppress(OSError, ValueError, TypeError):
        last = Owner(**json.loads(_owner_file(home).read_text()))
        address = running(home)
        if address and urlsplit(address.url).port == last.port and _has_open(last.pid, home):
            return last
    return None


def idle_seconds(option: str, text: str) -> float:
    """A run asks its server every few seconds, and so keeps it, unless the time is too short."""
    if (seconds := parse_duration(option, text)) < _LEAST_IDLE_SECONDS:
        raise ConfigError(f"{option} is {text}, but must be at least {_LEAST_IDLE_SECONDS}s")
    return seconds


@contextmanager
def serving(
    home: Path, settings: dict[str, str], port: int | None, idle: float = 0, role: str = "schedule"
) -> Iterator[Server]:
    """Keep a server with the UI and the scheduler, which later runs report to.

    Without a ``port`` it takes the last one if that is free, where runs and browsers look for it.
    """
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
        port = _last_port(home) if port is None else port
        with Server(home, settings | with_ui, port, secret, idle) as server:
            server.wait_until_ready()
            me = Owner(os.getpid(), urlsplit(server.address.url).port or 0, role)
            _owner_file(home).write_text(json.dumps(asdict(me)))
            _address_file(home).write_text(server.address.url)
            yield server
    finally:
        lock.release()


def _address_file(home: Path) -> Path:
    # The nodes of a cluster share a home folder, but not a loopback.
    return home / "papar" / f"ui-{socket.gethostname()}"


def _owner_file(home: Path) -> Path:
    return home / "papar" / f"owner-{socket.gethostname()}"


def _last_port(home: Path) -> int:
    with suppress(OSError, ValueError, TypeError, OverflowError):
        port = Owner(**json.loads(_owner_file(home).read_text())).port
        socket.create_server(("127.0.0.1", port)).close()
        return port
    return 0


def _has_open(pid: int, home: Path) -> bool:
    """A process id may have passed to another process since it was written."""
    descriptors = Path(f"/proc/{pid}/fd").iterdir()
    return os.path.realpath(_address_file(home)) in map(os.path.realpath, descriptors)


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
