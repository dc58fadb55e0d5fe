import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from papar_flows.api import PaparError, Payload, kernel, simd
from support import ROOT, write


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
        fast, expected, found = plain.copy(), np.zeros(5, np.int64), np.zeros(5, np.int64)
        operations(plain, seed, expected)
        compiled(fast, seed, found)
        assert (found.tolist(), fast.tolist()) == (expected.tolist(), plain.tolist())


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
        [sys.executable, "-m", "fuzzing", "120"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    accepted, refused = map(int, done.stdout.split())
    assert accepted > 50
    assert refused > 50
