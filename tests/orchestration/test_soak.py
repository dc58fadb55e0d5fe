import pytest

import soak


@pytest.mark.slow
def test_a_short_soak():
    struck, states = soak.soak(10, faults=soak.FAULTS[:4])
    assert len(struck) == 4 and states["Completed"] >= 5
