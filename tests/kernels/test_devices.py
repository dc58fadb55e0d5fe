"""Which device an operator gets."""

import subprocess
import sys
from pathlib import Path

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


@pytest.mark.slow
@pytest.mark.parametrize("items", [1, 33, 5000, 20_000, 300_000, 10**8, 10**10])
def test_a_launch_gives_every_multiprocessor_blocks_while_there_are_items(items):
    from papar_flows.kernels.gpu import grid_for

    blocks, threads = grid_for(items, 132)
    assert threads in range(32, 257, 32) and (blocks - 1) * threads < items
    assert blocks >= min(4 * 132, items / 32) and blocks * threads >= min(items, 132 * 2048)


# Without a GPU, all but loading the code into one can be done.
COMPILING = """
import sys
from types import SimpleNamespace
import numpy as np
from numba.cuda import codegen, dispatcher
from papar_flows.api import bundle, kernel
from papar_flows.kernels import gpu

ampere = SimpleNamespace(compute_capability=(8, 0))
dispatcher.get_current_device = lambda: ampere
dispatcher._Kernel.bind = lambda self: self._codelibrary.get_asm_str()
codegen.devices.get_context = lambda: SimpleNamespace(device=ampere)
codegen.JITCUDACodegen.magic_tuple = lambda self: (8, 0)
FACTOR = int(sys.argv[1])

def scaled(value):
    return value * FACTOR

@kernel
def scale(i, tables):
    tables.values[i] = scaled(tables.values[i])

made = gpu.compiled(scale, (0, 1, bundle(values=np.zeros(1, sys.argv[2]))), (8, 0))
(overload,) = made.overloads.values()
assert sys.argv[1] in overload.inspect_asm((8, 0))
print("loaded" if made.stats.cache_hits else "compiled")
"""


@pytest.mark.slow
def test_a_cuda_kernel_is_compiled_once_for_each_source_and_signature(monkeypatch):
    def how(factor, dtype):
        command = [sys.executable, write("program.py", COMPILING), str(factor), dtype]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    monkeypatch.setenv("PAPAR_CACHE_DIR", "cache")
    runs = [(12347, "i8"), (12347, "i8"), (76543, "i8"), (12347, "i4")]
    assert [how(*run) for run in runs] == ["compiled", "loaded", "compiled", "compiled"]
    for path in Path("cache").rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    assert [how(12347, "i8") for _ in range(3)] == ["compiled", "compiled", "loaded"]
    monkeypatch.setenv("PAPAR_CACHE_DIR", "program.py")
    assert how(12347, "i8") == "compiled"
