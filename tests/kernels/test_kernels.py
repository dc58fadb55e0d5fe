import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import papar_flows.api
import reference
import samples
from papar_flows import testing
from papar_flows.api import ConfigError, PaparError, Payload, kernel, simd, text
from support import ROOT, manifest, papar, parts, write


def operations(data, at, results):
    mask = simd.mask_between(data, at, 100, 200)
    results[0], results[1] = mask, simd.mask_equal(data, at, 7)
    results[2], results[3] = simd.lowest_bit(mask), simd.count_bits(mask)
    results[4] = simd.lowest_bit(0)
    simd.store_word(data, 0, simd.load_word(data, at))
    simd.copy_bytes(data, 10, data, 200, 33)


def test_compiled_operations_equal_their_python_definitions():
    compiled = kernel(operations)
    for seed in range(20):
        plain = np.random.default_rng(seed).integers(0, 256, 300, np.uint8)
        fast, expected, actual = plain.copy(), np.zeros(5, np.int64), np.zeros(5, np.int64)
        operations(plain, seed, expected)
        compiled(fast, seed, actual)
        assert (actual.tolist(), fast.tolist()) == (expected.tolist(), plain.tolist())


def test_the_cache_follows_the_source_and_survives_damage():
    def result(step):
        source = "import sys\nfrom papar_flows.api import kernel\n"
        source += f"@kernel\ndef f(x): return x + {step}\nprint(f(1), 'numba' in sys.modules)"
        environment = {**os.environ, "PAPAR_CACHE_DIR": "cache"}
        return subprocess.check_output(
            [sys.executable, write("k.py", source)], env=environment, text=True
        ).split()

    assert [result(1), result(1), result(2)] == [["2", "True"], ["2", "False"], ["3", "True"]]
    for path in Path("cache/kernels").iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert result(2) == ["3", "True"]


SCATTERED = """
import ctypes, math, mmap
import numpy as np
from papar_flows.api import kernel

TABLE = np.arange(100)

@kernel
def look_up(i):
    return round(math.log2(TABLE[i]))

libc, long = ctypes.CDLL(None), ctypes.c_long
libc.mmap.restype = long

def reserve(size):
    return libc.mmap(None, long(size), 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, long(0))

first, other = look_up(8), look_up.bind(TABLE=TABLE * 4)
region = reserve(64 << 30)
assert region > 0
while reserve(mmap.PAGESIZE) > region:
    pass
for at in range(region, region + (64 << 30), 4 << 30):
    libc.munmap(long(at), long(mmap.PAGESIZE))
print(first, other(8))
"""


def test_a_kernel_is_linked_when_the_free_pages_lie_gigabytes_apart():
    command = [sys.executable, write("program.py", SCATTERED)]
    assert [subprocess.check_output(command) for _ in ("compiled", "cached")] == [b"3 5\n"] * 2


@pytest.mark.slow
def test_the_cache_follows_every_kind_of_constant():
    program = """
import enum, sys, numpy as np
import settings
from papar_flows.api import kernel
N = settings.N
class Level(enum.IntEnum): HIGH = N
class Colour(enum.Enum): RED, BLUE = N, 9
MEMBER, TYPE = Colour.RED, np.dtype(f"i{N}")
def enclosing(step):
    return kernel(lambda: step)
kernels = [
    lambda: Level.HIGH + 0, lambda: Colour.RED.value, lambda: MEMBER.value,
    lambda: np.iinfo(TYPE).bits // 8, lambda: settings.inner.N, lambda: settings.helper(),
]
print(*(each() for each in (*map(kernel, kernels), enclosing(N))))
"""
    for value in (1, 2):
        write("inner.py", f"N = {value}")
        write("settings.py", f"import inner\nN = {value}\ndef helper(): return {value}")
        command = [sys.executable, "-B", write("k.py", program)]
        printed = subprocess.check_output(command, env={**os.environ, "PAPAR_CACHE_DIR": "cache"})
        assert printed.split() == [b"%d" % value] * 7


@kernel
def same(value):
    return value


@pytest.mark.parametrize(
    "value", [np.float32(0.5), np.float16(-2.5), 1.5, np.int8(-3), np.True_, 2**63 - 1, -(2**63)]
)
def test_a_number_goes_in_and_comes_out_unchanged(value):
    assert testing.check_kernel(same, value) == value


def test_an_integer_of_64_bits_arrives_signed_and_can_be_made_unsigned():
    assert kernel(lambda seed: (seed + 1) >> 1)(2**64 - 5) == -2
    assert kernel(lambda seed: np.uint64(seed))(2**64 - 5) == 2**64 - 5


def test_a_whole_result_is_an_int_unless_it_is_annotated():
    def half(value) -> float:
        return value / 2

    assert [repr(kernel(half)(4)), repr(kernel(lambda value: value / 2)(4))] == ["2.0", "2"]


@pytest.mark.parametrize(
    "value", [2**64, Fraction(1, 2), 1j, "7", None, (1, 2), np.zeros(1, "i4,f4")], ids=repr
)
def test_what_a_kernel_cannot_take_is_refused(value):
    with pytest.raises((TypeError, OverflowError), match="a kernel"):
        same(value)


def test_what_a_kernel_cannot_return_or_compile_is_refused_with_its_line():
    with pytest.raises(ConfigError, match=r"test_kernels.py:\d+: this returns UniTuple"):
        kernel(lambda value: (value, value))(1)
    with pytest.raises(
        ConfigError, match=r"test_kernels.py:\d+: numba cannot compile this: .*wide"
    ):
        kernel(lambda value: value.wide)(1)
    with pytest.raises(ConfigError, match=r"test_kernels.py:\d+: .* it allocates an array"):
        kernel(lambda value: len(np.zeros(value)))(1)


def test_a_kernel_calls_others_through_their_module_or_a_closure():
    count = text.count_byte

    @kernel
    def locate(data):
        first = text.find_byte(data, 0, 5, text.NEWLINE)
        last = papar_flows.api.text.find_byte(data, first + 1, 5, text.NEWLINE)
        return 100 * first + 10 * last + count(data, 0, 5, text.NEWLINE)

    assert testing.check_kernel(locate, np.frombuffer(b"ab\nc\n" + bytes(64), np.uint8)) == 242


def test_the_check_notices_a_kernel_that_differs_from_python():
    with pytest.raises(AssertionError, match=f"it returned 0, but Python {2**64}"):
        testing.check_kernel(kernel(lambda value: value * value), 2**32)


@pytest.mark.slow
def test_without_object_code_kernels_run_under_njit_with_one_warning():
    # As a numba would be whose internals have changed.
    write(
        "site/sitecustomize.py", "import sys\nsys.modules['papar_flows.kernels.objectcode'] = None"
    )
    content = write("in.fa", samples.fasta(1, 50)).read_bytes()
    words = ["in.fa", "out", "--num-partitions", 2, "--direct", "--ranks", 2, "--quiet"]
    environment = {"PYTHONPATH": "site", "PAPAR_CACHE_DIR": "cache"}
    (warning,) = papar("run", "blast_block", *words, env=environment).stderr.splitlines()
    assert warning.startswith("papar: warning: kernels cannot be cached with numba ")
    assert manifest()["warnings"] == [warning.removeprefix("papar: warning: ")]
    assert parts() == reference.blast("blast_block", content, 2)


def test_a_kernel_that_may_raise_is_refused_with_its_line():
    def risky(x):
        if x:
            raise ValueError

    with pytest.raises(PaparError, match=r"test_kernels.py:\d+: this allocates or may raise"):
        kernel(risky)(1)


def test_a_payload_is_gathered_whatever_its_sizes():
    random = np.random.default_rng(0)
    data = random.integers(0, 256, 3_000_000, np.uint8)
    sizes = random.choice([0, 1, 31, 32, 33, 5000, 1_200_000], 200, p=[0.16] * 6 + [0.04])
    starts = np.where(sizes < 40, len(data) - sizes, random.integers(0, 1_000_000, 200))
    expected = [
        data[start : start + size].tobytes() for start, size in zip(starts, sizes, strict=True)
    ]
    payload = Payload(data, starts, sizes)
    assert b"".join(chunk.tobytes() for chunk in payload.chunks()) == b"".join(expected)
    assert payload.text().to_pylist() == expected


@pytest.mark.slow
def test_damaged_inputs_never_lead_a_parser_out_of_bounds():
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run(
        [sys.executable, "-m", "fuzzing", "60"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    accepted, refused = map(int, done.stdout.split())
    assert accepted > 50
    assert refused > 50
