import os
import subprocess
import sys
from pathlib import Path

import pytest

import reference
import samples
from support import ROOT, parts, write


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_from_elsewhere_with_nothing_on_the_path(way, need):
    uv, source = need("uv"), f"git+{ROOT.as_uri()}"
    if way == "wheel":
        subprocess.run([uv, "build", "--quiet", "--wheel", "-o", "dist", ROOT], check=True)
        (source,) = Path("dist").glob("*.whl")
    else:
        need("git", ["git", "-C", ROOT, "rev-parse", "HEAD"])
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, "env"], check=True)
    install = [uv, "pip", "install", "--quiet", "--python", "env", "-c", ROOT / "constraints.txt"]
    subprocess.run([*install, source], check=True)
    content = samples.fasta(1, 100)
    write("elsewhere/in.fa", content)
    write("elsewhere/numpy.py", "raise SystemExit('the current folder is on the path')")
    words = [
        "run",
        "blast_partition",
        "in.fa",
        "out",
        "--num-partitions",
        "3",
        "--ranks",
        "2",
        "--direct",
    ]
    environment = {**os.environ, "PATH": "/usr/bin:/bin"}
    subprocess.run(
        [Path("env/bin/papar").absolute(), *words], cwd="elsewhere", env=environment, check=True
    )
    assert parts("elsewhere/out") == reference.blast("blast_partition", content, 3)
