"""The files that a mirror has unpacked, and from which archives. It removes or replaces no others."""

import json
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from papar_blast.mirroring.listing import Archive
from papar_flows.api import ConfigError, InputError
from papar_flows.api.internal import replace_file, writing

INVENTORY = ".inventory.json"


class Inventory:
    """A file is entered before it is put in place and struck out after it has gone.

    So wherever a run is killed, no file of ours is left that the next would take for a stranger's.
    Several archives may have one file, as all of NCBI's have the taxonomy; the last by name supplies it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / INVENTORY
        self._lock = threading.Lock()
        self._archives: dict[str, dict[str, Any]] = {}
        self._files: dict[str, dict[str, Any]] = {}
        try:
            saved = json.loads(self._path.read_bytes())
            for name, entry in saved["archives"].items():
                self._archives[name] = {key: entry[key] for key in ("md5", "stamp", "files")}
            for name, entry in saved["files"].items():
                self._files[os.path.basename(name)] = {k: entry[k] for k in ("archive", "stamp")}
        except FileNotFoundError:
            pass
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f"{self._path}: this is damaged; remove {folder}, and it is mirrored anew"
            ) from None
        self._saved = self._text()

    @property
    def names(self) -> list[str]:
        """Those of the files."""
        return sorted(self._files)

    def known_md5(self, archive: Archive) -> str | None:
        """That of a local archive which has not been touched since it was read."""
        entry = self._archives.get(archive.name)
        return entry["md5"] if entry and tuple(entry["stamp"]) == archive.stamp else None

    def keep_only(self, md5s: Mapping[Archive, str]) -> None:
        """Remove what came from other archives than these, or has been altered since."""
        wanted = {archive.name: (md5, archive.stamp) for archive, md5 in md5s.items()}
        altered = {
            entry["archive"]
            for name, entry in self._files.items()
            if _stamp(self._folder / name) != entry["stamp"]
        }
        self._archives = {
            name: {**entry, "stamp": wanted[name][1]}
            for name, entry in self._archives.items()
            if name in wanted and wanted[name][0] == entry["md5"] and name not in altered
        }
        for name in [n for n, e in self._files.items() if e["archive"] not in self._archives]:
            with writing(self._folder / name):
                (self._folder / name).unlink(missing_ok=True)
            del self._files[name]
        self._save()

    def has(self, archive: Archive) -> bool:
        """Whether it has been unpacked."""
        return archive.name in self._archives

    def lacks_files_of(self, archive: Archive) -> bool:
        """Whether a file that it shared has gone with the archive that supplied it."""
        return not self._files.keys() >= set(self._archives[archive.name]["files"])

    def wants(self, archive: Archive, name: str) -> bool:
        """Whether this archive's copy of a file is the one to have."""
        return name not in self._files or self._files[name]["archive"] < archive.name

    def add(
        self,
        archive: Archive,
        md5: str,
        names: Sequence[str],
        unpacked: Path,
        check: Callable[[], None],
    ) -> None:
        """Move an archive's files in from the folder ``unpacked``, unless ``check`` raises."""
        with self._lock:
            check()
            moving = [name for name in names if self.wants(archive, name)]
            for name in moving:
                if name not in self._files and os.path.lexists(self._folder / name):
                    raise ConfigError(
                        f"{self._folder / name}: the mirror did not write this; move it first"
                    )
            for name in moving:
                self._files[name] = {"archive": archive.name, "stamp": _stamp(unpacked / name)}
            self._archives[archive.name] = {"md5": md5, "stamp": archive.stamp, "files": names}
            self._save()
            with writing(self._folder):
                for name in moving:
                    (unpacked / name).replace(self._folder / name)

    def _text(self) -> bytes:
        return json.dumps({"archives": self._archives, "files": self._files}).encode()

    def _save(self) -> None:
        if (text := self._text()) != self._saved:
            with writing(self._path):
                replace_file(self._path, text)
            self._saved = text


def _stamp(path: Path) -> list[int]:
    """Without the inode and ctime: a mirror that was moved, or linked to, is not fetched again."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return []
    return [status.st_size, status.st_mtime_ns]
