"""``hdfs://`` under MPI, checked with Hadoop's own shell."""

import gzip
import json
import os
import re
from pathlib import Path

import pytest

import reference
import samples
from hadoop.running import command
from papar_blast import refresh
from papar_flows import ConfigError, InputError, PaparError
from papar_flows.storage.remote import client, hdfs
from papar_flows.storage.schemes import locate
from storage.proxy import BUSY, UNANSWERED, proxy
from support import papar, parts, plugin, problems, run_all, run_here, write

pytestmark = pytest.mark.hadoop
OLD, NEW = samples.fasta(1, 700), samples.fasta(2, 70)


def partition(source, output, **options):
    return run_here("blast_partition", source, output, num_partitions=3, force=True, **options)


def settings(monkeypatch, **properties):
    entries = (
        f"<property><name>{k}</name><value>{v}</value></property>" for k, v in properties.items()
    )
    folder = write(
        "conf/hdfs-site.xml", f"<configuration>{''.join(entries)}</configuration>"
    ).parent
    monkeypatch.setenv("HADOOP_CONF_DIR", str(folder.absolute()))


def test_files_folders_and_globs_are_read_and_outputs_replaced(home, monkeypatch):
    write("up/in/a é%20.fa", OLD)
    write("up/in/b.fa.gz", gzip.compress(NEW))
    for number in range(120):
        write(f"up/many/{number:03d}.fa", f">{number}\nM\n")
    command("hadoop", "fs", "-mkdir", "-p", os.path.dirname(home))
    command("hadoop", "fs", "-put", "up", home)
    output, short = f"{home}/out", home.replace("localhost:8020", "")
    run_all(
        3, [("blast_partition", f"{short}/in/a é%20.fa", f"{short}/out", {"num_partitions": 5})]
    )
    assert papar("verify", output).stdout == f"{output}: whole; 5 files, 700 records\n"
    assert "part-00004" in Path(papar("report", output).stdout.strip()).read_text()
    assert json.loads(papar("inspect", output, "--json").stdout)["output"]["records"] == 700
    monkeypatch.setattr(hdfs, "_BLOCK_BYTES", 20_000)
    command("hadoop", "fs", "-chmod", "750", output)
    partition(f"{home}/in", output)
    assert command("hadoop", "fs", "-stat", "%a", output).stdout == b"750\n"
    stored = command("hadoop", "fs", "-cat", f"{output}/part-*").stdout
    assert stored == b"".join(reference.blast("blast_partition", OLD + NEW, 3))
    assert partition(f"{home}/in/*.gz", "local")["records"] == 70
    assert partition(f"{home}/many", "local")["records"] == 120
    run_here("blast_block", output, "local", num_partitions=1, force=True)
    assert (parts("local"), locate(home).names()) == ([stored], ["in", "many", "out"])
    assert refresh(f"{home}/in", "store", 2, output_format="fasta", direct=True)["records"] == 770


def test_a_file_that_changes_fails_the_run(home):
    (source := locate(home) / "in.fa").put(NEW)
    body = f"""
        def measure(self, engine, data):
            from papar_flows.api.internal import locate
            file = locate("{source}")
            file.put(file.read_bytes().replace(b"A", b"C"))
            return {{}}
    """
    with pytest.raises(InputError, match=f"^{source}: the file changed during the run"):
        partition(source.text, f"{home}/out", plugins=plugin("measure", "Measure", body))
    assert locate(home).names() == ["in.fa"]


def test_a_failure_or_a_death_between_the_renames_loses_nothing(home):
    output = locate(f"{home}/out")
    partition(write("old.fa", OLD), output.text)
    transaction = output.begin(None)
    with pytest.raises(ConfigError, match="another run is writing this output"):
        partition("old.fa", output.text)
    transaction.close(keep_work=False)
    (hidden := output.parent / ".out.papar").make_folder()
    output.move_to(hidden / "previous")
    with pytest.raises(InputError, match="is not a residue"):
        partition(write("bad.fa", ">a\nM\x01\n"), output.text)
    assert (problems(output), locate(home).names()) == ([], ["out"])


def test_a_name_service_whose_first_node_is_down_and_whose_second_falters(home, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)
    (locate(home) / "in.fa").put(NEW)
    with proxy(9870) as between:
        between.fault = lambda _: [None, BUSY, None, UNANSWERED, None][len(between.seen) % 5]
        nodes = {"a": "localhost:9", "b": between.url.removeprefix("http://")}
        addresses = {f"dfs.namenode.http-address.both.{n}": at for n, at in nodes.items()}
        settings(monkeypatch, **{"dfs.ha.namenodes.both": "a,b"}, **addresses)
        served = home.replace("localhost:8020", "both")
        for _ in range(3):
            assert partition(f"{served}/in.fa", f"{served}/out")["records"] == 70
    assert (problems(f"{home}/out"), locate(home).names()) == ([], ["in.fa", "out"])


def test_mistakes_are_named(home, monkeypatch):
    (source := locate(home) / "in.fa").put(NEW)
    with pytest.raises(InputError, match=f"^{home}/gone: No such file"):
        partition(f"{home}/gone", "out")
    with pytest.raises(ConfigError, match="a file is in the way"):
        partition(source.text, source.text)
    monkeypatch.setenv("HADOOP_USER_NAME", "stranger")
    with pytest.raises(
        InputError, match=r"answers 403 Permission denied: user=stranger[^\n]*kinit$"
    ):
        partition(source.text, f"{home}/out")
    settings(monkeypatch, **{"dfs.namenode.http-address": "0.0.0.0:9"})
    with pytest.raises(
        ConfigError, match=re.escape("set HADOOP_CONF_DIR, or write hdfs://NAMENODE")
    ):
        partition("hdfs:///in.fa", "out")
    monkeypatch.setenv("PAPAR_RETRIES", "0")
    with pytest.raises(PaparError, match=r"WebHDFS at http://localhost:9/.*Connection refused"):
        partition(source.text, "out")
