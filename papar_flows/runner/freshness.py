"""Whether an output is what a plan would write again."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from papar_flows.api import PaparError
from papar_flows.api.plan import Plan
from papar_flows.outputs import manifest, verifying
from papar_flows.outputs.manifest import FileEntry, Manifest
from papar_flows.storage import addresses
from papar_flows.storage.location import Location, in_parallel
from papar_flows.version import __version__

KEY = "fingerprint"


def fingerprint(plan: Plan, marks: Mapping[str, Sequence[int]], compress: str | None) -> str:
    """A digest of the workflow, the arguments, the plugins' versions and the inputs' stamps.

    ``marks`` have the inputs' ctimes, which move even if a writer puts the mtime back.
    """
    text = addresses.unnumbered(plan.to_json())
    return manifest.checksum(json.dumps([text, marks, compress, __version__]).encode())


def unchanged(output: Location, expected: str) -> Manifest | None:
    """The output's manifest, if it has this fingerprint and the output is whole.

    A file is read only if it has been touched since the manifest was written.
    """
    with suppress(OSError, PaparError):
        file, content = manifest.read_file(output)
        if content.get(KEY) == expected:
            if not verifying.is_as_written(file.read_bytes(), content):
                return None
            earlier = Manifest.parse(content)
            touched = _touched(file, list(earlier.files().values()))
            return None if verifying.damaged_files(output, touched) else earlier
    return None


def _touched(listing: Location, files: list[FileEntry]) -> list[FileEntry]:
    output = listing.parent
    if folder := output.local_path:
        written = (folder / listing.name).stat().st_mtime_ns
        return [file for file in files if os.stat(folder / file.name).st_ctime_ns >= written]
    since = listing.status().modified
    states = zip(
        files, in_parallel(lambda f: f.status(), [output / f.name for f in files]), strict=True
    )
    return [file for file, status in states if status.modified > since or status.size != file.size]
