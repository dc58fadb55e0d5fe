import gzip
import io
import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import reference
import samples
from papar_blast import refresh
from papar_flows import ConfigError, InputError, PaparError
from papar_flows.storage.remote import client, lease
from papar_flows.storage.schemes import locate
from s3_server import SECRET
from sharding.cases import shard
from storage.proxy import BUSY, CUT, DENIED, UNANSWERED, proxy
from support import (
    operator,
    papar,
    parts,
    problems,
    run_all,
    run_here,
    start,
    wait_for,
    workflow,
    write,
)

pytestmark = pytest.mark.slow
NO_SERVER = os.environ["AWS_ENDPOINT_URL"]
OLD, NEW = samples.fasta(1, 50), samples.fasta(2, 70)


@pytest.fixture
def between(s3, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)
    with proxy(s3.server.port) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server


@pytest.fixture(autouse=True)
def leaves_no_upload(s3):
    yield
    assert not s3.server.unfinished_uploads()


def is_completion(request, name=""):
    return request.command == "POST" and "uploadId" in request.path and name in request.path


def partition(source, output, count=3, **options):
    return run_here("blast_partition", source, output, num_partitions=count, **options)


def test_a_file_a_folder_a_glob_and_an_output_are_read(s3):
    s3.put("in/", b"")
    s3.put("in/a b+é.fa", OLD)
    s3.put("in/b.fa.gz", gzip.compress(NEW))
    s3.put("in/_SUCCESS", b"x")
    s3.put("in2/other.fa", NEW)
    cases = {"in/a b+é.fa": OLD, "in": OLD + NEW, "in/": OLD + NEW, "in/*.gz": NEW}
    for source, content in (cases | {"in*/[ao]*.fa": OLD + NEW, "in?": NEW}).items():
        partition(s3 / source, s3 / "out", force=True)
        assert s3.parts() == reference.blast("blast_partition", content, 3), source
    run_here("blast_block", s3 / "out", "local", num_partitions=1)
    assert parts("local") == [b"".join(s3.parts())]
    run_here("blast_block", s3 / "out", s3 / "out", num_partitions=1, force=True)
    assert s3.parts() == parts("local")
    assert s3.keys("out") == ["out/manifest.json", "out/part-00000.fasta"]


def test_the_commands_take_an_output_there(s3):
    source, output = s3.put("in.fa", OLD), s3 / "out"
    words = ["run", "blast_block", source, output, "--num-partitions", 2, "--skip-unchanged"]
    papar(*words, "--direct")
    assert "nothing has changed" in papar(*words, "--direct").stderr
    assert papar("verify", output).stdout == f"{output}: whole; 2 files, 50 records\n"
    assert papar("report", output).stdout == f"{Path.cwd()}/out.html\n"
    assert "part-00001" in Path("out.html").read_text()
    assert json.loads(papar("inspect", output, "--json").stdout)["output"]["records"] == 50
    assert json.loads(papar("inspect", source, "--json").stdout)["format"] == "fasta"
    s3.put("out/part-00001.fasta", b">x\nM\n")
    assert f"{output}/part-00001.fasta: it has 5 bytes" in papar("verify", output, status=1).stderr


def test_each_rank_fetches_its_own_ranges_and_a_large_partition_goes_in_parts(s3, between):
    content = samples.fasta(3, 2000) * 50
    source = s3.put("in.fa", content)
    run_all(3, [("blast_block", source, s3 / "out", {"num_partitions": 1})])
    assert s3.parts() == [content]
    asked = [h["Range"] for verb, path, h in between.seen if verb == "GET" and "in.fa" in path]
    sizes = [int(stop) + 1 - int(at) for at, stop in (r[6:].split("-") for r in asked if r)]
    assert max(sizes) <= len(content) // 3
    assert len(content) <= sum(sizes) < len(content) + (3 << 20)
    assert sum("partNumber" in path and "part-00000" in path for _, path, _ in between.seen) == 3


def test_parquet_and_volumes_that_are_named_last(s3, blast):
    pq.write_table(pa.table({"k": [3, 1, 2]}), stored := io.BytesIO())
    run_here(workflow(operator("s", "Sort", key="k")), s3.put("t", stored.getvalue()), s3 / "out")
    assert pq.read_table(io.BytesIO(*s3.parts()))["k"].to_pylist() == [1, 2, 3]
    source, shards = write("in.fa", samples.fasta(1, 900)), "blastdb:volume_bytes=60000"
    for output in ("local", s3 / "db", s3 / "db"):
        partition(source, output, 2, output_format=shards, force=True)
    local = {f"db/{path.name}": path.read_bytes() for path in Path("local").glob("part-*")}
    assert len([name for name in local if name.endswith(".psq")]) > 2
    assert s3.contents("db/part-") == local


def test_a_listing_of_many_pages_is_whole(s3):
    names = [f"{n:04d}" for n in range(1100)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: s3.put(f"many/{name}", b""), names))
    assert locate(s3 / "many").names() == names


def test_failures_that_pass_change_nothing(s3, between):
    source, tries = s3.put("in.fa", NEW), Counter()
    partition(write("old.fa", OLD), s3 / "out", 4)
    for seed in range(2):
        draw = random.Random(seed)

        def fault(request, draw=draw):
            tries[key := request.command + request.path] += 1
            # An upload that was begun with its answer lost must still be found and aborted.
            return draw.choice([BUSY, CUT, UNANSWERED, *[None] * 6]) if tries[key] % 3 else None

        between.fault = fault
        partition(source, s3 / "out", force=True)
        assert s3.parts() == reference.blast("blast_partition", NEW, 3)
        assert len(s3.keys("out")) == 4


@pytest.mark.parametrize(
    "fails",
    [
        lambda request: "partNumber" in request.path and "part-00002" in request.path,
        lambda request: is_completion(request, "part-00001"),
        lambda request: is_completion(request, "manifest.json"),
    ],
    ids=["upload", "commit", "manifest"],
)
@pytest.mark.parametrize("earlier", [0, 2, 5])
def test_a_failed_run_leaves_the_earlier_output_as_it_was(s3, between, fails, earlier):
    if earlier:
        partition(write("old.fa", OLD), s3 / "out", earlier)
    before = s3.contents("out")
    between.fault = lambda request: DENIED if fails(request) else None
    with pytest.raises(PaparError, match=r"out/(part|manifest).*: the server answers 403"):
        partition(write("new.fa", NEW), s3 / "out", force=True)
    assert s3.contents("out") == before


@pytest.mark.parametrize(("earlier", "last"), [(0, "part-00001"), (2, "manifest"), (5, "journal")])
def test_the_next_run_repairs_what_a_killed_one_has_left(s3, between, earlier, last):
    if earlier:
        partition(write("old.fa", OLD), s3 / "out", earlier)
    before = s3.contents("out")
    words = ["run", "blast_partition", write("new.fa", NEW), s3 / "out", "--num-partitions", 3]
    with start(*words, "--direct", "--force") as process:

        def kill(request):
            if is_completion(request, last) or (
                request.command == "DELETE" and last in request.path
            ):
                process.kill()
                return BUSY
            return None

        between.fault = kill
        assert process.wait(60) < 0
    between.fault = lambda _: None
    assert s3.keys("out/.papar/lock")
    if last == "manifest":
        s3.put("a/part-0", OLD)
        for mixed in ("out", "out/part-*", "*/part-*", "[ao]*"):
            with pytest.raises(InputError, match="out: a run is replacing this output, or died"):
                partition(s3 / mixed, "local")
            with pytest.raises(InputError, match="out: a run is replacing this output, or died"):
                refresh(s3 / mixed, "store", 2, output_format="fasta", direct=True)
        with pytest.raises(ConfigError, match="--force replaces this earlier output"):
            partition("new.fa", s3 / "out")
        assert s3.contents("out") == before
    with pytest.raises(InputError, match="is not a residue"):
        partition(write("bad.fa", ">a\nM\x01\n"), s3 / "out", force=True)
    if last == "journal":  # the manifest was in place
        assert (s3.parts(), problems(s3 / "out")) == (
            reference.blast("blast_partition", NEW, 3),
            [],
        )
    else:
        assert s3.contents("out") == before


def test_an_earlier_manifest_of_the_other_name_does_not_outlive_a_commit(s3, between):
    partition(write("old.fa", OLD), s3 / "out", 2)
    between.fault = lambda r: DENIED if r.command == "DELETE" and "out/manifest" in r.path else None
    papar("shard", write("new.fa", NEW), s3 / "out", "--num-partitions", 3, "--direct", "--force")
    between.fault = lambda _: None
    assert s3.keys("out/manifest.json")
    assert partition(s3 / "out", "local")["records"] == 70
    shard("new.fa", s3 / "out", num_partitions=1)
    assert s3.keys() == ["out/_manifest.json", "out/part-00000.fasta"]


def test_dropped_files_in_folders_are_not_read_beside_the_new_ones(s3, between):
    source, hive = write("in.csv", "k,v\n1,a\n2,b\n2,c\n"), ["--hive", "k", "--direct", "--force"]
    shard(source, s3 / "out", hive="k", rows=1)
    between.fault = lambda r: DENIED if r.command == "DELETE" and "out/k" in r.path else None
    papar("shard", source, s3 / "out", *hive)
    between.fault = lambda _: None
    with pytest.raises(InputError, match="out: a run is replacing this output, or died"):
        shard(s3 / "out/k=2", rows=9)
    papar("shard", source, s3 / "out", *hive)
    assert shard(s3 / "out/k=2", rows=9)["records"] == 2


def test_a_large_copy_that_fails_leaves_no_upload(s3, between, monkeypatch):
    monkeypatch.setattr("s3fs.core.MANAGED_COPY_THRESHOLD", 100)
    partition(write("old.fa", OLD), s3 / "out")
    before = s3.contents("out")
    between.fault = lambda request: "x-amz-copy-source-range" in request.headers and BUSY
    with pytest.raises(PaparError, match="the server answers 503"):
        partition(write("new.fa", NEW), s3 / "out", force=True)
    assert s3.contents("out") == before


def test_an_interrupted_run_leaves_nothing(s3, between):
    words = ["run", "blast_block", write("in.fa", NEW), s3 / "out", "--num-partitions", 2]
    between.fault = lambda request: BUSY if "partNumber" in request.path else None
    with start(*words, "--direct") as process:
        wait_for(s3.server.unfinished_uploads)
        process.terminate()
        assert process.wait(60) == 130
    assert s3.keys() == []


def test_an_object_that_changes_fails_the_run(s3, between):
    source = s3.put("in.fa", OLD)

    def change(request):
        if "partNumber" in request.path:
            s3.put("in.fa", OLD.replace(b"A", b"C"))

    between.fault = change
    with pytest.raises(InputError, match=f"^{source}: the file changed during the run"):
        partition(source, s3 / "out")
    assert s3.keys() == ["in.fa"]


def test_one_run_at_a_time_unless_its_lease_has_expired(s3, monkeypatch):
    source, first = write("in.fa", OLD), locate(s3 / "out").begin(None)
    with pytest.raises(ConfigError, match="out: another run is writing this output"):
        partition(source, s3 / "out")
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", -5)
    partition(source, s3 / "out")
    (draft := first.new_draft() / "manifest.json").write_bytes(b"{}")
    with pytest.raises(PaparError, match="another took the output"):
        first.commit(draft.parent, True, draft.name)
    first.close(keep_work=False)
    partition(source, s3 / "out", force=True)
    assert (problems(s3 / "out"), len(s3.keys())) == ([], 4)


def test_a_lease_is_renewed(s3, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.1)
    transaction, lock = locate(s3 / "out").begin(None), locate(s3 / "out/.papar/lock")
    taken = lock.status().modified
    wait_for(lambda: lock.status().modified > taken, 10)
    transaction.close(keep_work=False)
    time.sleep(0.3)
    assert s3.keys() == []


def test_mistakes_are_named(s3, monkeypatch):
    source = s3.put("in.fa", OLD)
    s3.put("mine/notes", b"x")
    s3.put("bad.csv", b"a,b\n1,2\n3\n")
    for paths, message in {
        (s3 / "gone", "out"): f"{s3 / 'gone'}: No such file or directory",
        (s3 / "*.gz", "out"): f"{s3 / '*.gz'}: no file with data matches this",
        ("s3://no-such-bucket/in", "out"): 'there is no bucket "no-such-bucket"',
        (source, "s3://no-such-bucket/out"): 'there is no bucket "no-such-bucket"',
        (source, s3 / ""): "a bucket cannot be replaced whole",
        (source, s3 / "mine"): "is not empty, and is not an earlier output",
        (source, s3 / "a//b"): "can have no doubled slash",
        (source, source): "a file is in the way",
        (s3 / "bad.csv", "out"): f"{s3 / 'bad.csv'}:1: this is not FASTA",
        ("s3://key:se/cret@bucket/in", "out"): "an s3:// address takes no keys; set",
        ("s3://127.0.0.1:9000/bucket/in", "out"): "a server goes in AWS_ENDPOINT_URL",
    }.items():
        with pytest.raises((ConfigError, InputError), match=re.escape(message)):
            partition(*paths)
    with pytest.raises(ConfigError, match="a store must lie on a file system"):
        refresh(source, s3 / "store", 1, direct=True)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "answers 403" in papar("verify", s3 / "out", status=2).stderr
    monkeypatch.setenv("AWS_ENDPOINT_URL", NO_SERVER)
    said = papar("verify", s3 / "out", status=1, env={"PAPAR_RETRIES": "4"}).stderr
    assert said.count("(Connection refused); trying again") == 1
    assert "cannot be reached (Connection refused), in 5 tries" in said
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(ConfigError, match='needs the extra "s3"'):
        partition(source, "out")


def test_a_profile_or_no_credentials_at_all(s3, monkeypatch):
    source = s3.put("in.fa", OLD)
    lines = (
        f"{name.lower()} = {os.environ[name]}"
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    )
    monkeypatch.setenv(
        "AWS_SHARED_CREDENTIALS_FILE", str(write("keys", "\n".join(["[mine]", *lines])).absolute())
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(ConfigError, match="there are no credentials"):
        partition(source, "out")
    monkeypatch.setenv("AWS_PROFILE", "mine")
    partition(source, "by-profile")
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    policy = {
        "Version": "2012-10-17",
        "Statement": [{**rule, "Resource": f"arn:aws:s3:::{s3.name}/*"}],
    }
    s3.server.client.put_bucket_policy(Bucket=s3.name, Policy=json.dumps(policy))
    monkeypatch.delenv("AWS_PROFILE")
    monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "true")
    partition(source, "public")
    assert parts("by-profile") == parts("public") == reference.blast("blast_partition", OLD, 3)


@pytest.mark.xdist_group("server")
def test_no_secret_reaches_a_manifest_a_log_or_prefect(s3, ui):
    s3.put("signed.fa", OLD)
    address = s3.server.client.generate_presigned_url(
        "get_object", {"Bucket": s3.name, "Key": "signed.fa"}
    )
    signature = re.search(r"Signature=([^&]+)", address)[1]
    words = ["run", "blast_partition", address, s3 / "out", "--num-partitions", 3, "--ranks", 2]
    done = papar(*words, "--keep-work", "--work-dir", "work", env=ui[1])
    assert s3.parts() == reference.blast("blast_partition", OLD, 3)
    run = ui[0].flow_run("signed.fa to out")
    kept = [path.read_bytes() for path in Path("work").rglob("*") if path.is_file()]
    told = [done.stderr, s3.get("out/manifest.json"), run, ui[0].logs(run), kept]
    told += [ui[0].post(f"{kind}/filter") for kind in ("events", "artifacts", "task_runs")]
    assert signature not in str(told)
    assert SECRET not in str(told)


def test_a_store_follows_a_source_there(s3, between, blast):
    def fetched():
        paths = {path for verb, path, _ in between.seen if verb == "GET" and "?" not in path}
        between.seen.clear()
        return sorted(path.rpartition("/")[2] for path in paths)

    s3.put("in/a.fa", OLD)
    made = refresh(s3 / "in", "store", 2, direct=True)
    assert (made["records"], made["arguments"]["source"], fetched()) == (50, s3 / "in", ["a.fa"])
    assert (refresh(s3 / "in", "store", direct=True), fetched()) == (None, [])
    s3.put("in/b.fa", NEW)
    assert (refresh(s3 / "in", "store", direct=True)["added"], fetched()) == (70, ["b.fa"])
    for name, content in {"a": OLD, "b": NEW}.items():
        partition(write("week.fa", content), s3 / f"weeks/{name}")
    assert refresh(s3 / "weeks/*", "both", 2, direct=True)["records"] == 120
    s3.put("lake/_id=1/a.fa", OLD)
    s3.put("lake/b/c/a.fa", NEW)
    assert refresh(s3 / "lake", "nested", 2, direct=True)["records"] == 120
    words = ["makeblastdb", "-in", write("new.fa", NEW), "-dbtype", "prot", "-out", "made/db"]
    subprocess.run(words, check=True, capture_output=True)
    for path in Path("made").iterdir():
        s3.put(f"dbs/{path.name}", path.read_bytes())
    s3.put("dbs/db2.psq", b"another's")
    s3.put("release/db.tar.gz", Path(shutil.make_archive("db", "gztar", "made")).read_bytes())
    for number, source in enumerate(("dbs/db", "release/db.tar.gz", "release")):
        made = refresh(s3 / source, f"store{number}", 2, direct=True)
        assert (made["records"], made["arguments"]["source"]) == (70, s3 / source)
        assert "db2.psq" not in fetched()
    with pytest.raises(InputError, match=f"^{s3 / 'dbs/gone'}: No such file"):
        refresh(s3 / "dbs/gone", "none", 2, direct=True)
