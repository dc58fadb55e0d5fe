"""Gets the Python environment, and the plugins that are not installed, to the nodes."""

import io
import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from papar_flows.api import ConfigError
from papar_flows.api.internal import frozen, locate, without_secrets
from papar_hadoop.bridge import BLOCK_BYTES, Bridge, put

PLUGINS = "plugins"
"""In a task's folder. It has a numbered folder for each of the plan's ``import_paths``."""

_ENVIRONMENT = "environment"
_SUFFIXES = (".tar.gz", ".tgz", ".tar", ".zip")


@frozen
class Shipment:
    """YARN unpacks each archive once on a node, and shows it to tasks by the name after its ``#``."""

    python: str
    archives: tuple[str, ...]


def require_archive(archive: str) -> None:
    """Raise if ``hadoop:archive`` names nothing that YARN could unpack."""
    shown = without_secrets(archive)
    if archive and not shown.endswith(_SUFFIXES):
        raise ConfigError(f"hadoop:archive={shown}: its name must end in {', '.join(_SUFFIXES)}")
    if archive and locate(archive).kind() != "file":
        raise ConfigError(f"hadoop:archive={shown}: there is no such file")


def ship(
    bridge: Bridge, folder: str, archive: str, python: str, import_paths: Sequence[str]
) -> Shipment:
    """Put what must be sent into a folder on HDFS."""
    archives = []
    if archive.startswith("hdfs://"):
        archives.append(f"{locate(archive).resolve()}#{_ENVIRONMENT}")
    elif archive:
        path = (
            f"{folder}/{_ENVIRONMENT}{next(filter(without_secrets(archive).endswith, _SUFFIXES))}"
        )
        with locate(archive).open() as file:
            put(bridge, path, iter(partial(file.read, BLOCK_BYTES), b""))
        archives.append(f"{path}#{_ENVIRONMENT}")
    if import_paths:
        put(bridge, f"{folder}/{PLUGINS}.zip", [_zipped(import_paths)])
        archives.append(f"{folder}/{PLUGINS}.zip#{PLUGINS}")
    if archive:
        python = os.path.join(".", _ENVIRONMENT, python or "bin/python")
    return Shipment(python or sys.executable, tuple(archives))


def _zipped(folders: Sequence[str]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", strict_timestamps=False) as archive:
        for number, folder in enumerate(map(Path, folders)):
            for file in _code_in(folder):
                archive.write(file, Path(str(number), file.relative_to(folder)))
    return content.getvalue()


def _code_in(folder: Path) -> Iterator[Path]:
    """Its modules, and all of each package that is in use. It may also hold the user's data."""
    yield from folder.glob("*.py")
    for package in (entry for entry in folder.iterdir() if entry.name in sys.modules):
        files = package.rglob("*") if (package / "__init__.py").exists() else package.rglob("*.py")
        yield from (file for file in files if file.is_file() and file.suffix != ".pyc")
