"""Output files: blocks that are reserved ahead, and compression on threads."""

import gzip
import os
import random
from itertools import pairwise

import pytest
import xxhash

from papar_flows.engine.io.outputfile import ChecksummedFile
from papar_flows.storage import preallocation
from papar_flows.storage.schemes import locate


def pieces(seed, size=22 << 20):
    draw = random.Random(seed)
    content = draw.randbytes(1000) * (size // 1000)
    cuts = [0, *sorted(draw.sample(range(len(content)), 40)), len(content)]
    return [content[start:stop] for start, stop in pairwise(cuts)]


@pytest.mark.parametrize("is_roomy", [True, False])
def test_a_file_ends_with_its_content_and_keeps_no_reserved_blocks(is_roomy, tmp_path, monkeypatch):
    monkeypatch.setattr(preallocation, "_LEFT_FREE", 0 if is_roomy else 1 << 70)
    monkeypatch.setattr(preallocation, "file_system", lambda _: "ext4")
    path, spare = tmp_path / "file", 0
    with preallocation.create(path) as file:
        for piece in pieces(0):
            file.write(piece)
            spare = max(spare, path.stat().st_size / file.tell() - 1)
    assert spare <= 1 / 8 and (spare > 0) == is_roomy
    assert path.read_bytes() == b"".join(pieces(0))
    assert path.stat().st_blocks * 512 < path.stat().st_size + (1 << 18)


@pytest.mark.parametrize("kind", ["gzip", "zstd"])
@pytest.mark.parametrize("size", [1000, 22 << 20])
def test_threads_and_the_sizes_of_writes_change_no_byte(kind, size, tmp_path):
    stored = []
    for threads, written in ((0, [b"".join(pieces(1, size))]), (3, pieces(1, size))):
        file = ChecksummedFile(locate(tmp_path), str(threads), "data", kind, "out", threads)
        for piece in written:
            file.write(piece)
        entry = file.close()
        stored.append((tmp_path / entry["name"]).read_bytes())
        assert entry["checksum"].endswith(xxhash.xxh3_64_hexdigest(stored[-1]))
        assert entry["bytes"] == os.path.getsize(tmp_path / entry["name"])
    assert stored[0] == stored[1]
    assert kind != "gzip" or gzip.decompress(stored[1]) == b"".join(pieces(1, size))
