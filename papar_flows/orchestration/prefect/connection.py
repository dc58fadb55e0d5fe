"""Chooses the server that a run reports to: the configured one, this host's, or a temporary one."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from papar_flows.api import PaparError
from papar_flows.api.events import Listener, Message
from papar_flows.base.frozen import frozen
from papar_flows.orchestration.prefect import journal as journals
from papar_flows.orchestration.prefect import keeping, ui
from papar_flows.orchestration.prefect.server import EMBEDDED, NO_TELEMETRY, Address, Server

if TYPE_CHECKING:
    import httpx
    from prefect.settings import Settings

_REACH_SECONDS = 4
_PATIENCE_SECONDS = 30
_REFUSALS = (401, 403, 404, 422)

_is_own: ContextVar[bool] = ContextVar("is_own_server", default=False)


class ServerError(PaparError):
    """The Prefect server does not answer, or refuses."""

    def __init__(self, url: str, error: Exception) -> None:
        import httpx

        why = str(error).splitlines()[0] if str(error) else type(error).__name__
        if isinstance(answer := getattr(error, "response", None), httpx.Response):
            why = f"it answers {answer.status_code} {answer.reason_phrase}"
        self.cause = f"cannot use the Prefect server at {url}: {why}"
        self.is_refusal = getattr(answer, "status_code", None) in _REFUSALS
        """Whether waiting would not help."""
        advice = "start it, correct PREFECT_API_URL, or run without Prefect with --direct"
        super().__init__(f"{self.cause}; {advice}")


@frozen
class Connection:
    """The server that Prefect's clients talk to."""

    url: str
    page: str | None = None
    """The address of its UI, if it is one of ours that has one."""
    is_temporary: bool = False
    server: Server | None = None
    """If it is this process's own."""

    def front_page(self) -> str:
        """Where the UI that a browser is sent to begins. Links below ``page`` open an older one."""
        import httpx

        with suppress(httpx.TransportError):
            answer = httpx.get(f"{self.page}/", headers={"Accept": "text/html"}, verify=False)
            return f"{self.page}{answer.headers.get('location', '')}".rstrip("/")
        return str(self.page)

    def is_gone(self) -> bool:
        """Whether it is one of ours that has ended, and so will not be back by itself."""
        if self.server:
            return self.server.has_ended()
        address = ui.running(prefect_settings().home) if self.page else None
        return bool(self.page) and (address is None or address.url != self.url)

    @contextmanager
    def as_errors(self) -> Iterator[None]:
        """Inside, a request that fails raises ``ServerError``."""
        import httpx

        try:
            yield
        except (httpx.HTTPError, RuntimeError) as error:
            cause = error if isinstance(error, httpx.HTTPError) else error.__cause__
            if not isinstance(cause, httpx.HTTPError) or not _is_about(self.url, cause):
                raise
            raise ServerError(self.url, cause) from None

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """The same, for what will be tried again anyway. Prefect would try for a minute."""
        with self.as_errors(), retrying(0):
            yield


def retrying(times: int) -> AbstractContextManager[object]:
    """Inside, Prefect's clients send a request again this often, after 2 s, 4 s and so on."""
    return _changed("client", max_retries=times)


def _changed(section: str, **values: Any) -> AbstractContextManager[object]:
    """Prefect's ``temporary_settings`` reads all settings anew, which takes a tenth of a second."""
    prepare_environment()
    from prefect.context import SettingsContext, get_settings_context

    now = get_settings_context()
    changed = getattr(now.settings, section).model_copy(update=values)
    settings = now.settings.model_copy(update={section: changed})
    return SettingsContext(profile=now.profile, settings=settings)


def prepare_environment() -> None:
    """Switch telemetry off unless the user has asked for it, and keep loopback from any proxy."""
    for name, value in NO_TELEMETRY.items():
        os.environ.setdefault(name, value)
    # Clusters often set a proxy, which must see neither the request nor the password.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if "127.0.0.1" not in exempt and exempt != "*":
        os.environ["no_proxy"] = f"{exempt},127.0.0.1".lstrip(",")


def prefect_settings() -> "Settings":
    """The user's settings for Prefect."""
    prepare_environment()
    from prefect.settings import get_current_settings

    return get_current_settings()


def has_lasting_server() -> bool:
    """Whether one is configured or running. Where none can be, Prefect is not even imported."""
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser()
    if ui.running(home):
        return True
    files = [home / "profiles.toml", *map(Path, ("prefect.toml", "pyproject.toml", ".env"))]
    variables = ("PREFECT_API_URL", "PREFECT_PROFILES_PATH")
    if not (any(map(os.environ.get, variables)) or any(map(os.path.isfile, files))):
        return False
    settings = prefect_settings()
    return bool(settings.api.url or ui.running(settings.home))


def journal() -> Path:
    """That of the server in use."""
    settings = prefect_settings()
    address = ui.running(settings.home)
    is_own = _is_own.get() or (address and address.url == settings.api.url)
    return journals.folder_of(settings.home, None if is_own else settings.api.url)


@contextmanager
def connected(listener: Listener | None, lasting: bool = False) -> Iterator[Connection]:
    """Inside, flows have a server that answers.

    With ``lasting`` it is one that keeps schedules.
    """
    tell = listener or (lambda _: None)
    settings = prefect_settings()
    home, variables = settings.home, settings.to_environment_variables(exclude_unset=True)
    with ExitStack() as stack:
        if settings.api.url:
            _require_reachable(str(settings.api.url))
            connection = Connection(str(settings.api.url))
        else:
            server, address = None, ui.running(home)
            if not address and (lasting or keeping.is_wanted()):
                if lasting:
                    server = stack.enter_context(ui.serving(home, variables, None))
                    address = server.address
                else:
                    tell(Message("Starting Prefect's server, which stays until it is idle"))
                    address = keeping.start(home, variables)
                password = ui.password_file(home)
                tell(
                    Message(
                        f"Started Prefect's UI at {address.page}; its password is in {password}"
                    )
                )
            if address:
                connection = Connection(address.url, address.page, server=server)
            else:
                waits = "`papar ui`, PAPAR_SERVER=keep or --direct avoids this wait"
                tell(Message(f"Starting a temporary Prefect server; {waits}"))
                server = stack.enter_context(Server(home, {**variables, **EMBEDDED}))
                # While the server imports its half of Prefect, we import ours.
                import prefect.flow_engine
                import prefect.task_engine  # noqa: F401

                server.wait_until_ready()
                address = server.address
                connection = Connection(address.url, is_temporary=True, server=server)
            stack.enter_context(using(address))
        stack.enter_context(quiet_console())
        stack.enter_context(connection.as_errors())
        yield connection


@contextmanager
def using(address: Address) -> Iterator[None]:
    """Inside, Prefect's clients talk to a server of our own."""
    from pydantic import SecretStr

    token = _is_own.set(True)
    try:
        with _changed("api", url=address.url, auth_string=SecretStr(address.secret)):
            yield
    finally:
        _is_own.reset(token)


def comes_back() -> bool:
    """Wait a while for a server that was lost; say whether it answers. One outage is waited for once."""
    import httpx

    global _gave_up
    deadline = time.monotonic() + (0 if _gave_up else _PATIENCE_SECONDS)
    while True:
        with suppress(httpx.TransportError):
            if not _ask_health(str(prefect_settings().api.url)).is_server_error:
                _gave_up = False
                return True
        if _gave_up := time.monotonic() >= deadline:
            return False
        time.sleep(0.5)


_gave_up = False


def _is_about(url: str, error: "httpx.HTTPError") -> bool:
    """A plugin may make requests of its own."""
    import httpx

    try:
        return error.request.url.netloc == httpx.URL(url).netloc
    except RuntimeError:  # it has no request
        return False


def _require_reachable(url: str) -> None:
    """Prefect's own client would try for most of a minute, and then print a traceback."""
    import httpx

    try:
        _ask_health(url)
    except httpx.ReadTimeout:
        pass  # it is there, and busy
    except (httpx.TransportError, httpx.InvalidURL) as error:
        raise ServerError(url, error) from None


def _ask_health(url: str) -> "httpx.Response":
    import httpx

    # No answer is trusted: certificates are for the real client to check.
    return httpx.get(f"{url.rstrip('/')}/health", timeout=_REACH_SECONDS, verify=False)


@contextmanager
def quiet_console() -> Iterator[None]:
    """Prefect's log goes to the server. The terminal has our own progress, and one error."""
    import prefect.main  # noqa: F401  # which makes the handlers
    from prefect.logging.handlers import PrefectConsoleHandler

    def never(_: logging.LogRecord) -> bool:
        return False

    loggers = [logging.getLogger(), *map(logging.getLogger, logging.root.manager.loggerDict)]
    consoles = {
        handler
        for logger in loggers
        for handler in logger.handlers
        if isinstance(handler, PrefectConsoleHandler) or logger.name == "prefect._internal"
    }
    for console in consoles:
        console.addFilter(never)
    try:
        yield
    finally:
        for console in consoles:
            console.removeFilter(never)
