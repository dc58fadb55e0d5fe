"""Feeds damaged files to each parser: ``python -m fuzzing ROUNDS``, with NUMBA_BOUNDSCHECK=1.

A file must be refused as bad input, or give the same partitions however it is cut into splits.
"""

import random
import sys

import samples
from papar_flows import ConfigError, InputError
from support import input_data, operator, parts, run_here, workflow, write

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


def outcome(flow, memory):
    try:
        run_here(flow, "in", memory=memory, force=True)
    except (InputError, ConfigError):
        return None
    return parts()


def main(rounds):
    input_data("pairs", "text", [("k", "integer", ", "), ("v", "String", ";\\n")])
    clean = {
        "fasta": ("seq_size", samples.fasta(0, 30, 90)),
        "graph_edge": ("vertex_b", b"".join(b"%s\t%s\n" % e for e in samples.edges(0, 300))),
        "csv": ("k", b"k,v\n" + b"".join(b'%d,"a""b\nc"\n' % (i % 7) for i in range(200))),
        "pairs": ("k", b"".join(b"%d, word;\n" % (i % 7) for i in range(200))),
    }
    counts = [0, 0]
    for format, (key, content) in clean.items():
        flow = workflow(operator("s", "Sort", key=key), format=format)
        for seed in range(rounds):
            write("in", damaged(random.Random(seed), content))
            result = outcome(flow, "1G")
            assert result == outcome(flow, "1K"), (format, seed)
            counts[result is None] += 1
    print(*counts)


if __name__ == "__main__":
    main(int(sys.argv[1]))
