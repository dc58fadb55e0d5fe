"""Whether an output is still what its manifest says."""

from collections.abc import Collection, Iterator

from papar_flows.base import host
from papar_flows.outputs import manifest
from papar_flows.outputs.manifest import FileEntry, Json, Manifest
from papar_flows.storage.location import Location


def problems(folder: Location) -> Iterator[str]:
    """Each way in which an output differs from its manifest."""
    file, content = manifest.read_file(folder)
    if not is_as_written(file.read_bytes(), content):
        yield f"{file}: its content does not match its checksum"
        return
    files = Manifest.parse(content, file).files()
    yield from damaged_files(folder, files.values()).values()
    yield from unlisted(folder, files)


def unlisted(folder: Location, files: Collection[str]) -> list[str]:
    """A problem for each file that looks like a partition's, and is not one of these."""
    names = folder.walk() if any("/" in name for name in files) else folder.names()
    strays = (n for n in names if n.rpartition("/")[2].startswith("part-") and n not in files)
    return [f"{folder / name}: the manifest does not list it" for name in strays]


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
        causes = pool.map(lambda file: problem(folder / file.name, file), files)
        return {file.name: cause for file, cause in zip(files, causes, strict=True) if cause}


def problem(location: Location, entry: FileEntry) -> str | None:
    """The same of one file."""
    try:
        size, checksum = manifest.size_and_checksum(location)
    except OSError as error:
        return f"{location}: {error.strerror}"
    cause = difference(entry, size, checksum)
    return f"{location}: {cause}" if cause else None


def difference(entry: FileEntry, size: int, checksum: str) -> str | None:
    """How a file of this size and checksum differs from its entry."""
    if size != entry.size:
        return f"it has {size:,} bytes, but should have {entry.size:,}"
    if checksum != entry.checksum:
        return "its content does not match its checksum"
    return None
