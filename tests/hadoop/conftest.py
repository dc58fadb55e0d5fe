"""The tests that are marked ``hadoop`` use the cluster of ``make test-hadoop``, and never another."""

import os

import pytest


@pytest.fixture(autouse=True)
def cluster(request):
    if request.node.get_closest_marker("hadoop") and not os.environ.get("WITH_HADOOP"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run this with make test-hadoop")


@pytest.fixture
def home():
    """A folder on HDFS that no other test uses."""
    return f"hdfs://localhost:8020/tests/{os.urandom(6).hex()}"
