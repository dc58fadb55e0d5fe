"""What a plugin is told when it misuses the engine on several ranks."""

import json
import re
from pathlib import Path

import pytest

from papar_flows import PaparError
from support import manifest, operator, papar, parts, plugin, run_here, workflow, write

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


@pytest.mark.parametrize(
    ("loads", "owned"),
    [("None", [[0, 1, 2], [3, 4]]), ("np.array([9, 1, 1, 1, 6])", [[0], [1, 2, 3, 4]])],
)
def test_ranks_share_the_partitions_by_number_or_by_their_loads(loads, owned):
    body = f"""
    def reads(self): return ("k",)
    def run(self, engine, data):
        placed = [(batch, batch["k"]) for batch in data.batches]
        result = engine.distribute([placed], 5, loads={loads})
        engine.record(owned=engine.allgather(list(result.partitions)))
        return result
    """
    source = write("in.csv", "k\n" + "".join(f"{i % 5}\n" for i in range(20)))
    words = [workflow(operator("j", "mine")), source, "out", "--direct", "--ranks", 2]
    papar("run", *words, "--plugin", plugin("operator", "Operator", body))
    assert manifest()["stages"][0]["owned"] == owned
    assert parts() == [b"k\n" + b"%d\n" % k * 4 for k in range(5)]
