"""Whether an output is still what its manifest says."""

from collections.abc import Collection, Iterator

import xxhash

from papar_flows.base import host
from papar_flows.outputs import manifest
from papar_flows.outputs.manifest import MANIFEST, FileEntry, Json, Manifest
from papar_flows.storage.location import Location


def problems(folder: Location) -> Iterator[str]:
    """Each way in which an output differs from its manifest."""
    content = manifest.read_json(folder)
    if not is_as_written((folder / MANIFEST).read_bytes(), content):
        yield f"{folder / MANIFEST}: its content does not match its checksum"
        return
    files = Manifest.parse(content, folder / MANIFEST).files()
    yield from damaged_files(folder, files.values()).values()
    for name in folder.names():
        if name.startswith("part-") and name not in files:
            yield f"{folder / name}: the manifest does not list it"


def is_as_written(text: bytes, content: Json) -> bool:
    """Whether a manifest's file, which parses as ``content``, is whole."""
    is_sealed = content.get("checksum") == manifest.manifest_checksum(content)
    return is_sealed and text == manifest.manifest_text(content)


def damaged_files(folder: Location, files: Collection[FileEntry]) -> dict[str, str]:
    """Read the files; say what is wrong with each that differs from its entry, by name."""
    if not files:
        return {}
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(host.cores()) as pool:
        causes = pool.map(lambda file: _problem(folder / file.name, file), files)
        return {file.name: cause for file, cause in zip(files, causes, strict=True) if cause}


def _problem(location: Location, entry: FileEntry) -> str | None:
    digest = xxhash.xxh3_64()
    try:
        with location.open() as file:
            while block := file.read(1 << 20):
                digest.update(block)
            size = file.tell()
    except OSError as error:
        return f"{location}: {error.strerror}"
    if size != entry.size:
        return f"{location}: it has {size:,} bytes, but should have {entry.size:,}"
    if f"xxh3:{digest.hexdigest()}" != entry.checksum:
        return f"{location}: its content does not match its checksum"
    return None
