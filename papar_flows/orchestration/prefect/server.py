"""Starts a Prefect server of our own, on loopback and behind a password.

A Prefect API can make workers run code, and other people log in to the same node.
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from papar_flows.api import ConfigError, PaparError
from papar_flows.base.frozen import frozen
from papar_flows.orchestration.prefect.server_main import IDLE_STATUS
from papar_flows.storage import locks

NO_TELEMETRY = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
}
EMBEDDED = {
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
}
START_SECONDS = 180
_STOP_SECONDS = 6


@frozen
class Address:
    """Where an API is, and the ``user:password`` that it asks for."""

    url: str
    secret: str

    @property
    def page(self) -> str:
        """The address of its UI."""
        return self.url.removesuffix("/api")


class Server:
    """A server process that ends with the ``with`` block, or with this process."""

    def __init__(
        self,
        home: Path,
        settings: Mapping[str, str],
        port: int = 0,
        secret: str = "",
        idle: float = 0,
    ) -> None:
        """With ``idle``, it also ends after that many seconds without a request."""
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise ConfigError(
                f"cannot listen on port {port}: {os.strerror(error.errno or 0)}"
            ) from None
        with listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            self.address = Address(url, secret or f"papar:{secrets.token_urlsafe(18)}")
            self._log = tempfile.TemporaryFile()  # noqa: SIM115
            self._turn = ExitStack()
            self._turn.enter_context(_start_lock(home))
            access = {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": self.address.secret}
            access["PREFECT_SERVER_API_AUTH_STRING"] = self.address.secret
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "papar_flows.orchestration.prefect.server_main",
                    str(listener.fileno()),
                    str(idle),
                ],
                env={**os.environ, **NO_TELEMETRY, **settings, **access},
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,
            )

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_SECONDS)
        self._process.kill()
        self._process.communicate()
        self._turn.close()
        self._log.close()

    def wait_until_ready(self) -> None:
        """Return when the API answers."""
        import httpx

        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            # The socket listens already, so the request waits there for the server.
            with suppress(httpx.TransportError):
                httpx.get(f"{self.address.url}/health", timeout=30, trust_env=False)
                self._turn.close()
                return
            time.sleep(0.05)
        raise self.failure("did not start")

    def has_ended(self) -> bool:
        """Whether its process has gone."""
        return self._process.poll() is not None

    def was_idle(self) -> bool:
        """Whether it has ended for want of requests."""
        return self._process.poll() == IDLE_STATUS

    def failure(self, what: str) -> PaparError:
        """An error with the server's last words."""
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        cause = next(
            (line for line in reversed(lines) if "Error" in line), lines[-1] if lines else ""
        )
        return PaparError(
            f"Prefect's server {what}{': ' + cause.strip() if cause else ''}; --direct needs none"
        )


def _start_lock(home: Path) -> AbstractContextManager[None]:
    """Two servers that start at once would both migrate the one database."""
    try:
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        (path := home / "papar-start.lock").touch()
    except OSError as error:
        raise ConfigError(
            f"{home}: Prefect cannot write here: {error.strerror}; set PREFECT_HOME, or use --direct"
        ) from None
    return locks.in_turn(path)
