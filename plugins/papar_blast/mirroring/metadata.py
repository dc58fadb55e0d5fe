"""The JSON file that describes a release: ``NAME-prot-metadata.json``, or ``NAME.pjs``."""

import json
from contextlib import suppress
from datetime import datetime
from typing import Any, Self

from papar_flows.api import InputError
from papar_flows.api.internal import frozen

SUFFIX = "-metadata.json"


@frozen
class Metadata:
    """What it says. Any of it may be absent."""

    place: str
    files: tuple[str, ...]
    """Names alone, sorted: a mirror's copy of the file still has NCBI's addresses."""
    sequences: int | None
    letters: int | None
    updated: str | None
    """In ISO 8601."""
    unpacked_bytes: int | None
    packed_bytes: int | None

    @classmethod
    def parse(cls, place: str, text: bytes) -> Self:
        """From the bytes of the file ``place``."""
        try:
            content = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{place}: this is not a database's metadata: {error}") from None
        files = content.get("files", []) if isinstance(content, dict) else None
        if not isinstance(files, list) or not all(isinstance(file, str) for file in files):
            raise InputError(f'{place}: this is not a database\'s metadata, with a list of "files"')
        return cls(
            place,
            tuple(sorted({file.rpartition("/")[2] for file in files})),
            _count(content.get("number-of-sequences")),
            _count(content.get("number-of-letters")),
            _date(content.get("last-updated")),
            _count(content.get("bytes-total")),
            _count(content.get("bytes-total-compressed")),
        )


def _count(value: Any) -> int | None:
    return int(value) if str(value).isdecimal() else None


def _date(value: Any) -> str | None:
    with suppress(TypeError, ValueError):
        return datetime.fromisoformat(value).isoformat()
    return None
