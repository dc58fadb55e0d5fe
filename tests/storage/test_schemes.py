"""A storage scheme needs nothing outside ``storage``: here is one that keeps its files in a dict."""

import errno
import gzip
import io
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import papar_flows
import reference
import samples
from papar_blast import refresh
from papar_flows import ConfigError
from papar_flows.storage import schemes
from papar_flows.storage.location import Location, Status, Transaction
from support import operator, papar, problems, run_here, workflow, write

FILES, OPENED = {}, Counter()


@dataclass(frozen=True)
class InDict(Location):
    def status(self):
        if self.text in FILES:
            return Status("file", len(FILES[self.text]), 0, str(hash(FILES[self.text])))
        return Status("folder", len(self.names()), 0, "")

    def names(self):
        if names := {n.removeprefix(f"{self}/") for n in FILES if n.startswith(f"{self}/")}:
            return sorted(names)
        raise FileNotFoundError(errno.ENOENT, "No such object", self.text)

    def open(self):
        OPENED[self.text] += self.status().kind == "file"
        return io.BytesIO(FILES[self.text])

    def create(self):
        class Upload(io.BytesIO):
            def close(upload):
                FILES[self.text] = upload.getvalue()
                super().close()

        return Upload()

    def rename(self, name):
        FILES[str(self.parent / name)] = FILES.pop(self.text)

    def require_writable(self):
        pass

    def begin(self, work_dir):
        return Renaming(self)


@dataclass
class Renaming(Transaction):
    output: InDict
    work = Path("work")

    def new_draft(self):
        return InDict("dict://draft")

    def commit(self, draft, replaces, last):
        FILES.update({str(self.output / n): FILES.pop(str(draft / n)) for n in draft.names()})

    def close(self, keep_work):
        pass


@pytest.fixture(autouse=True)
def scheme(monkeypatch):
    FILES.clear()
    OPENED.clear()
    monkeypatch.setitem(schemes.SCHEMES, "dict", InDict)


def partitions(output):
    return [FILES[name] for name in sorted(FILES) if name.startswith(f"{output}/part-")]


def test_a_folder_is_read_and_an_output_published_verified_and_read_again():
    first, second = samples.fasta(1, 20), samples.fasta(2, 20)
    FILES["dict://in/a.fa"] = first.decode().encode("utf-16")
    FILES["dict://in/b.fa.gz"] = gzip.compress(second)
    run_here("blast_partition", "dict://in", "dict://out", num_partitions=3)
    assert partitions("dict://out") == reference.blast("blast_partition", first + second, 3)
    assert papar_flows.read_manifest("dict://out")["records"] == 40
    assert not problems("dict://out")
    run_here("blast_block", "dict://out", "dict://again", num_partitions=1)
    assert partitions("dict://again") == [b"".join(partitions("dict://out"))]
    FILES["dict://out/part-00001.fasta"] += b"\n"
    assert [problem.split(": ")[0] for problem in problems("dict://out")] == [
        "dict://out/part-00001.fasta"
    ]


def test_parquet_is_inspected_where_it_lies():
    pq.write_table(pa.table({"k": [2, 1]}), stored := io.BytesIO())
    FILES["dict://in"] = stored.getvalue()
    run_here(workflow(operator("s", "Sort", key="k")), "dict://in")
    assert pq.read_table("out/part-00000.parquet")["k"].to_pylist() == [1, 2]


def test_planning_opens_each_file_and_an_earlier_manifest_once():
    FILES["dict://in.csv"] = "k\n2\n1\n".encode("utf-16")
    flow = workflow(operator("d", "Distribute", policy="cyclic"))
    run_here(flow, "dict://in.csv", "dict://rows", output_format="rows")
    assert OPENED["dict://in.csv"] == 2  # to plan, and for the rank's copy
    run_here(flow, "dict://rows", "dict://again")
    # The rank reads the manifest too, for the operator.
    assert [OPENED[name] for name in FILES if name.startswith("dict://rows/")] == [2, 2, 2]


def test_an_unknown_scheme_is_never_taken_for_a_folder():
    source = write("in.fa", ">a\nM\n")
    for paths in ((source, "gs://bucket/out"), ("gs://key:secret@bucket/in", "out")):
        with pytest.raises(ConfigError, match=r"^gs://bucket/\w+: gs:// is not supported"):
            run_here("blast_block", *paths, num_partitions=1)
    with pytest.raises(ConfigError, match="dict://store: a store must lie on a file system"):
        refresh(source, "dict://store", 1)
    assert os.listdir() == ["in.fa"]


def test_an_address_never_becomes_a_local_folder():
    run_here("blast_block", source := write("in.fa", ">a\nM\n"), num_partitions=1)
    for output, meant in (("hdfs:/out", "hdfs:///out"), ("s3:/bucket/out", "s3://bucket/out")):
        with pytest.raises(ConfigError, match=f'did you mean "{meant}"'):
            run_here("blast_block", source, output, num_partitions=1)
    with pytest.raises(ConfigError, match="--work-dir dict://work: this must be a path"):
        run_here("blast_block", source, "other", num_partitions=1, work_dir="dict://work")
    with pytest.raises(ConfigError, match="--mirror dict://m: this must be a path"):
        refresh("dict://db.tar.gz", "store", 1, mirror="dict://m", direct=True)
    for words in (["report", "out"], ["generate", "blast_block"]):
        assert "must be a path" in papar(*words, "-o", "s3://bucket/file", status=2).stderr
    assert sorted(os.listdir()) == ["in.fa", "out"]
