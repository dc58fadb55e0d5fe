"""Requests to a name node's WebHDFS, which needs neither Java nor Hadoop's native library."""

import errno
import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote

from papar_flows.base.errors import ConfigError, PaparError
from papar_flows.base.printing import printable
from papar_flows.storage.remote import client, hadoop_site

_ADVICE = "HADOOP_USER_NAME names the user; with Kerberos, run kinit"
_PASSING = ("RetriableException", "SafeModeException", "RecoveryInProgressException")
_STANDBY = "StandbyException"
_TAKEN = ("FileAlreadyExistsException", "AlreadyBeingCreatedException")


@cache
def site(folder: Path) -> hadoop_site.Site:
    """Hadoop's settings, read once."""
    return hadoop_site.read(folder)


@contextmanager
def request(
    place: object, server: str, path: str, method: str, operation: str, /,
    body: bytearray | bytes | None = None, **parameters: Any,
) -> Iterator[Any]:  # fmt: skip
    """One attempt. A response that is a success, whose content is still to be read."""
    requests = client.library("requests", "hdfs", place)
    nodes = _name_nodes(server, hadoop_site.folder(), os.environ.get("HADOOP_USER_NAME"))
    if not nodes:
        nodes += _connect(place, server)
    try:
        with _ask_active(nodes, path, method, {"op": operation, **parameters}) as response:
            if not response.is_redirect:
                yield _checked(place, response)
                return
        session, address = nodes[0].session, response.headers["Location"]
        with _send(session, method, address, data=body) as from_data_node:
            yield _checked(place, from_data_node)
    except requests.exceptions.SSLError:
        advice = "name its authority's file in REQUESTS_CA_BUNDLE"
        raise ConfigError(f"{place}: the server's certificate is not trusted; {advice}") from None
    except requests.RequestException as error:
        where = f"WebHDFS at {nodes[0].url} (hdfs-site.xml in HADOOP_CONF_DIR can name another)"
        raise client.Interrupted(f"{where}: {client.broken(error)}") from None


@cache
def _name_nodes(*_: object) -> list[Any]:
    """A list to keep them in, the active one first."""
    return []


def _connect(place: object, server: str) -> list[Any]:
    settings = site(hadoop_site.folder())
    login: dict[str, Any] = {"user": os.environ.get("HADOOP_USER_NAME") or getpass.getuser()}
    if settings.get("hadoop.security.authentication").lower() == "kerberos":
        client.library("requests_kerberos", "kerberos", place)
        login = {"kerberos": True}
    kind = client.library("fsspec.implementations.webhdfs", "hdfs", place).WebHDFS
    connect = partial(kind, use_https=settings.protocol == "https", **login)
    return [connect(host, port) for host, port in settings.web_addresses(server)]


def _ask_active(nodes: list[Any], path: str, method: str, parameters: dict[str, Any]) -> Any:
    """fsspec's own calls have no timeout and no pages, and take a data node's error for data."""

    def ask(node: Any) -> Any:
        return _send(
            node.session, method, f"{node.url}/{quote(path)}", params=parameters | node.pars
        )

    for _ in nodes[1:]:
        first, *others = nodes
        with suppress(OSError):
            if (response := ask(first)).ok or _exception(response)[0] != _STANDBY:
                return response
        nodes[:] = [*others, first]
    return ask(nodes[0])


def _send(session: Any, method: str, address: str, **more: Any) -> Any:
    timeout = client.TIMEOUT_SECONDS
    return session.request(
        method, address, allow_redirects=False, stream=True, timeout=timeout, **more
    )


def _checked(place: object, response: Any) -> Any:
    if response.ok:
        return response
    kind, message = _exception(response)
    if kind in _TAKEN:
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(place))
    if kind in (*_PASSING, _STANDBY):
        raise client.Interrupted(message)
    if response.status_code == HTTPStatus.FORBIDDEN and kind not in ("", "AccessControlException"):
        raise PaparError(f"{place}: {printable(message)}")  # any IOException gets this status
    raise client.refusal(place, response.status_code, message, _ADVICE)


def _exception(response: Any) -> tuple[str, str]:
    """Its class and its message, without Java's trace."""
    with suppress(ValueError, LookupError, TypeError):
        remote = response.json()["RemoteException"]
        return remote["exception"], (remote["message"] or "").partition("\n")[0]
    return "", response.reason
