"""What Mars does on a GPU only, at sizes that the simulator is too slow for."""

import random
from functools import reduce

import numpy as np
import pytest

from papar_flows.api import Records, bundle
from papar_flows.kernels.devices import Cpu
from papar_mars import Vector, grouping
from papar_mars.buffers import Buffers
from papar_mars.partial_combining import PartialCombiner
from papar_mars.prefix_sums import prefix_sums
from papar_mars.slots import Slot, Strings
from papar_mars.stages import Functions, Stages

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("mars")]

KEYS = {
    "bytes": (bytes, lambda k: b"w" * (k % 3) + str(k).encode() * (k > 0)),
    "int": (int, lambda k: k << 40),
    "vector": (Vector(int, 2), lambda k: (k % 2, k // 2)),
}


class Unordered(Cpu):
    """Has memory of its own, which starts as rubbish, and takes the items in no order."""

    def free_memory(self):
        return 1 << 30

    def empty(self, shape, dtype):
        return np.full(shape, 77, dtype)

    def put(self, array, buffer=None):
        return array.copy()

    def get(self, array):
        return array.copy()

    def each(self, body, first, stop, *args):
        starts = range(first, stop, step := -(-(stop - first) // 50) or 1)
        for start in random.Random(stop).sample(starts, len(starts)):
            super().each(body, start, min(start + step, stop), *args)


def compose(_, one, other):
    """Two maps ``x -> ax + b`` modulo 251, each held as ``256a + b``. Their order matters."""
    a, b = other // 256, other % 256
    return a * (one // 256) % 251 * 256 + (a * (one % 256) + b) % 251


def folded(keys, values):
    lists = {}
    for key, value in zip(keys, values, strict=True):
        lists.setdefault(key, []).append(value)
    return {key: reduce(lambda a, b: compose(None, a, b), each) for key, each in lists.items()}


def combined(kind, numbers, seed=0):
    declared, key_of = KEYS[kind]
    keys, draw = [key_of(int(k)) for k in numbers], np.random.default_rng(seed)
    values = draw.integers(1, 251, (len(keys), 2)) * 256 + draw.integers(251, size=(len(keys), 2))
    if declared is bytes:
        ends = np.cumsum([0, *map(len, keys)])
        column = Strings.at(ends, np.frombuffer(b"".join(keys), np.uint8).copy())
    else:
        column = np.array(keys)
    slots = Slot.each_of({"key": declared, "pair": Vector(int, 2), "one": int})
    left, pairs, ones = PartialCombiner(compose, slots, Unordered()).combined(
        bundle(unused=0), [column, values.copy(), values[:, 1].copy()]
    )
    if declared is bytes:
        left = [left.data[a:b].tobytes() for a, b in zip(left.starts, left.ends, strict=True)]
    else:
        left = [tuple(k) if kind == "vector" else k for k in left.tolist()]
    for result, given in ((pairs[:, 0], values[:, 0]), (ones, values[:, 1])):
        assert folded(left, result.tolist()) == folded(keys, given.tolist())
    return len(left)


@pytest.mark.parametrize("count", [0, 1, 31, 32, 33, 1024, 1025, 40_000])
def test_prefix_sums_are_numpys(count):
    sizes = np.random.default_rng(count).integers(1 << 40, size=(count, 3))
    expected = np.cumsum([[0, 0, 0], *sizes], axis=0)
    for device in (Cpu(), Unordered()):
        assert np.array_equal(prefix_sums(Buffers(device), "sums", sizes), expected)


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("seed", range(6))
def test_a_keys_values_are_combined_in_their_order(kind, seed):
    draw = np.random.default_rng(seed)
    count = [1, 128, 129, 3000, 3000, 30_000][seed]
    combined(kind, draw.integers(draw.choice([1, 5, 200, 10**6]), size=count), seed)


@pytest.mark.parametrize("kind", KEYS)
def test_little_more_than_one_pair_for_each_key_reaches_the_host(kind):
    draw = np.random.default_rng(0)
    assert combined(kind, draw.integers(16, size=200_000)) <= 2 * 16
    words = draw.zipf(1.2, 200_000) % 10**6
    assert combined(kind, words) < 1.1 * len(set(words))


def nothing(self, key):
    yield key, 0


def weighted_sum(self, key, values):
    total = 0
    for i in range(len(values)):
        total += values[i] * self.weights[i % 3]
    yield key, total


@pytest.mark.parametrize(
    ("sizes", "on_gpu"),
    [([100], True), ([200] * 500, True), ([5000] + [1] * 5000, False), ([200] * 50, False)],
)
def test_groups_that_would_wait_for_one_thread_are_reduced_on_the_host(sizes, on_gpu):
    class Watched(Unordered):
        was_used = False

        def each(self, *args):
            self.was_used = True
            super().each(*args)

    slots, weights = Slot.each_of({"key": int, "value": int}), np.array([3, 5, 7])
    functions = Functions(nothing, None, weighted_sum, slots[:1], slots, slots, {})
    stages = Stages(functions, device := Watched(), 1 << 16)
    stages.share({"weights": weights})
    keys = np.repeat(np.arange(len(sizes)), sizes)
    values = np.random.default_rng(0).integers(1000, size=len(keys))
    firsts = np.diff(keys, prepend=-1) > 0
    batch = Records.of({"key": keys, "value": values, grouping.FIRST: firsts})
    expected = [g @ np.resize(weights, len(g)) for g in np.split(values, np.cumsum(sizes)[:-1])]
    results = stages.reduce([batch])
    first = next(results)
    assert device.was_used == on_gpu
    assert np.concatenate([r["value"] for r in (first, *results)]).tolist() == expected


def test_the_kernels_compile_to_ptx(ptx):
    combined("int", np.arange(5000) % 700)
    assert {"_add_up", "_find_leaders", "_fold_tile", "_take_bytes"} <= {k.__name__ for k in ptx}
    assert all(".entry" in code and "atom." not in code for code in ptx.values())
