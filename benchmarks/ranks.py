"""What the busiest rank does in a sort and a deal, counted on 4 to 32 ranks with the same data each."""

import json
import subprocess
import sys
from itertools import pairwise

from papar_flows.runner.backends import launcher
from timing import HERE

_RANKS = (4, 8, 16, 32)


def run(bench):
    counts = {ranks: _counted(ranks, bench.folder) for ranks in _RANKS}
    names = list(counts[_RANKS[0]])
    rows = [(name, *(f"{counts[ranks][name]:,}" for ranks in _RANKS)) for name in names]
    bench.table(("On the busiest rank", *(f"{ranks} ranks" for ranks in _RANKS)), rows)
    for name in names:
        # What a rank does for each of the others.
        growth = max(
            counts[more][name] / (more - 1) / (counts[fewer][name] / (fewer - 1))
            for fewer, more in pairwise(_RANKS)
        )
        bench.at_most(f"{name}: growth against that of the other ranks' number", growth, 1, "x")


def _counted(ranks, folder):
    command = [*launcher.command(None, ranks), sys.executable, HERE / "ranks_program.py", folder]
    output = subprocess.check_output(command, env=launcher.environment(None, ranks, None))
    return json.loads(output)
