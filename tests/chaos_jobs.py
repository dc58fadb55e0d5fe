"""The commands that ``make chaos`` harms, each with an independent judge of its output.

A job writes ``disk/out``. That holds what it made of the content ``old``, and its source has ``new``.
"""

import os
import random
import shutil
import subprocess
from collections import Counter
from itertools import count
from pathlib import Path

import blastplus
import ncbi_server
import papar_flows
import reference
import samples
from graph import drawn
from papar_flows.outputs.store import Generation, Store, output_of
from papar_flows.storage.schemes import locate
from support import PAPAR, alive, problems, write

OUT = Path("disk/out")
_SECONDS = count(1)

RANK, LAUNCHER, PROGRAM = "kill a rank", "kill the launcher", "kill the search program"
KILL, INTERRUPT = "kill the flow", "interrupt the flow"
FILL, CHANGE, SECOND = "fill the disk", "change the input", "start a second run"
CORRUPT, SERVER, DOWNLOAD = "corrupt an intermediate", "stop the server", "spoil a download"
_OF_ANY = (KILL, INTERRUPT, FILL, CHANGE, SECOND)
_OF_RANKS = (RANK, LAUNCHER, *_OF_ANY, SERVER)


def launchers(run):
    return [child for child in alive(run.children()) if "mpiexec" in child.name()]


def _do(*words):
    subprocess.run([PAPAR, *map(str, words), "--direct", "--quiet"], check=True)


def _whole_output():
    """The output's folder, if it is whole by its own manifest."""
    folder = output_of(locate(OUT)).local_path
    assert not problems(folder)
    return folder


class Run:
    faults = (*_OF_RANKS, CORRUPT)
    words = "run blast_partition in.txt disk/out --force --resume --num-partitions 5 --ranks 2"
    old = samples.fasta(1, 4000)
    new = old + samples.fasta(2, 4000)
    changes = (new + samples.fasta(3, 50), old + samples.fasta(4, 900))

    def prepare(self, stack):
        """Once, before any other method."""

    def offer(self, content):
        """Give the source this content, as of long ago, or a refresh would wait for it to rest."""
        write("in.txt", content)
        os.utime("in.txt", (second := next(_SECONDS), second))

    def change(self, content):
        """The same while the job runs."""
        with open("in.txt", "r+b") as file:
            file.write(content)
            file.truncate()

    def has_begun(self, run):
        return launchers(run)

    def holds(self, content):
        return self._fasta() == reference.blast("blast_partition", content, 5)

    def _fasta(self):
        folder = _whole_output()
        return [
            b"".join((folder / f["name"]).read_bytes() for f in p["files"] if ".fasta" in f["name"])
            for p in papar_flows.read_manifest(folder)["partitions"]
        ]


class Refresh(Run):
    faults = _OF_RANKS
    words = "blast refresh in.txt disk/out --output-format fasta --num-partitions 5 --ranks 2"

    def holds(self, content):
        records = reference.fasta_records
        return sorted(records(b"".join(self._fasta()))) == sorted(records(content))


def _week(seed, fasta):
    """One in fifty sequences goes, as many get another title, and some come."""
    draw, records = random.Random(seed), reference.fasta_records(fasta)
    stay = (record for record in records if draw.random() > 0.02)
    edited = (r.replace(b" protein", b" enzyme") if draw.random() < 0.02 else r for r in stay)
    return b"".join(edited) + samples.fasta(seed, len(records) // 10)


class Masks(Refresh):
    words = "blast refresh in.txt disk/out --parse-seqids --num-partitions 5 --ranks 2"
    old = samples.fasta(1, 4000)
    new = _week(2, old)
    changes = (_week(3, new), _week(4, old))

    def holds(self, content):
        folder = _whole_output()
        if blastplus.dump(folder / "all", "%a %t|%s") != blastplus.contents([content]):
            return False
        partitions = papar_flows.read_manifest(folder)["partitions"]
        assert content is self.old or any(each.get("dead_records") for each in partitions)
        return True


class Download(Masks):
    faults = (*_OF_RANKS, DOWNLOAD)

    def prepare(self, stack):
        self._releases = {}
        for day, content in enumerate((self.old, self.new, *self.changes), 1):
            folder = self._releases[content] = Path(f"release {day}").absolute()
            ncbi_server.publish(folder, content, volume="200KB", updated=f"2026-01-0{day}")
        self._server = stack.enter_context(ncbi_server.Server(folder))
        self.words = f"blast refresh {self._server.url()} disk/out --num-partitions 5 --ranks 2"

    def offer(self, content):
        self._server.faults.clear()
        self._server.requests.clear()
        self.change(content)

    def change(self, content):
        self._server.folder = self._releases[content]

    def has_begun(self, run):
        return self._server.requests

    def spoil(self, draw):
        """Have the next request for an archive or its md5 go wrong."""
        path = draw.choice(sorted(self._server.folder.glob("*.tar.gz*")))
        size = path.stat().st_size
        noise = (200, {}, draw.randbytes(size))
        faults = [ncbi_server.Cut(draw.randrange(size)), noise, 404, 429, 503]
        self._server.faults[path.name].append(draw.choice(faults))

    def is_spoilt(self):
        return not any(self._server.faults.values())


class _FromStore(Masks):
    """Its source is a store that has every content as a generation."""

    def prepare(self, stack):
        self._numbers, whole = {}, type(self).__name__
        for number, content in enumerate((self.old, self.new, *self.changes), 1):
            Run.offer(self, content)
            _do(
                "blast",
                "refresh",
                "in.txt",
                whole,
                "--num-partitions=4",
                "--keep=9",
                "--parse-seqids",
            )
            self._numbers[content] = number

    def offer(self, content):
        shutil.rmtree("store", ignore_errors=True)
        shutil.copytree(type(self).__name__, "store", symlinks=True)
        with Store("store") as store:
            store.use(self._generation(store, content))

    def change(self, content):
        """As a refresh with ``--keep 1`` ends."""
        with Store("store") as store:
            store.use(self._generation(store, content))
            store.prune(1)

    def _generation(self, store, content):
        return Generation.find(store.folder / f"generations/{self._numbers[content]:06d}")


class Sync(_FromStore):
    faults = _OF_ANY
    words = "store sync store disk/out"

    def has_begun(self, run):
        return (OUT / ".lock").exists()


class Search(_FromStore):
    faults = (*_OF_RANKS, PROGRAM)
    words = "blast search store --query q.fa --out disk/out --batch-size 2 --ranks 2"
    old = b"".join(blastplus.families(1, 300)).replace(b"member", b"protein")
    new = _week(2, old)
    changes = (_week(3, new), _week(4, old))

    def prepare(self, stack):
        super().prepare(stack)
        write("q.fa", b"".join(blastplus.families(9, 4)))
        self._hits = {}
        for content in self._numbers:
            blastplus.make(content, "whole", "prot", "-parse_seqids")
            self._hits[content] = sorted(blastplus.hits("blastp", "whole", "q.fa"))
        assert len({tuple(hits) for hits in self._hits.values()}) == len(self._hits)

    def holds(self, content):
        return sorted(OUT.read_text().splitlines()) == self._hits[content]


def _edges(*stretches):
    edges = drawn.graph(1, weighted=True, count=60_000)
    return b"".join(b"\t".join(edge) + b"\n" for each in stretches for edge in edges[each])


class Graph(Refresh):
    words = "graph refresh in.txt disk/out --num-partitions 5 --max-moved 0.01 --ranks 2"
    old = _edges(slice(50_000))
    new = _edges(slice(2000, 55_000))
    changes = (_edges(slice(2000, 60_000)), _edges(slice(9000, 51_000)))

    def holds(self, content):
        placed = Counter(edge for part in drawn.placed(_whole_output()) for edge in part)
        return placed == Counter(tuple(line.split()) for line in content.splitlines())


JOBS = {
    kind.__name__.lower(): kind for kind in (Run, Refresh, Masks, Download, Sync, Search, Graph)
}
