"""Small outputs and stores, as a release wrote them: ``stored.py COMMIT`` adds an archive."""

import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))

import papar_flows
import samples
from papar_blast import refresh
from support import write

ARCHIVES = sorted(Path(__file__).parent.glob("stored-*.tar.xz"))
OUTPUTS = {
    "fasta": ("blast_partition", "second.fa", {}),
    "gzip": ("blast_balanced", "second.fa", {"compress": "gzip"}),
    "blastdb": ("blast_partition", "second.fa", {"output_format": "blastdb"}),
    "mublastp": ("blast_partition", "second.fa", {"output_format": "mublastp"}),
    "parquet": ("hybrid_cut", "edges.txt", {"output_format": "parquet", "threshold": 3}),
    "hashed": ("powerlyra_cut", "edges.txt", {"threshold": 3}),
    "surfer": ("surfer_cut", "edges.txt", {"machines": "machines.txt"}),
    "rows": ("components", "edges.txt", {}),
}
STORES = ("blastdb", "fasta", "mublastp")


def make():
    first = write("first.fa", samples.fasta(1, 12, 70)).read_bytes()
    write("second.fa", first + samples.fasta(2, 3, 70))
    write("edges.txt", b"".join(b"%s\t%s\n" % edge for edge in samples.edges(1, 40)))
    write("machines.txt", "a b 10\n")
    for name, (workflow, source, more) in OUTPUTS.items():
        papar_flows.run(
            workflow, input_path=source, output_path=name, num_partitions=2, direct=True, **more
        )
    for format in STORES:
        for source in ("first.fa", "second.fa"):
            refresh(
                source, f"{format} store", 2, output_format=format, max_imbalance=1.5, direct=True
            )


def archive(name, fill):
    """Pack what ``fill`` writes into an empty folder. An archive that exists is never replaced."""
    target = Path(__file__).resolve().with_name(f"{name}.tar.xz")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        fill()
        with tarfile.open(target, "x:xz") as packed:
            packed.add(".")


if __name__ == "__main__":
    archive(f"stored-{sys.argv[1]}", make)
