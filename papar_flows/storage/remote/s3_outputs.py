"""Outputs on S3, where nothing can be renamed.

Each file is a multipart upload to its final key, which no reader sees until it is completed. The
draft has only a note for each. To commit is to complete them all, the manifest last; what they
replace is first copied aside, and a journal says how to put it back.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from papar_flows.base.errors import ConfigError, InputError
from papar_flows.base.frozen import frozen
from papar_flows.storage.location import Location, in_parallel
from papar_flows.storage.remote.files import Upload
from papar_flows.storage.remote.s3 import S3Object
from papar_flows.storage.remote.transaction import RemoteTransaction, work_folder

_HIDDEN = ".papar"
"""Within the output, so that a run needs no rights outside it."""
_JOURNAL, _PREVIOUS, _COPIED = "journal", "previous", "copied"
_NOTE = re.compile(rf"(.*)/{re.escape(_HIDDEN)}/draft-[0-9a-f]+/(.+)", re.DOTALL)
# An upload has at most 10,000 parts, so they grow: that makes room for 800 GB.
_PART_BYTES, _PARTS_OF_ONE_SIZE = 8 << 20, 500
_CONNECTIONS = 3


@frozen
class S3File(S3Object):
    """An object or a folder that may be part of an output."""

    def names(self) -> list[str]:
        names = super().names()
        return (
            sorted({path.partition("/")[0] for path in self.walk()}) if _HIDDEN in names else names
        )

    def walk(self) -> list[str]:
        paths = super().walk()
        journal = _Journal.read(self) if f"{_HIDDEN}/{_JOURNAL}" in paths else None
        hidden = set(journal.leftovers(self) if journal else ())
        return [p for p in paths if p not in hidden and not p.startswith(f"{_HIDDEN}/")]

    def is_half_replaced(self) -> bool:
        with suppress(InputError):  # one who may not list is refused what is not there
            if journal := _Journal.read(self):
                # A listing that begins in a folder within the output would not hide what is dropped.
                return not journal.stands(self) or any("/" in name for name in journal.dropped)
        return False

    def create(self) -> BinaryIO:
        target, parts = _target(self), list[dict[str, Any]]()
        self.put(b"{}")  # first, so that no upload is ever unknown
        upload = target.call("create_multipart_upload")["UploadId"]

        def send(number: int, block: bytearray) -> None:
            sent = target.send("upload_part", block, UploadId=upload, PartNumber=number + 1)
            parts.append({"PartNumber": number + 1, "ETag": sent["ETag"]})

        def finish() -> None:
            parts.sort(key=lambda part: part["PartNumber"])
            self.put(
                json.dumps({"key": _within_draft(self), "upload": upload, "parts": parts}).encode()
            )

        return cast(BinaryIO, Upload(_part_bytes, send, finish, _CONNECTIONS))

    def rename(self, name: str) -> None:
        if name != self.name:
            (self.parent / name).put(self.read_bytes())
            self.remove()

    def require_writable(self) -> None:
        if not self.path:
            raise ConfigError(f"{self}: a bucket cannot be replaced whole; name a folder inside it")
        if {"", ".", ".."}.intersection(self.path.split("/")):
            raise ConfigError(f"{self}: an output's key can have no doubled slash, . or ..")

    def scratch(self, work_dir: str | None) -> list[Path]:
        return [work_folder(self, work_dir)]

    def begin(self, work_dir: str | None) -> "S3Transaction":
        return S3Transaction(self, work_dir)


@frozen
class _Journal:
    """Of a commit that has begun."""

    last: str
    stamp: str | None
    """That of the earlier file of this name. Once it has another, the commit stands."""
    added: list[str]
    replaced: list[str]
    dropped: list[str]

    @classmethod
    def read(cls, output: S3File) -> "_Journal | None":
        with suppress(FileNotFoundError):
            return cls(**json.loads((output / _HIDDEN / _JOURNAL).read_bytes()))
        return None

    def stands(self, output: S3File) -> bool:
        return _stamp(output / self.last) != self.stamp

    def leftovers(self, output: S3File) -> list[str]:
        return self.dropped if self.stands(output) else self.added


class S3Transaction(RemoteTransaction):
    """See the module."""

    def __init__(self, output: S3File, work_dir: str | None) -> None:
        self._output, self._hidden = output, output / _HIDDEN
        super().__init__(output, self._hidden, work_dir)

    def new_draft(self) -> Location:
        self._discard_drafts()
        return self._hidden / f"draft-{os.urandom(4).hex()}"

    def commit(self, draft: Location, replaces: bool, last: str) -> None:
        output, names = self._output, draft.walk()
        read = in_parallel(lambda note: json.loads(note.read_bytes()), [draft / n for n in names])
        notes, earlier = dict(zip(names, read, strict=True)), set(_paths(output))
        written = {*names, *(note["key"] for note in read)}
        replaced, dropped = sorted(earlier & written - {last}), sorted(earlier - {*names})
        renamed = {name for name, note in notes.items() if note["key"] != name}
        # A large copy is a multipart upload too.
        copies = [*renamed, *replaced, *(f"{_HIDDEN}/{_PREVIOUS}/{name}" for name in replaced)]
        (self._hidden / _COPIED).put(json.dumps(copies).encode())
        in_parallel(
            lambda file: file.copy_to(self._hidden / _PREVIOUS / _within(output, file)),
            [output / name for name in replaced],
        )
        journal = _Journal(last, _stamp(output / last), [*written - earlier], replaced, dropped)
        self._lease.require_held()
        (self._hidden / _JOURNAL).put(json.dumps(vars(journal)).encode())
        for name in renamed:  # one by one, as two may have had the same name
            _complete(first := output / notes[name]["key"], notes[name])
            first.copy_to(output / name)
            first.remove()
        plain = [output / name for name in names if name not in (last, *renamed)]
        in_parallel(lambda file: _complete(file, notes[_within(output, file)]), plain)
        _complete(output / last, notes[last])

    def _tidy(self) -> None:
        output, previous = self._output, self._hidden / _PREVIOUS
        # First, so that a request which is still under way can complete nothing any more.
        self._discard_drafts()
        if journal := _Journal.read(output):
            if not journal.stands(output):
                saved = [previous / name for name in journal.replaced]
                in_parallel(lambda file: file.copy_to(output / _within(previous, file)), saved)
            in_parallel(S3File.remove, [output / name for name in journal.leftovers(output)])
            (self._hidden / _JOURNAL).remove()
        with suppress(FileNotFoundError):
            copies = json.loads((self._hidden / _COPIED).read_bytes())
            in_parallel(_abort_uploads, [output / name for name in copies])
            in_parallel(S3File.remove, [previous / name for name in _paths(previous)])
            (self._hidden / _COPIED).remove()

    def _discard_drafts(self) -> None:
        notes = (path for path in _paths(self._hidden) if path.startswith("draft-"))
        in_parallel(_discard, [self._hidden / path for path in notes])


def _part_bytes(number: int) -> int:
    return _PART_BYTES * (1 + number // _PARTS_OF_ONE_SIZE)


def _target(note: S3File, name: str | None = None) -> S3File:
    return S3File(_note_parts(note)[1]) / (name or _within_draft(note))


def _within_draft(note: S3File) -> str:
    return _note_parts(note)[2]


def _note_parts(note: S3File) -> re.Match[str]:
    match = _NOTE.fullmatch(note.text)
    assert match, "on S3, only a draft's files are created"
    return match


def _within(folder: S3File, file: S3File) -> str:
    return file.text.removeprefix(f"{folder}/")


def _complete(file: S3File, note: dict[str, Any]) -> None:
    parts = {"Parts": note["parts"]}
    try:
        file.call("complete_multipart_upload", UploadId=note["upload"], MultipartUpload=parts)
    except FileNotFoundError:
        # Either a request that seemed to fail has not, or someone has aborted the upload.
        if not (_stamp(file) or "").endswith(_tag_of(note["parts"])):
            raise


def _tag_of(parts: list[dict[str, Any]]) -> str:
    """The ETag that S3 gives an object of these parts."""
    from hashlib import md5

    tags = b"".join(bytes.fromhex(part["ETag"].strip('"')) for part in parts)
    return f'"{md5(tags, usedforsecurity=False).hexdigest()}-{len(parts)}"'


def _discard(note: S3File) -> None:
    with suppress(FileNotFoundError):
        _abort_uploads(_target(note, json.loads(note.read_bytes()).get("key")))
    note.remove()


def _abort_uploads(file: S3File) -> None:
    # By the whole key, which is the only prefix that MinIO takes.
    for upload in file.call_bucket("list_multipart_uploads", Prefix=file.path).get("Uploads", ()):
        if upload["Key"] == file.path:
            with suppress(FileNotFoundError):
                file.call("abort_multipart_upload", UploadId=upload["UploadId"])


def _paths(folder: S3File) -> list[str]:
    with suppress(FileNotFoundError):
        return folder.walk()
    return []


def _stamp(file: S3File) -> str | None:
    with suppress(FileNotFoundError):
        return file.status().stamp
    return None
