"""``http://`` and ``https://``, to read. A folder is what its index page links to."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus
from typing import Any, NoReturn
from urllib.parse import quote, unquote

import xxhash

from papar_flows.base.errors import ConfigError, InputError
from papar_flows.base.frozen import frozen
from papar_flows.storage import addresses
from papar_flows.storage.location import Status
from papar_flows.storage.remote import client
from papar_flows.storage.remote.files import Pieces, RemoteFile

_ADVICE = "a password goes in ~/.netrc"
_NO_SIZE = "the server does not say how large it is; download it first"
_PIECE_BYTES = 1 << 20
_UNQUOTED = "/%:@!$&'()*+,;=?~[]"


@frozen
class HttpFile(RemoteFile):
    """Its text has no password and no query; see ``addresses``."""

    def __post_init__(self) -> None:
        addresses.require_valid(self.text, "an http:// or https:// address")
        object.__setattr__(self, "text", addresses.concealed(self.text))
        super().__post_init__()

    def status(self) -> Status:
        try:
            return client.retrying(self, self._status)
        except _PastTheEnd:
            return Status("file", 0, 0, "0")
        except FileNotFoundError:  # not every server adds a folder's slash itself
            return client.retrying(self, lambda: self._status("/"))

    def names(self) -> list[str]:
        folder = f"{self._address()[0]}/"

        def attempt() -> list[str]:
            with self._translating() as files:
                links: list[str] = files.ls(folder, detail=False)
                return links

        rests = (
            link.removeprefix(folder).removeprefix("./") for link in client.retrying(self, attempt)
        )
        matches = (re.fullmatch(r"([^/?#:]+)/?", rest) for rest in rests)
        return sorted({match[1] for match in matches if match}, key=unquote)

    def pieces(self, start: int, stop: int) -> Pieces:
        with suppress(_PastTheEnd), self._get(start, stop) as stream:
            at = 0  # a server may know nothing of ranges, and send it all
            if stream.r.status == HTTPStatus.PARTIAL_CONTENT:
                at = self._content_range(stream.r)[0]
            while at < stop and (piece := stream.read(min(_PIECE_BYTES, stop - at))):
                if (at := at + len(piece)) > start:
                    yield piece[max(0, len(piece) - (at - start)) :]

    def _read_only(self, *_: Any, **__: Any) -> NoReturn:
        raise ConfigError(f"{self}: a web server takes no output; name a folder, s3:// or hdfs://")

    create = rename = require_writable = begin = _read_only

    def _status(self, ending: str = "") -> Status:
        with self._get(0, 1, ending) as stream:
            response = stream.r
            if response.url.path.endswith("/"):
                return Status("folder", 0, 0, "")
            has_ranges = response.status == HTTPStatus.PARTIAL_CONTENT
            size = self._content_range(response)[1] if has_ranges else response.content_length
            if size is None:
                raise InputError(f"{self}: {_NO_SIZE}")
            tag, date = (response.headers.get(key, "") for key in ("ETag", "Last-Modified"))
        modified = 0.0
        with suppress(ValueError):
            modified = parsedate_to_datetime(date).timestamp()
        # Without a tag, another query may give another file of the same size and time.
        mark = tag or (date and f"{date}:{xxhash.xxh3_64_hexdigest(self._address()[1].encode())}")
        return Status("file", size, modified, mark and f"{size}:{mark}", has_ranges)

    def _content_range(self, response: Any) -> tuple[int, int]:
        if match := re.fullmatch(
            r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", "")
        ):
            return int(match[1]), int(match[2])
        raise InputError(f"{self}: {_NO_SIZE}")

    def _address(self) -> tuple[str, str]:
        address, query = addresses.revealed(self.text)
        return quote(address, _UNQUOTED), quote(query, _UNQUOTED)

    @contextmanager
    def _get(self, start: int, stop: int, ending: str = "") -> Iterator[Any]:
        headers = {"Range": f"bytes={start}-{stop - 1}"}
        address = ending.join(self._address())
        # Given a size, fsspec makes no request of its own.
        with (
            self._translating() as files,
            files.open(address, block_size=0, size=1, headers=headers) as stream,
        ):
            yield stream

    @contextmanager
    def _translating(self) -> Iterator[Any]:
        aiohttp = client.library("aiohttp", "http", self)
        try:
            yield _file_system(aiohttp)
        except aiohttp.ClientResponseError as error:
            if error.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise _PastTheEnd from None
            raise client.refusal(self, error.status, error.message, _ADVICE) from None
        except FileNotFoundError:
            raise client.absent(self) from None
        except aiohttp.ClientConnectorCertificateError:
            advice = "name its authority's file in SSL_CERT_FILE"
            raise InputError(f"{self}: the server's certificate is not trusted; {advice}") from None
        except aiohttp.ClientSSLError as error:
            if isinstance(error.os_error, ssl.SSLEOFError):
                raise client.broken(ConnectionError()) from None
            raise InputError(f"{self}: the server does not speak TLS; try http://") from None
        except (aiohttp.ClientError, OSError) as error:
            raise client.broken(error) from None


class _PastTheEnd(Exception):
    pass


@cache
def _file_system(aiohttp: Any) -> Any:
    from fsspec.implementations.http import HTTPFileSystem

    seconds = client.TIMEOUT_SECONDS
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=seconds, sock_read=seconds)
    # The environment has the proxies and ~/.netrc. A .gz file must stay as it is stored.
    settings = {"timeout": timeout, "trust_env": True, "auto_decompress": False}
    settings |= {"headers": {"Accept-Encoding": "identity"}, "read_bufsize": _PIECE_BYTES}
    return HTTPFileSystem(simple_links=False, encoded=True, client_kwargs=settings)
