"""Lets `make test` run some of a test's cases, and `make test-slow` the others."""

import pytest


def slow(*cases):
    """Cases for ``parametrize``, marked as slow. A tuple has a value for each name."""
    values = (case if isinstance(case, tuple) else (case,) for case in cases)
    return [pytest.param(*case, marks=pytest.mark.slow) for case in values]
