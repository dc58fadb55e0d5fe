"""Downloads one file, going on from whatever an earlier attempt or run has left."""

import hashlib
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPResponse
from pathlib import Path

from papar_blast.mirroring.progress import Advance
from papar_blast.mirroring.server import Interrupted, Server
from papar_flows.api.internal import writing

_BLOCK = 1 << 20


class Download:
    """The file ``name`` of a server, on its way to ``path``."""

    def __init__(self, server: Server, name: str, path: Path, advance: Advance) -> None:
        self._server, self._name, self._path, self._advance = server, name, path, advance
        self._validator = path.with_name(f"{path.name}.validator")
        self._digest = hashlib.md5(usedforsecurity=False)
        self._size = 0
        self._is_in_one_piece = False

    def finish(self, md5: str) -> str:
        """Returns the md5 of the server's file. Unless it is the one given, nothing is kept."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            while block := file.read(_BLOCK):
                self._server.workers.check()
                self._count(block)
        if not self._size or self._digest.hexdigest() != md5:
            self._fetch()
        if self._digest.hexdigest() != md5 and not self._is_in_one_piece:
            self._discard()  # the fault may lie in what we had, or in where it was cut
            self._fetch()
        if (actual := self._digest.hexdigest()) != md5:
            self._discard()
        return actual

    def _fetch(self) -> None:
        self._server.retrying(self._name, self._attempt, lambda: self._size)

    def _attempt(self) -> None:
        with self._server.open(self._name, self._range()) as response:
            if response.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return
            is_rest = response.status == HTTPStatus.PARTIAL_CONTENT
            if not is_rest:
                self._begin(response)
            elif not response.headers.get("Content-Range", "").startswith(f"bytes {self._size}-"):
                self._discard()
                raise Interrupted("the server sends another range than was asked for")
            total = None if response.length is None else self._size + response.length
            self._is_in_one_piece = not is_rest and total is not None
            with writing(self._path), self._path.open("ab") as file:
                while block := self._server.receive(self._name, response, _BLOCK):
                    file.write(block)
                    file.flush()
                    self._count(block)
                    self._advance(self._size, total)

    def _range(self) -> dict[str, str]:
        if not self._size:
            return {}
        headers = {"Range": f"bytes={self._size}-"}
        with suppress(OSError):
            if (validator := self._validator.read_text("latin-1")) and validator.isprintable():
                headers["If-Range"] = validator
        return headers

    def _begin(self, response: HTTPResponse) -> None:
        self._discard()
        tag = response.headers.get("ETag", "")
        is_strong = tag.startswith('"')  # If-Range takes no weak one
        with writing(self._validator):
            validator = tag if is_strong else response.headers.get("Last-Modified", "")
            self._validator.write_text(validator, "latin-1")

    def _count(self, block: bytes) -> None:
        self._digest.update(block)
        self._size += len(block)

    def _discard(self) -> None:
        self._path.unlink(missing_ok=True)
        self._validator.unlink(missing_ok=True)
        self._digest, self._size = hashlib.md5(usedforsecurity=False), 0
