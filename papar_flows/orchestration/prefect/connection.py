"""Chooses the server that a run reports to: the configured one, `papar ui`'s, or an embedded one."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING

from papar_flows.api import PaparError
from papar_flows.api.events import Listener, Message
from papar_flows.orchestration.prefect import ui
from papar_flows.orchestration.prefect.server import EMBEDDED, NO_TELEMETRY, Address, Server

if TYPE_CHECKING:
    from prefect.settings import Settings

_REACH_SECONDS = 4
# With Prefect's own five, a run whose server has died waits a minute for each of its last requests.
_RETRIES = 2


class ServerError(PaparError):
    """The Prefect server does not answer, or refuses."""


def prefect_settings() -> "Settings":
    """The user's settings for Prefect, with telemetry off unless they have asked for it."""
    for name, value in NO_TELEMETRY.items():
        os.environ.setdefault(name, value)
    from prefect.settings import get_current_settings

    return get_current_settings()


@contextmanager
def connected(listener: Listener | None, lasting: bool = False) -> Iterator[bool]:
    """Inside, flows have a server that answers. Yields whether it is embedded.

    With ``lasting`` it is one that keeps schedules, and Prefect's log stays on the terminal.
    """
    tell = listener or (lambda _: None)
    settings = prefect_settings()
    variables = settings.to_environment_variables(exclude_unset=True)
    address = None if settings.api.url else ui.running(settings.home)
    if settings.api.url or address or lasting:
        with ExitStack() as stack:
            if not settings.api.url:
                if address is None:
                    address = stack.enter_context(ui.serving(settings.home, variables, 0)).address
                    page, password = (
                        address.url.removesuffix("/api"),
                        ui.password_file(settings.home),
                    )
                    tell(Message(f"Started Prefect's UI at {page}; its password is in {password}"))
                stack.enter_context(using(address))
            url = address.url if address else str(settings.api.url)
            _require_reachable(url)
            with _as_server_error(url), nullcontext() if lasting else _quiet_console():
                yield False
        return
    tell(Message("Starting a temporary Prefect server; `papar ui` or --direct avoids this wait"))
    with Server(settings.home, {**variables, **EMBEDDED}) as server:
        # While the server imports its half of Prefect, we import ours.
        import prefect.flow_engine
        import prefect.task_engine  # noqa: F401

        server.wait_until_ready()
        with using(server.address), _as_server_error(server.address.url), _quiet_console():
            yield True


@contextmanager
def using(address: Address) -> Iterator[None]:
    """Inside, Prefect's clients talk to ``address``."""
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

    # Clusters often set a proxy, which must see neither the request nor the password.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if "127.0.0.1" not in exempt and exempt != "*":
        os.environ["no_proxy"] = f"{exempt},127.0.0.1".lstrip(",")
    with temporary_settings(
        {PREFECT_API_URL: address.url, PREFECT_API_AUTH_STRING: address.secret}
    ):
        yield


def _require_reachable(url: str) -> None:
    """Prefect's own client would try for most of a minute, and then print a traceback."""
    import httpx

    try:
        # Any answer will do, and none is trusted: certificates are for the real client to check.
        httpx.get(f"{url.rstrip('/')}/health", timeout=_REACH_SECONDS, verify=False)
    except (httpx.TransportError, httpx.InvalidURL) as error:
        raise _unreachable(url, error) from None


@contextmanager
def _as_server_error(url: str) -> Iterator[None]:
    import httpx
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    try:
        with temporary_settings(set_defaults={PREFECT_CLIENT_MAX_RETRIES: _RETRIES}):
            yield
    except (httpx.HTTPError, RuntimeError) as error:
        cause = error if isinstance(error, httpx.HTTPError) else error.__cause__
        if not isinstance(cause, httpx.HTTPError):
            raise
        raise _unreachable(url, cause) from None


def _unreachable(url: str, error: Exception) -> ServerError:
    cause = str(error).splitlines()[0] if str(error) else type(error).__name__
    return ServerError(
        f"cannot use the Prefect server at {url}: {cause}; start it, correct PREFECT_API_URL, "
        "or run without Prefect with --direct"
    )


@contextmanager
def _quiet_console() -> Iterator[None]:
    """Prefect's log goes to the server. The terminal has our own progress, and one error."""
    import prefect.main  # noqa: F401  # which makes the handlers
    from prefect.logging.handlers import PrefectConsoleHandler

    def never(_: logging.LogRecord) -> bool:
        return False

    loggers = [logging.getLogger(), *map(logging.getLogger, logging.root.manager.loggerDict)]
    consoles = {
        h for logger in loggers for h in logger.handlers if isinstance(h, PrefectConsoleHandler)
    }
    for console in consoles:
        console.addFilter(never)
    try:
        yield
    finally:
        for console in consoles:
            console.removeFilter(never)
