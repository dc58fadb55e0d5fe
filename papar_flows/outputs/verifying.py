"""Whether an output is still what its manifest says."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import xxhash

from papar_flows.base import host
from papar_flows.outputs import manifest
from papar_flows.outputs.manifest import MANIFEST, FileEntry, Manifest
from papar_flows.storage.location import Location


def problems(folder: Location) -> Iterator[str]:
    """Each way in which an output differs from its manifest."""
    content = manifest.read_json(folder)
    as_written = (folder / MANIFEST).read_bytes() == manifest.manifest_text(content)
    if not as_written or content.get("checksum") != manifest.manifest_checksum(content):
        yield f"{folder / MANIFEST}: its content does not match its checksum"
        return
    files = Manifest.parse(content, folder / MANIFEST).files()
    with ThreadPoolExecutor(host.cores()) as pool:
        yield from filter(None, pool.map(lambda name: _problem(folder / name, files[name]), files))
    for name in folder.names():
        if name.startswith("part-") and name not in files:
            yield f"{folder / name}: the manifest does not list it"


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
