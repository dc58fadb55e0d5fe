"""Feeds damaged files to each parser: ``python -m fuzzing ROUNDS``, with NUMBA_BOUNDSCHECK=1.

A file must be refused as bad input, or give the same partitions however it is cut into splits,
with each of its lines accounted for.
"""

import random
import sys
from pathlib import Path

import samples
from papar_flows import ConfigError, InputError
from papar_flows.orchestration.request import RunRequest
from papar_flows.storage.decoding import as_lines
from support import input_data, operator, parts, workflow, write

_AWKWARD = [
    b"\n",
    b"\r",
    b"\r\n",
    b'"',
    b",",
    b"\t",
    b" ",
    b">",
    b"#",
    b";",
    b"\0",
    b"\xff",
    b"0",
    b"9" * 25,
    b"",
]


def damaged(draw, content):
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(content) + 1)
        content = content[:at] + draw.choice(_AWKWARD) + content[at + draw.choice([0, 0, 1, 3]) :]
    return content[: draw.randrange(len(content) + 1)] if draw.random() < 0.3 else content


def requested(flow, memory):
    """Making a request loads every plugin, so one serves all rounds of a format."""
    options = {"memory": memory, "force": True, "engine": "in_process"}
    return RunRequest.of(flow, {"input_path": "in", "output_path": "out", **options})


def outcome(request):
    try:
        with request.run() as run:
            run.launch(run.plan.jobs)
            made = run.publish().content
    except (InputError, ConfigError):
        return None
    return parts(), made.get("input_lines")


def main(rounds):
    input_data("pairs", "text", [("k", "integer", ", "), ("v", "String", ";\\n")])
    clean = {
        "fasta": ("seq_size", samples.fasta(0, 30, 90)),
        "graph_edge": ("vertex_b", b"".join(b"%s\t%s\n" % e for e in samples.edges(0, 300))),
        "csv": ("k", b"k,v\n" + b"".join(b'%d,"a""b\nc"\n' % (i % 7) for i in range(200))),
        "pairs": ("k", b"".join(b"%d, word;\n" % (i % 7) for i in range(200))),
    }
    ring = [(i, i % 90 + 1) for i in range(1, 91)]
    graphs = {
        "": b"".join(b"v%d v%d {'a': (1, 'b'), 'weight': 2}\n" % edge for edge in ring),
        "isolated=true,symmetric=true": b"".join(b'"v%d"\t%d\t1.5\nw\n' % edge for edge in ring),
        "kind=matrix_market": b"%%MatrixMarket matrix coordinate real skew-symmetric\n99 99 90\n"
        + b"".join(b"%d %d 0.5\n" % edge for edge in ring),
        "kind=dimacs": b"p sp 99 90\n" + b"".join(b"c\na %d %d 7\n" % edge for edge in ring),
        "kind=metis": b"90 90 11\n" + b"".join(b"%%\n1 %d 5 %d 5\n" % edge for edge in ring),
        "kind=adjacency": b"".join(b"%d: 1 %d\n# c\n99\n" % edge for edge in ring),
    }
    clean |= {f"graph_edge:{each}": ("vertex_b", content) for each, content in graphs.items()}
    clean["csv:comment=//"] = "x", b"n;x\n" + b"".join(b"%d;%d,50\n//\n" % edge for edge in ring)
    line = rb'{"n": -%d.5e1, "u": {"\u00e9": "a\"\ud83d\ude00%d", "l": [null, {}]}}' + b"\n"
    clean["jsonl"] = "u.é, n", b"".join(line % edge for edge in ring)
    counts = [0, 0]
    for format, (key, content) in clean.items():
        flow = workflow(operator("s", "Sort", key=key), format=format)
        whole, split = requested(flow, "1G"), requested(flow, "1K")
        for seed in range(rounds):
            write("in", damaged(random.Random(seed), content))
            result = outcome(whole)
            assert result == outcome(split), (format, seed)
            if result and result[1]:
                lines = as_lines(Path("in").read_bytes(), "in").removesuffix(b"\n").count(b"\n")
                assert sum(result[1].values()) == lines + 1, (format, seed)
            counts[result is None] += 1
    print(*counts)


if __name__ == "__main__":
    main(int(sys.argv[1]))
