"""Which device an operator gets."""

import pytest

from papar_flows import ConfigError
from papar_flows.api import open_device
from papar_flows.kernels import devices
from support import operator, plugin, run_here, workflow, write


@pytest.fixture
def broken_gpu(monkeypatch):
    """The driver is said to have a GPU, which numba then cannot start."""
    if open_device("auto").name != "cpu":
        pytest.skip("this machine's GPU works")
    monkeypatch.setattr(devices, "_why_no_cuda", lambda: None)
    monkeypatch.setattr(devices, "warn_once", (warnings := []).append)
    return warnings


def run(wins, device):
    body = f"""
    wins_on_gpu = {wins}
    def run(self, engine, data):
        engine.record(device=engine.device.name)
        return data
    """
    workflow(operator("m", "mine"))
    write("in.fa", ">a\nAC\n")
    made = run_here(
        "flow.xml", "in.fa", plugins=plugin("operator", "Operator", body), device=device
    )
    return made["stages"][0]["device"]


def test_auto_leaves_the_gpu_alone_unless_the_operator_wins_there(broken_gpu):
    assert run(False, "auto") == "cpu" and not broken_gpu


def test_auto_falls_back_with_a_warning(broken_gpu):
    assert run(True, "auto") == "cpu"
    (warning,) = broken_gpu
    assert "cannot start" in warning and "\n" not in warning


@pytest.mark.parametrize("name", ["cuda", "gpu"])
def test_a_gpu_that_is_asked_for_never_falls_back(name, broken_gpu):
    with pytest.raises(ConfigError, match=f"--device {name}: the GPU of .* cannot start"):
        run(False, name)
