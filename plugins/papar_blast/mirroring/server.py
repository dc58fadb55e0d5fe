"""Requests to the folder of a web server: credentials, proxies, redirects and retries."""

import netrc
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, IncompleteRead, InvalidURL
from typing import Any, TypeVar
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request

import papar_flows
from papar_blast.mirroring.progress import Progress
from papar_blast.mirroring.workers import Workers
from papar_flows.api import ConfigError, InputError, PaparError
from papar_flows.api.internal import may_pass, printable, require_valid

Result = TypeVar("Result")

BACKOFF_SECONDS = (0.25, 0.5, 1, 2, 4, 8, 16, 32)
_LONGEST_RETRY_AFTER = 300
_TIMEOUT_SECONDS = 60
_LONGEST_TEXT = 1 << 24
_UNQUOTED = "/%:@!$&'()*+,;=?~"


class Interrupted(Exception):
    """A failure that may pass."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(printable(cause))
        self.retry_after = retry_after


class Server:
    """The folder in which an address lies. Its credentials and its query go with every request."""

    def __init__(self, address: str, workers: Workers, progress: Progress) -> None:
        self.workers, self._progress = workers, progress
        require_valid(address, "the source's address")
        parts = urlsplit(address)
        folder, _, name = parts.path.rpartition("/")
        self.name = unquote(name)
        self._folder = (
            f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{quote(folder, _UNQUOTED)}/"
        )
        self._query = f"?{quote(parts.query, _UNQUOTED)}" if parts.query else ""

        passwords = request.HTTPPasswordMgrWithPriorAuth()
        given = parts.username and (unquote(parts.username), unquote(parts.password or ""))
        if secrets := given or _from_netrc(parts.hostname or ""):
            passwords.add_password(None, self._folder, *secrets, is_authenticated=True)
        self._opener = _opener(passwords, is_secure=parts.scheme == "https")

    def place(self, name: str) -> str:
        """A file's address, without anything that may be secret."""
        return self._folder + quote(name)

    def read(self, name: str) -> bytes:
        """A small file."""

        def attempt() -> bytes:
            with self.open(name, {"Cache-Control": "no-cache"}) as response:
                content = b""
                while block := self.receive(name, response):
                    if len(content := content + block) > _LONGEST_TEXT:
                        raise InputError(
                            f"{self.place(name)}: this is too long to be what it is named"
                        )
                return content

        return self.retrying(name, attempt)

    def open(self, name: str, headers: Mapping[str, str]) -> HTTPResponse:
        """The response, which is a success or says that a range is past the file's end."""
        with self._translating(name):
            asked = Request(self.place(name) + self._query, headers=dict(headers))
            response: HTTPResponse = self._opener.open(asked, timeout=_TIMEOUT_SECONDS)
        self.workers.check()
        return response

    def receive(self, name: str, response: HTTPResponse, most: int = 1 << 20) -> bytes:
        """What has arrived of the body; nothing at its end."""
        with self._translating(name):
            if not (block := response.read1(most)) and response.length:
                raise IncompleteRead(b"")
        self.workers.check()
        return block

    def retrying(
        self, name: str, attempt: Callable[[], Result], done: Callable[[], int] = lambda: 0
    ) -> Result:
        """Try until it works. Failures count only while ``done`` does not get further."""
        failures, furthest = 0, done()
        while True:
            try:
                return attempt()
            except Interrupted as error:
                self.workers.check()
                if done() > furthest:
                    failures, furthest = 0, done()
                if failures == len(BACKOFF_SECONDS):
                    raise PaparError(
                        f"{self.place(name)}: {error}, in {failures + 1} tries; run again later"
                    ) from None
                pause = max(BACKOFF_SECONDS[failures], min(error.retry_after, _LONGEST_RETRY_AFTER))
                self._progress.say(f"{self.place(name)}: {error}; trying again in {pause:g} s")
            self.workers.check(pause)
            failures += 1

    @contextmanager
    def _translating(self, name: str) -> Iterator[None]:
        place = self.place(name)
        try:
            yield
        except HTTPError as error:
            error.close()
            answer = f"the server answers {error.code} {error.reason}".splitlines()[0]
            if may_pass(error.code):
                wait = error.headers.get("Retry-After", "")
                raise Interrupted(answer, float(wait) if wait.isdecimal() else 0) from None
            if error.code == HTTPStatus.UNAUTHORIZED:
                answer += "; a password goes in ~/.netrc, which must be well formed and private"
            raise InputError(f"{place}: {printable(answer)}") from None
        except IncompleteRead:
            raise Interrupted("the connection broke") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = error.reason if isinstance(error, URLError) else error
            text = printable(getattr(cause, "strerror", None) or cause)
            is_unknown = isinstance(cause, socket.gaierror) and cause.errno == socket.EAI_NONAME
            if is_unknown or isinstance(cause, str | ssl.SSLCertVerificationError):
                raise InputError(f"{place}: {text}") from None
            if isinstance(cause, InvalidURL | ValueError):  # its text may have a proxy's password
                raise ConfigError(f"{place}: this address, or its proxy's, is not valid") from None
            raise Interrupted(text) from None


class _Responses(request.HTTPErrorProcessor):
    """Leaves a range past the end to the download, which has asked for it."""

    def http_response(self, request: Request, response: HTTPResponse) -> Any:
        is_past_end = response.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        if is_past_end and request.has_header("Range"):
            return response
        return super().http_response(request, response)

    https_response = http_response


def _from_netrc(host: str) -> tuple[str, str] | None:
    """A file that cannot be used must not stop a download that needs no password."""
    with suppress(netrc.NetrcParseError, OSError, ValueError):
        if entry := netrc.netrc().hosts.get(host):
            return entry[0], entry[2]
    return None


def _opener(passwords: request.HTTPPasswordMgr, is_secure: bool) -> request.OpenerDirector:
    """No redirect can lead it to a local file, to FTP, or from HTTPS to HTTP."""
    proxies = request.getproxies()
    schemes = ("https",) if is_secure else ("http", "https")
    opener = request.OpenerDirector()
    opener.addheaders = [("User-Agent", f"papar-flows/{papar_flows.__version__}")]
    for handler in (
        request.ProxyHandler(
            {scheme: to for scheme in schemes if (to := proxies.get(scheme) or proxies.get("all"))}
        ),
        # One context for all requests, as each would load the system's certificates again.
        request.HTTPSHandler(context=ssl.create_default_context() if is_secure else None),
        *(() if is_secure else [request.HTTPHandler()]),
        request.HTTPBasicAuthHandler(passwords),
        request.HTTPRedirectHandler(),
        request.HTTPDefaultErrorHandler(),
        request.UnknownHandler(),
        _Responses(),
    ):
        opener.add_handler(handler)
    return opener
