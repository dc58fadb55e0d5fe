"""Seeded graphs with loops, parallel edges and vertices that only send, as lists of tuples of bytes."""

import random

from support import parts, write

IDS = {
    "dense": lambda n: b"%d" % n,
    "sparse": lambda n: b"%d" % (n * 1_000_003_001_001),
    "huge": lambda n: b"%d" % (n + (n % 2 << 63)),
    "names": lambda n: f"vé{n}".encode(),
}


def graph(seed, ids="dense", weighted=False, count=None):
    draw = random.Random(seed)
    count = count or draw.choice([1, 5, 60, 900])

    def end(community):
        community = draw.randrange(6) if draw.random() < 0.1 else community
        return IDS[ids](community + 6 * int(draw.random() ** 2 * (count // 20 + 1)))

    pairs = [(end(c), end(c)) for c in draw.choices(range(6), k=count)]
    return [(*pair, draw.choice([b"1", b"2.5", b"7"])) for pair in pairs] if weighted else pairs


def save(edges, name="in.txt"):
    return write(name, b"".join(b"\t".join(edge) + b"\n" for edge in edges))


def placed(output="out"):
    return [[tuple(line.split()) for line in part.splitlines()] for part in parts(output)]
