"""Makes a plain copy of an input file that is compressed, must be recoded, or cannot be mapped."""

import os
import shutil
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from papar_flows.api import PaparError
from papar_flows.api.plan import SourceFile
from papar_flows.base import host
from papar_flows.base.threaded import Pipeline
from papar_flows.engine.worker import Worker
from papar_flows.storage import compression, decoding, disk, preallocation
from papar_flows.storage.frames import THREAD_BYTES
from papar_flows.storage.schemes import locate

# After this much the whole size is foreseen. It may be a half off before the run is refused.
_ENOUGH_TO_TELL = 64 << 20


def unpack(file: SourceFile, path: Path, worker: Worker, at_once: int) -> None:
    """Write the copy to ``path``, as one of ``at_once`` on this host; stop early if it cannot fit."""
    threads = min(host.cores(), worker.host_memory // THREAD_BYTES) // at_once
    draft = path.with_suffix(f".{os.urandom(4).hex()}")
    with (
        disk.writing(f"{path.parent} (unpacking {file.name})"),
        locate(file.path).open() as source,
        preallocation.create(draft) as target,
        closing(Pipeline(target.write, int(threads > 1))) as writer,
    ):
        free, done = shutil.disk_usage(path.parent).free, 0
        for piece in plain_pieces(file, source, threads):
            writer.feed(piece)
            done += len(piece)
            worker.advance("unpacking", read := max(source.tell(), 1), file.size)
            foreseen = done * file.size // read
            if done > _ENOUGH_TO_TELL and foreseen > 2 * free:
                raise PaparError(
                    f"{file.name}: unpacked it has about {foreseen / 1e6:,.0f} MB, but {path.parent} "
                    f"has {free / 1e6:,.0f} MB free; give a --work-dir with room"
                )
        list(writer.drain())
    draft.rename(path)


def plain_pieces(file: SourceFile, stored: BinaryIO, threads: int) -> Iterable[bytes]:
    """What the copy of an open file holds."""
    pieces = compression.decompressed(stored, file.compression, file.name, threads=threads)
    return decoding.recoded(pieces, file.encoding, file.name)
