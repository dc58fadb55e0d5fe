import numpy as np
import pytest

from papar_flows.engine.ops import dense


@pytest.mark.parametrize("count", [100, 40_000])
@pytest.mark.parametrize(
    ("first", "key_type", "value_type", "combine"),
    [
        (0, "u4", "u4", np.add),
        (-500, "i2", "f8", np.add),
        ((1 << 63) - 1000, "u8", "i8", np.add),
        (7, ">i4", "i8", np.add),
        (0, "u4", "u4", np.maximum),
    ],
)
def test_a_table_holds_what_a_dictionary_would(count, first, key_type, value_type, combine):
    random = np.random.default_rng(count)
    keys = np.array([first + k for k in random.integers(1000, size=count).tolist()], key_type)
    values = (random.random(2 * count) * 1e6).astype(value_type)[::2]
    expected = {}
    for key, value in zip(keys.tolist(), values, strict=True):
        expected[key] = combine(expected.get(key, 0), value)
    table = np.zeros(1000, value_type)
    dense.scatter(table, first, keys, values, combine)
    found = dense.gather(table, first, keys)
    assert found.dtype == table.dtype
    assert found.tolist() == [expected[key] for key in keys.tolist()]
