"""``hdfs://NAMENODE/PATH``, or ``hdfs:///PATH`` for the cluster's own."""

import errno
import os
import posixpath
from contextlib import AbstractContextManager, suppress
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, Self, cast

from papar_flows.base.errors import ConfigError, InputError, PaparError
from papar_flows.base.frozen import frozen
from papar_flows.storage.location import Location, Status
from papar_flows.storage.remote import client, hadoop_site, webhdfs
from papar_flows.storage.remote.files import Pieces, Upload, WritableFile
from papar_flows.storage.remote.transaction import RemoteTransaction, work_folder

_BLOCK_BYTES, _PIECE_BYTES = 16 << 20, 1 << 20
_SET_ASIDE = "previous"


@frozen
class HdfsFile(WritableFile):
    """A file or a directory."""

    def resolve(self) -> Self:
        server = self.server or webhdfs.site(hadoop_site.folder()).default_server(self)
        return type(self)(f"hdfs://{server}{posixpath.normpath('/' + self.path.lstrip('/'))}")

    def status(self) -> Status:
        entry = self._call("GET", "GETFILESTATUS")["FileStatus"]
        size, modified = entry["length"], entry["modificationTime"]
        stamp, is_folder = f"{entry['fileId']}:{size}:{modified}", entry["type"] == "DIRECTORY"
        return Status("folder" if is_folder else "file", size, modified / 1000, stamp)

    def names(self) -> list[str]:
        names: list[str] = []
        while True:
            after = {"startAfter": names[-1]} if names else {}
            page = self._call("GET", "LISTSTATUS_BATCH", **after)["DirectoryListing"]
            names += [e["pathSuffix"] for e in page["partialListing"]["FileStatuses"]["FileStatus"]]
            if names == [""]:
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), self.text)
            if not page["remainingEntries"]:
                return sorted(names)

    def pieces(self, start: int, stop: int) -> Pieces:
        with self._request("GET", "OPEN", offset=start, length=stop - start) as response:
            yield from response.iter_content(_PIECE_BYTES)

    def put(self, content: bytes | bytearray, replace: bool = True) -> None:
        self._call("PUT", "CREATE", body=content, overwrite=str(replace).lower())

    def create(self) -> BinaryIO:
        sent = 0

        def send(number: int, block: bytearray) -> None:
            nonlocal sent
            if number:
                self._append(sent, block)
            else:
                self.put(block)
            sent += len(block)

        def finish() -> None:
            if sent > _BLOCK_BYTES and self.status().size != sent:
                raise PaparError(
                    f"{self}: a transfer that was tried again has spoilt it; run again"
                )

        return cast(BinaryIO, Upload(lambda _: _BLOCK_BYTES, send, finish))

    def remove(self, recursive: bool = False) -> None:
        self._call("DELETE", "DELETE", recursive=str(recursive).lower())

    def make_folder(self) -> None:
        """With any parents that it lacks."""
        self._call("PUT", "MKDIRS")

    def inherit(self, earlier: "HdfsFile") -> None:
        """Take another's mode, and its group if the user may."""
        entry = earlier._call("GET", "GETFILESTATUS")["FileStatus"]
        with suppress(InputError):
            self._call("PUT", "SETOWNER", group=entry["group"])
        self._call("PUT", "SETPERMISSION", permission=entry["permission"])

    def rename(self, name: str) -> None:
        if name != self.name:
            self.move_to(self.parent / name)

    def move_to(self, target: "HdfsFile") -> None:
        """In one step. Nothing may be there, but an empty folder for a folder."""
        try:
            self._call("PUT", "RENAME", destination=f"/{target.path}", renameoptions="OVERWRITE")
        except FileNotFoundError:
            if not target.kind():  # or else a request that seemed to fail has not
                raise

    def require_writable(self) -> None:
        if not self.path:
            raise ConfigError(f"{self}: the root cannot be replaced whole; name a folder inside it")

    def scratch(self, work_dir: str | None) -> list[Path]:
        return [work_folder(self, work_dir)]

    def begin(self, work_dir: str | None) -> "HdfsTransaction":
        return HdfsTransaction(self, work_dir)

    def _append(self, at: int, block: bytearray) -> None:
        attempts = count()

        def attempt() -> None:
            arrived = self.status().size - at if next(attempts) else 0
            try:
                with self._request("POST", "APPEND", body=block[arrived:] if arrived else block):
                    pass
            except FileExistsError:
                raise client.Interrupted("a transfer that broke still holds the file") from None

        client.retrying(self, attempt)

    def _call(self, method: str, operation: str, **parameters: Any) -> Any:
        def attempt() -> Any:
            with self._request(method, operation, **parameters) as response:
                return response.json() if response.content else None

        return client.retrying(self, attempt)

    def _request(self, method: str, operation: str, **more: Any) -> AbstractContextManager[Any]:
        whole = self.resolve()
        return webhdfs.request(self, whole.server, whole.path, method, operation, **more)


class HdfsTransaction(RemoteTransaction):
    """As on a local disk, a hidden folder beside the output has the draft, which is then renamed."""

    def __init__(self, output: HdfsFile, work_dir: str | None) -> None:
        self._output, self._hidden = output, output.parent / f".{output.name}.papar"
        super().__init__(output, self._hidden, work_dir)

    def new_draft(self) -> Location:
        self._tidy()
        (draft := self._hidden / f"draft-{os.urandom(4).hex()}").make_folder()
        with suppress(FileNotFoundError):
            draft.inherit(self._output)
        return draft

    def commit(self, draft: Location, replaces: bool, last: str) -> None:
        self._lease.require_held()
        if replaces:  # HDFS cannot exchange. If we die between the two, _tidy undoes the first.
            self._output.move_to(self._hidden / _SET_ASIDE)
        HdfsFile(str(draft)).move_to(self._output)

    def _tidy(self) -> None:
        for name in self._hidden.names():
            if name == _SET_ASIDE and not self._output.kind():
                (self._hidden / name).move_to(self._output)
            elif name == _SET_ASIDE or name.startswith("draft-"):
                (self._hidden / name).remove(recursive=True)

    def _release(self) -> None:
        super()._release()
        with suppress(PaparError):  # the next run is there already
            self._hidden.remove()
