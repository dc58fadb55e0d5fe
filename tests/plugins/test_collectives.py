"""What a plugin is told when it misuses the engine on several ranks."""

import json
import re
from pathlib import Path

import pytest

from papar_flows import PaparError
from support import operator, papar, plugin, run_here, workflow, write

IN_ORDER = "; every rank must call the same collectives, in the same order"


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (
            "[e.allgather(1) for _ in d.batches]",
            "rank 0 calls (allgather|no more collectives) while rank 1 calls .*" + IN_ORDER,
        ),
        (
            "e.prefix_sum(1) if e.rank else e.allgather(5)",
            "rank 0 calls allgather while rank 1 calls prefix_sum" + IN_ORDER,
        ),
        ("e.rank and e.barrier()", "rank 0 calls no more collectives while rank 1 calls barrier"),
        ("e.allreduce(np.ones(2), sum)", "allreduce combines with a NumPy ufunc"),
        ("e.allreduce(np.ones(2), np.bitwise_or)", "'bitwise_or' not supported"),
        ("e.bcast(None, 0)", "bcast works on a NumPy array"),
        ("breakpoint()", "run with --engine in_process"),
    ],
)
@pytest.mark.slow
def test_a_misuse_ends_the_run_with_one_line(statement, cause):
    folder = plugin("operator", "Operator", f"def run(s, e, d): {statement}; return d")
    words = [workflow(operator("j", "mine")), write("in.csv", "k\n1\n"), "out", "--plugin", folder]
    (line,) = papar(
        "run", *words, "--direct", "--ranks", 2, "--quiet", status=1
    ).stderr.splitlines()
    assert re.search(rf"mine_\w+\.(py:4|Mine).*{cause}", line)
    assert not Path("out").exists()


def test_a_figure_that_json_lacks_is_null():
    folder = plugin("operator", "Operator", "def run(s, e, d): e.record(x=[np.nan]); return d")
    run_here(workflow(operator("j", "mine")), write("in.csv", "k\n1\n"), plugins=folder)
    saved = json.loads(Path("out/manifest.json").read_text(), parse_constant=pytest.fail)
    assert saved["stages"][0]["x"] == [None]


def test_a_field_that_nothing_asked_for_points_to_reads():
    folder = plugin("policy", "Policy", "def assign(self, entries): return entries['k']")
    flow = workflow(operator("j", "Distribute", policy="mine"))
    with pytest.raises(PaparError, match=r"mine_\w+\.py:4: .*k: a field is read only if .* reads"):
        run_here(flow, write("in.csv", "k,v\n1,2\n"), plugins=folder)
