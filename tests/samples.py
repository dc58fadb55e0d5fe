"""Seeded inputs."""

import random


def fasta(seed, count, longest=300, letters="ACDEFGHIKLMNPQRSTVWY", lengths=None):
    draw = random.Random(seed)
    records = []
    for i in range(count):
        length = lengths[i] if lengths else draw.randint(1, longest)
        sequence = "".join(draw.choices(letters, k=length))
        lines = [sequence[at : at + 60] + "\n" for at in range(0, length, 60)]
        records.append(f">s{seed}_{i} protein {draw.random():.3f}\n{''.join(lines)}")
    return "".join(records).encode()


def edges(seed, count, name=str):
    """Pairs of ids, as bytes, with a few targets of high degree."""
    draw = random.Random(seed)
    pairs = [(draw.randrange(150), int(150 * draw.random() ** 3)) for _ in range(count)]
    return [(name(a).encode(), name(b).encode()) for a, b in pairs]
