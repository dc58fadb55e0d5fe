"""Manifests with more partitions and generations than a test has time to write."""

import random

from papar_flows.outputs.manifest import Manifest, totals

PHASES = {"reading": 1.5, "exchanging": 0.5, "computing": 2.25, "writing": 1.0}


def skewed(count):
    """Weights around 1,000,000, with one far above and one far below."""
    draw = random.Random(count)
    weights = [round(draw.gauss(1e6, 5e4)) for _ in range(count)]
    weights[count * 2 // 3], weights[count // 3] = 1_900_000, 400_000
    return weights


def history(count, first=1):
    """Weekly growth, with one loss and one recovery two thirds of the way."""
    draw, lines, records = random.Random(count), [], 0
    for week in range(count):
        added, removed = draw.randrange(9000) if week else 5_000_000, draw.randrange(900)
        removed = bool(week) * (3_000_000 if week == count * 2 // 3 else removed)
        added = 3_100_000 if week == count * 2 // 3 + 1 else added
        records += added - removed
        lines.append(
            {
                "generation": first + week,
                "created": "2026-01-04T02:00:00+00:00",
                "records": records,
                "added": added,
                "removed": removed,
                "moved": draw.randrange(50),
                "bytes_written": 300 * added,
                "imbalance": 1 + draw.random() / 50,
            }
        )
    return lines


def made_up(weights, word="seq_size", **more):
    """``word`` stands wherever a user's text can."""
    partitions = [
        {
            "records": abs(int(weight)) // 200,
            "weight": weight,
            "files": [{"name": f"part-{number:05d}", "bytes": abs(int(weight))}],
            "key_percentiles": [key + number * 7 % 101 for key in (40, 100, 160, 260, 530)],
        }
        for number, weight in enumerate(weights)
    ]
    job = {"ranks": 2, "seconds": 5.25, **PHASES, "bytes_sent": 10**8, "bytes_spilled": 0}
    content = {
        "workflow": "blast_partition",
        "created": "2026-01-04T02:00:00+00:00",
        "input_format": "fasta",
        "format": "blastdb",
        "arguments": {"input_path": f"/data/{word}", word: len(weights)},
        "key_field": word,
        "weight_field": word,
        "partitions": partitions,
        "stages": [{"id": word, **job}, {"id": "distr", **job, "computing": 0.1}],
    }
    return Manifest.parse({**content, **totals(partitions), **more})
