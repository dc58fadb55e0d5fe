"""Partitioning compressed FASTA, beside the plain file and beside inflating alone."""

import inputs
from sequences import partition
from timing import PYTHON, require

_SEQUENCES = 2_000_000
_PACKERS = {"gzip": "gzip", "bgzip": "bgzip", "pzstd": "pzstd --quiet --stdout"}


def run(bench):
    require("bgzip", "tabix")
    require("pzstd", "zstd")
    plain, two = inputs.proteins(bench.folder, _SEQUENCES), "--direct --ranks 2"
    packed = {name: inputs.packed(bench.folder, plain, how) for name, how in _PACKERS.items()}
    seconds = bench.compare(
        {
            "Plain": partition(plain, two),
            **{f"Packed by {name}": partition(source, two) for name, source in packed.items()},
            "Inflating alone, one thread": f"{PYTHON} -m isal.igzip -dc {packed['gzip']} >/dev/null",
            "Plain, with `--compress gzip`": partition(plain, f"{two} --compress gzip"),
        }
    )
    for name in packed:
        ratio = seconds[f"Packed by {name}"] / seconds["Plain"]
        bench.at_most(f"{name}: time against the plain file", ratio, 1.8, "x")
