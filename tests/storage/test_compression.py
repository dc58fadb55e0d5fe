import bz2
import gzip
import io
import lzma
import random
import re
import subprocess

import pyarrow as pa
import pytest

import samples
from papar_flows import InputError
from papar_flows.storage import compression
from papar_flows.storage.frames import unpack_leading
from support import parts, run_here, write

PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
}
ONE, TWO = samples.fasta(1, 4), samples.fasta(2, 4)
each_kind = pytest.mark.parametrize("kind", PACKERS)


def unpacked(packed, step=1 << 20):
    kind = compression.detect_compression(packed[:16])
    return b"".join(compression.decompressed(io.BytesIO(packed), kind, "in", step))


@each_kind
@pytest.mark.parametrize("zeros", [0, 4, 7, 600_000])
def test_every_stream_is_read_across_padding(kind, zeros):
    streams = [PACKERS[kind](content) + bytes(zeros) for content in (ONE, b"", TWO)]
    assert unpacked(b"".join(streams)) == unpacked(b"".join(streams), step=7) == ONE + TWO


@each_kind
def test_damage_at_the_start_of_a_later_stream_publishes_nothing(kind):
    first, second = map(PACKERS[kind], (ONE, TWO))
    for at in range(3):
        for byte in (b"\0", b"?"):
            write("in", first + second[:at] + byte + second[at + 1 :])
            with pytest.raises(InputError, match=f"^in: after .* the {kind} data is damaged"):
                run_here("blast_block", "in", num_partitions=1)
    assert parts() == []


@each_kind
@pytest.mark.parametrize("garbage", [b"\n", b"ab", b"\0\0\0\0x", b"<html>not found</html>" * 9])
def test_garbage_after_the_last_stream_is_an_error(kind, garbage):
    with pytest.raises(InputError, match=f"the {kind} data is (damaged|truncated)"):
        unpacked(PACKERS[kind](ONE) + garbage)


@each_kind
def test_a_cut_anywhere_in_a_later_stream_is_an_error(kind):
    first, second = map(PACKERS[kind], (ONE, b">b\nMKV\n"))
    for size in range(1, len(second)):
        with pytest.raises(InputError, match=f"the {kind} data is"):
            unpacked(first + second[:size])


@each_kind
def test_the_encoding_is_seen_through_a_tiny_first_stream(kind):
    wide = ONE.decode().encode("utf-16")
    write("in", PACKERS[kind](wide[:1]) + PACKERS[kind](wide[1:]))
    run_here("blast_block", "in", num_partitions=1)
    assert parts() == [ONE]


def test_zstd_with_the_longest_window_and_a_skippable_frame(need):
    content = random.Random(0).randbytes(700_000) * 2
    packed = subprocess.check_output([need("zstd"), "-1", "--long=31"], input=content)
    skippable = bytes.fromhex("502a4d18 03000000 000102")
    assert unpacked(skippable + packed + skippable) == content


@pytest.mark.parametrize("zeros", [512, 200_000])
def test_bgzip_that_is_cut_between_blocks_and_filled_up_with_zeros_is_truncated(need, zeros):
    content = samples.fasta(6, 1000)
    packed = subprocess.check_output([need("bgzip")], input=content)
    assert unpacked(packed + bytes(zeros)) == content
    with pytest.raises(InputError, match="truncated"):
        unpacked(packed[: int.from_bytes(packed[16:18], "little") + 1] + bytes(zeros))


def frames(kind, content, need):
    """Those that bgzip or pzstd make."""
    words = ["bgzip"] if kind == "gzip" else ["pzstd", "-1", "--quiet", "--stdout"]
    return subprocess.check_output([need(words[0]), *words[1:]], input=content)


def outcome(packed, threads):
    """The content, or the cause of the error."""
    file, kind = io.BytesIO(packed), compression.detect_compression(packed[:16])
    try:
        return b"".join(compression.decompressed(file, kind, "in", threads=threads))
    except InputError as error:
        return re.search("truncated|damaged", str(error))[0]


@pytest.mark.parametrize("kind", ["gzip", "zstd"])
def test_threads_give_what_one_reader_does_also_of_a_damaged_file(kind, need):
    draw = random.Random(0)
    content = draw.randbytes(6_000_000).hex().encode()
    packed = frames(kind, content, need)
    assert outcome(packed, 3) == content
    odd = PACKERS[kind](bytes(40 << 20))
    assert outcome(packed + bytes(9) + packed, 3) == content * 2
    assert outcome(packed + odd + packed, 3) == content + bytes(40 << 20) + content
    for _ in range(6):
        at = draw.randrange(20, len(packed))
        for spoiled in (packed[:at], packed[:at] + b"?" + packed[at:], packed + b"?"):
            assert outcome(spoiled, 3) == outcome(spoiled, 1) in ("truncated", "damaged")


@pytest.mark.parametrize("kind", ["gzip", "zstd"])
def test_threads_leave_only_the_end_to_the_plain_reader(kind, need):
    content = random.Random(0).randbytes(8_000_000).hex().encode()
    file = io.BytesIO(frames(kind, content, need))
    leading = b"".join(unpack_leading(file, kind, 2, lambda group: compression._open(group, kind)))
    assert len(leading) > 0.7 * len(content)
    assert leading + unpacked(file.read()) == content


def test_pzstd_that_is_cut_behind_the_announcement_of_a_frame_is_truncated(need):
    packed = frames("zstd", ONE, need)
    assert unpacked(packed * 2) == ONE * 2
    with pytest.raises(InputError, match="truncated"):
        unpacked(packed + packed[:12])
