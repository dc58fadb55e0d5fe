"""Programs as a release had them, with their results: ``programs.py COMMIT`` adds an archive.

Run it in that release's environment. The archive has every bundled workflow's output, generated
partitioners, and the example plugin.
"""

import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))

import papar_flows
import samples
from released import stored

ARCHIVES = sorted(Path(__file__).parent.glob("programs-*.tar.xz"))
_CUTS = "edge_cut vertex_cut dbh_cut hdrf_cut ne_cut"
BUNDLED = {
    **dict.fromkeys(
        ("blast_partition", "blast_block", "blast_balanced"), ("in.fa", {"num_partitions": 3})
    ),
    **dict.fromkeys(_CUTS.split(), ("edges.txt", {"num_partitions": 3})),
    **dict.fromkeys(
        ("hybrid_cut", "powerlyra_cut"), ("edges.txt", {"num_partitions": 3, "threshold": 5})
    ),
    "surfer_cut": ("edges.txt", {"num_partitions": 4, "machines": "machines.txt"}),
    **dict.fromkeys(("pagerank", "components", "two_hop_friends"), ("edges.txt", {})),
    **dict.fromkeys(("bfs", "sssp"), ("weighted.txt", {"source": "0", "undirected": True})),
    "bipartite_matching": ("bipartite.txt", {}),
    "word_count": ("page.html", {"num_partitions": 2}),
    "string_match": ("page.html", {"pattern": "w1"}),
    "inverted_index": ("page.html", {}),
    "integer_count": ("table.csv", {}),
    "kmeans": ("table.csv", {"clusters": 3}),
    "matrix_multiply": ("table.csv", {"right": "right.csv"}),
}
UNRELEASED = {"min_cut", "label_propagation", "personalised_pagerank"}
"""Bundled workflows that no archive has yet. They join ``BUNDLED`` at the next release."""
PLUGGED = {
    "fastq_partition": ("in.fastq", {"num_partitions": 3}),
    "fastq_by_quality": ("in.fastq", {}),
    "ranked": ("edges.txt", {"engine": 3}),
    "islands": ("edges.txt", {}),
}
GENERATED = ("blast_partition", "hybrid_cut", "pagerank", "word_count", "fastq_partition", "ranked")
PLUGINS = ["example/papar_fastq/xml", "plugin"]
"""Folders for ``--plugin``. The example's code is found through ``PYTHONPATH=example``."""


def flags(arguments):
    pairs = ((f"--{name.replace('_', '-')}", str(value)) for name, value in arguments.items())
    return [word for pair in pairs for word in pair]


def _write_inputs():
    draw, edges = random.Random(1), samples.edges(1, 300)
    qualities = ["".join(draw.choices("@+I5", k=draw.randint(1, 40))) for _ in range(40)]
    files = {
        "in.fa": samples.fasta(1, 40, 70).decode(),
        "edges.txt": "".join(f"{int(a)}\t{int(b)}\n" for a, b in edges),
        "weighted.txt": "".join(f"{int(a)} {int(b)} {draw.randint(1, 9) / 2}\n" for a, b in edges),
        "bipartite.txt": "".join(f"{int(a)}\t{1000 + int(b)}\n" for a, b in edges),
        "machines.txt": "a b 10\n",
        "page.html": "".join(
            f'w{draw.randrange(30)} <a href="u{draw.randrange(9)}">x</a>\n' for _ in range(99)
        ),
        "table.csv": "x,y\n"
        + "".join(f"{draw.randrange(50)},{draw.randrange(9)}\n" for _ in range(99)),
        "right.csv": "1,2,3\n4,5,6\n",
        "in.fastq": "".join(
            f"@r{i // 2}/{i % 2 + 1}\n{'A' * len(q)}\n+\n{q}\n" for i, q in enumerate(qualities)
        ),
    }
    for name, text in files.items():
        Path(name).write_text(text)


def make():
    _write_inputs()
    root, litter = Path(papar_flows.__file__).parent.parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(root / "plugins/example", "example", ignore=litter)
    shutil.copytree(Path(__file__).with_name("plugin"), "plugin", ignore=litter)
    papar = ["env", "PYTHONPATH=example", "PYTHONDONTWRITEBYTECODE=1"]
    papar.append(str(Path(sys.executable).with_name("papar")))
    plugins = [word for folder in PLUGINS for word in ("--plugin", folder)]
    for name, (source, arguments) in (BUNDLED | PLUGGED).items():
        words = [name, source, f"outputs/{name}", *flags(arguments), *plugins]
        subprocess.run([*papar, "run", *words, "--direct", "--quiet"], check=True)
    for name in GENERATED:
        program = subprocess.check_output([*papar, "generate", name, *plugins], text=True)
        # The one edit: a plugin's folder is named from wherever the archive is unpacked.
        Path(f"{name}.py").write_text(re.sub(re.escape(f"{Path.cwd()}/"), "", program))


if __name__ == "__main__":
    stored.archive(f"programs-{sys.argv[1]}", make)
