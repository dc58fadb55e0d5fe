"""Mirroring a release, from a server on loopback and from archives on disk."""

import base64
import gzip
import json
import os
import pty
import shutil
import signal
import ssl
import subprocess
import sys
import tarfile
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import blastplus
from ncbi_server import Cut, Proxy, Server, Stall, members, pack, publish, taxonomy
from papar_blast.mirroring import server as requests
from papar_blast.mirroring.mirror import is_release, mirrored, remove_others
from papar_flows import ConfigError, InputError, PaparError
from papar_flows.storage.writers import stamps
from support import ROOT, wait_for, write

OLD, NEW = blastplus.families(1, 270), blastplus.families(2, 150)
ARCHIVES = [f"db.{n:02d}.tar.gz" for n in range(3)]
HOME = Path("mirror/db.mirror")
PROGRAM = """
import pathlib, sys
from papar_blast.mirroring.mirror import mirrored
from papar_flows import PaparError
try:
    with mirrored(sys.argv[1], pathlib.Path(sys.argv[2]), quiet=False):
        pass
except PaparError as error:
    sys.exit(str(error))
"""
KILLS = """
import pathlib, shutil, subprocess, sys
from killing import at_every_step
from papar_blast.mirroring.mirror import mirrored
def prepare():
    shutil.rmtree("mirror", ignore_errors=True)
    shutil.copytree("saved", "mirror")
def work():
    with mirrored(sys.argv[1], pathlib.Path("mirror"), quiet=True):
        pass
for _ in at_every_step(prepare, work):
    work()
    subprocess.run(["diff", "-r", "-x", ".inventory.json", "mirror", "expected"], check=True)
"""


@pytest.fixture(scope="module")
def releases(blast, tmp_path_factory):
    """Three volumes, and a week later two."""
    folder = tmp_path_factory.mktemp("releases")
    publish(folder / "old", b"".join(OLD), volume="10KB")
    publish(folder / "new", b"".join(NEW), volume="10KB", updated="2026-01-11")
    return folder


@pytest.fixture
def site(releases, monkeypatch):
    monkeypatch.setattr(requests, "BACKOFF_SECONDS", (0, 0, 0))
    with Server(shutil.copytree(releases / "old", "site")) as server:
        yield server


def mirror(source, folder="mirror", quiet=True):
    with mirrored(str(source), Path(folder), quiet=quiet) as release:
        return release


def command(source, folder="mirror"):
    return [sys.executable, "-c", PROGRAM, source, folder]


def holds(release, records):
    return blastplus.dump(release.database, "%s") == sorted(r.split()[-1].decode() for r in records)


def put(release):
    shutil.copytree(release, "site", dirs_exist_ok=True)


def ranges(site, name):
    return [headers["Range"] for asked, headers in site.requests if asked == name]


def test_a_release_is_mirrored_once_and_replaced_by_a_smaller_one(site, releases, capsys):
    release = mirror(site.url(), quiet=False)
    assert holds(release, OLD)
    assert release.description == {
        "name": "db",
        "source": site.url(),
        "updated": "2026-01-04T00:00:00",
        "sequences": len(OLD),
        "letters": sum(len(record.split()[-1]) for record in OLD),
    }
    assert site.downloads() == ARCHIVES
    said = capsys.readouterr().err
    assert "kB at the peak" in said and "unpacked (3 of 3)" in said
    assert (HOME / "taxdb.btd").read_bytes() == taxonomy()["taxdb.btd"]
    assert not list(HOME.rglob("*.tar.gz*"))
    before = stamps(HOME.iterdir())
    assert mirror(site.url(), quiet=False) == release
    assert (site.downloads(), stamps(HOME.iterdir()), capsys.readouterr().err) == ([], before, "")
    mine = [write("mirror/db.02.pin", "mine"), write(HOME / "notes", "mine")]
    put(releases / "new")
    assert holds(mirror(site.url()), NEW)
    assert site.downloads() == ARCHIVES[:2]
    assert not list(HOME.glob("db.02.*"))
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_only_the_archives_that_changed_or_whose_files_were_lost_are_fetched(site):
    mirror(site.url())
    site.downloads()
    (HOME / "db.01.psq").unlink()
    assert holds(mirror(site.url()), OLD)
    assert site.downloads() == [ARCHIVES[1]]
    # The archive that supplied the shared files no longer has them.
    last = site.folder / ARCHIVES[2]
    pack(last, {name: data for name, data in members(last).items() if name.startswith("db.02")})
    assert holds(mirror(site.url()), OLD)
    assert site.downloads() == ARCHIVES[1:]


@pytest.mark.parametrize("source", ["site", "site/db-prot-metadata.json"])
def test_archives_on_disk_are_unpacked_once_and_left_alone(site, source):
    theirs = stamps(site.folder.iterdir())
    release = mirror(source, "site")
    assert holds(release, OLD)
    assert release.description["updated"] == "2026-01-04T00:00:00"
    assert theirs.items() <= stamps(site.folder.iterdir()).items()
    before = stamps(release.database.parent.glob("[!.]*"))
    (site.folder / ARCHIVES[0]).touch()
    mirror(source, "site")
    assert stamps(release.database.parent.glob("[!.]*")) == before


def test_one_archive_may_hold_a_folder_and_a_database_of_another_name(site):
    publish("dna", b">a\nACGT\n", "tiny", "nucl")
    files = members("dna/tiny.tar.gz")
    pack("site/week1.tar.gz", {f"./v1/{name}": content for name, content in files.items()})
    assert holds(mirror(site.url("week1.tar.gz"), "store/.mirror"), [b">a\nACGT\n"])
    Path("site/week1.tar.gz").rename("week2.tgz")
    release = mirror("week2.tgz", "store/.mirror")
    assert release.description["name"] == "tiny" and len(os.listdir("store/.mirror")) == 2
    remove_others(Path("store/.mirror"), release)
    assert os.listdir("store/.mirror") == ["week2.mirror"]


@pytest.mark.parametrize("name", ARCHIVES[:2])
def test_one_archive_of_several_is_refused_and_displaces_nothing(site, name):
    mirror(site.url())
    site.downloads()
    for source in (site.url(name), str(site.folder / name)):
        with pytest.raises(InputError, match=r"part of a release|none of these archives has"):
            mirror(source)
    site.downloads()
    mirror(site.url())
    assert not site.downloads()


def test_a_later_volume_alone_is_refused_whatever_its_archive_is_named(site):
    pack(
        "db.11.tar.gz",
        {n: c for n, c in members(site.folder / ARCHIVES[1]).items() if "db.01" in n},
    )
    with pytest.raises(InputError, match="part of a release, from its volume 1 on"):
        mirror("db.11.tar.gz")


def test_a_password_may_be_in_netrc(site, monkeypatch):
    write("home/.netrc", "machine 127.0.0.1 login ann password secret\n").chmod(0o600)
    monkeypatch.setenv("HOME", os.path.abspath("home"))
    mirror(site.url())
    sent = {headers["Authorization"] for _, headers in site.requests}
    assert sent == {f"Basic {base64.b64encode(b'ann:secret').decode()}"}


def test_releases_are_told_from_other_sources(site):
    write("fasta/a.fa.gz", "")
    write("unpacked/db-prot-metadata.json", "{}")
    write("unpacked/taxdb.tar.gz", "")
    sources = [site.url(), "site", "site/db-prot-metadata.json", "site/db.00.tar.gz"]
    assert all(map(is_release, sources))
    assert not any(map(is_release, ["fasta", "fasta/a.fa.gz", "unpacked", "absent.tar.gz", "db"]))
    with pytest.raises(ConfigError, match=r"^gs://bucket/db: gs:// is not supported; name an http"):
        is_release("gs://key:secret@bucket/db")
    with pytest.raises(ConfigError, match=r"at https://ftp.ncbi.nlm.nih.gov/blast/db/nr.tar.gz$"):
        is_release("ftp://ftp.ncbi.nlm.nih.gov/blast/db/nr.tar.gz")


@pytest.mark.parametrize("has_ranges", [True, False])
def test_broken_downloads_and_server_errors_are_tried_again(site, has_ranges):
    site.ranges = has_ranges
    site.faults["db-prot-metadata.json"] = [503, Cut(9)]
    site.faults[ARCHIVES[0]] = [500, *(Cut(100 + n) for n in range(5)), (429, {"Retry-After": 0})]
    assert holds(mirror(site.url()), OLD)
    assert ranges(site, ARCHIVES[0])[-1] == ("bytes=510-" if has_ranges else "bytes=104-")


def test_a_later_run_resumes_where_a_failing_server_stopped(site):
    site.faults[ARCHIVES[0]] = [Cut(1000), 502, 502, 502]
    with pytest.raises(PaparError, match=r"db.00.tar.gz: the server answers 502 .* in 4 tries"):
        mirror(site.url())
    site.requests.clear()
    assert holds(mirror(site.url()), OLD)
    (headers,) = (headers for name, headers in site.requests if name == ARCHIVES[0])
    assert headers["Range"] == "bytes=1000-" and headers["If-Range"].startswith('"')


@pytest.mark.parametrize("size", [10, 1 << 20])
def test_a_spoiled_part_of_a_download_is_fetched_again(site, size):
    site.faults[ARCHIVES[0]] = [Cut(1000), 403]
    with pytest.raises(InputError, match="403"):
        mirror(site.url())
    next(HOME.rglob(ARCHIVES[0])).write_bytes(bytes(size))
    assert holds(mirror(site.url()), OLD)


@pytest.mark.slow
def test_a_killed_run_is_finished_without_fetching_anything_twice(site):
    site.faults[ARCHIVES[1]] = [Stall(2000)]
    with subprocess.Popen(command(site.url()), stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: len(list(HOME.glob("*.psq"))) == 2)
            wait_for(lambda: len(os.listdir(HOME / ".incoming")) == 1)
            wait_for(lambda: [path.stat().st_size for path in HOME.rglob("*.gz")] == [2000])
        finally:
            process.kill()
    site.requests.clear()
    assert holds(mirror(site.url()), OLD)
    assert (ranges(site, ARCHIVES[1]), site.downloads()) == (["bytes=2000-"], [ARCHIVES[1]])


@pytest.mark.parametrize("is_remote", [True, False])
def test_a_wrong_md5_is_refused(site, releases, is_remote):
    source = site.url() if is_remote else "site"
    write("site/db.01.tar.gz.md5", f"{'0' * 32}  db.01.tar.gz\n")
    with pytest.raises(InputError, match=r"db.01.tar.gz: its md5 is \w{32}, but .* says 0{32}"):
        mirror(source)
    assert not list(HOME.rglob("db.01.p*"))
    put(releases / "old")
    assert holds(mirror(source), OLD)


def test_a_release_that_changes_half_way_is_refused(site, releases):
    site.faults[ARCHIVES[1]] = [Cut(500), lambda: put(releases / "new")]
    with pytest.raises(InputError, match="the release changed while it was being mirrored"):
        mirror(site.url())
    assert holds(mirror(site.url()), NEW)


def test_a_server_that_has_half_of_each_release_is_refused(site, releases):
    for file in (releases / "new").glob("db.01.*"):
        shutil.copy(file, "site")
    for _ in range(2):
        with pytest.raises(InputError, match=r"db.01.pin: it has .* half way between two releases"):
            mirror(site.url())
    assert site.downloads() == ARCHIVES


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("../../escaped", tarfile.REGTYPE, "would land outside"),
        ("{here}/escaped", tarfile.REGTYPE, "would land outside"),
        ("db.pin", tarfile.SYMTYPE, "is a link"),
        ("db.pin", tarfile.LNKTYPE, "is a link"),
        ("db.pin", tarfile.FIFOTYPE, "is a device or a pipe"),
        ("db\x1b[2J", tarfile.REGTYPE, r'"db\\x1b\[2J" has a name'),
    ],
)
def test_only_plain_files_inside_the_mirror_are_unpacked(name, kind, cause):
    member = tarfile.TarInfo(name.format(here=Path.cwd()))
    member.type, member.linkname = kind, "db.phr"
    pack("db.tar.gz", {"db.phr": b"x", "odd": member})
    with pytest.raises(InputError, match=f"db.tar.gz: the member .*{cause}"):
        mirror("db.tar.gz")
    assert sorted(os.listdir()) == ["db.tar.gz", "db.tar.gz.md5"]


def test_what_is_no_whole_release_is_refused_by_name(site):
    write("site/page.json", "<html>")
    write("site/odd.json", json.dumps({"files": ["ftp://host/.."]}))
    write("cut.tar.gz", (site.folder / ARCHIVES[0]).read_bytes()[:-5])
    write("noise.tar.gz", (site.folder / ARCHIVES[0]).read_bytes()[:40] + bytes(range(255, 0, -1)))
    pack("text.tar.gz", {"a.fa": b">a\nM\n"})
    shutil.copy("site/db-prot-metadata.json", ".")
    for source, message in {
        site.url("absent.json"): "absent.json: the server answers 404",
        site.url("page.json"): "page.json: this is not a database's metadata",
        site.url("odd.json"): 'it lists "..", which is not a .tar.gz archive',
        "cut.tar.gz": "cut.tar.gz: this is not a whole .tar.gz archive",
        "noise.tar.gz": "noise.tar.gz: this is not a whole .tar.gz archive",
        "text.tar.gz": "there is no BLAST database in it",
        "site/db.00.tar.gz": "db needs db.01.pin, which none of these archives has",
        "db-prot-metadata.json": "db.00.tar.gz: there is no such file, but db-prot-metadata.json",
        ".": r"the archives of 3 databases \(cut, noise, text\)",
    }.items():
        with pytest.raises(InputError, match=message):
            mirror(source)


@pytest.mark.parametrize(
    "harm",
    [
        lambda tar, at: tar[:at] + b"?" + tar[at + 1 :],
        lambda tar, at: tar[: at + 100],
        lambda tar, at: tar[:at],
        lambda tar, at: tar[:at] + bytes(1024) + tar[at:],
    ],
    ids=["damaged header", "cut header", "cut between members", "two archives"],
)
def test_a_whole_gzip_of_a_damaged_tar_is_refused(harm):
    pack("whole.tar.gz", {"db.pin": b"x", "taxdb.btd": b"y"})
    write(
        "db.tar.gz", gzip.compress(harm(gzip.decompress(Path("whole.tar.gz").read_bytes()), 1024))
    )
    with pytest.raises(InputError, match=r"not a whole \.tar\.gz .* past byte 1,024 of the tar"):
        mirror("db.tar.gz")


def test_a_file_that_the_mirror_did_not_write_is_not_replaced(site):
    mine = write(HOME / "db.01.psq", "mine")
    with pytest.raises(ConfigError, match=r"db.01.psq: the mirror did not write this"):
        mirror(site.url())
    assert mine.read_text() == "mine"


def test_a_proxy_is_used_and_credentials_are_sent_but_never_shown(site, monkeypatch):
    source = site.url().replace("//", "//ann:p%40ss@") + "?token=secret"
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Proxy(site) as proxy:
        monkeypatch.setenv("http_proxy", proxy.address)
        assert mirror(source).description["source"] == site.url()
        assert len(proxy.requests) == len(site.requests)
        assert all(path.endswith("?token=secret") for path, _ in proxy.requests)
        sent = {headers["Authorization"] for _, headers in site.requests}
        assert sent == {f"Basic {base64.b64encode(b'ann:p@ss').decode()}"}
        proxy.requests.clear()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        site.faults["db-prot-metadata.json"] = [403]
        with pytest.raises(InputError) as error:
            mirror(source)
        assert str(error.value) == f"{site.url()}: the server answers 403 Forbidden"
        assert not proxy.requests


@pytest.mark.slow
def test_https_needs_a_trusted_certificate_and_is_not_left_for_http(site, need, monkeypatch):
    make = "req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test -addext"
    blastplus.run(need("openssl"), *make.split(), "subjectAltName=IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    secure = Server("site")
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    with secure:
        source = secure.url().replace("http:", "https:")
        with pytest.raises(InputError, match="certificate verify failed"):
            mirror(source)
        monkeypatch.setenv("SSL_CERT_FILE", "cert")
        secure.faults[ARCHIVES[0]] = [(302, {"Location": f"/moved/{ARCHIVES[0]}"}), Cut(100)]
        assert holds(mirror(source), OLD)
        secure.faults["db-prot-metadata.json"] = [(302, {"Location": site.url()})]
        with pytest.raises(InputError, match="http"):
            mirror(source)
    assert not site.requests


def test_a_shared_mirror_does_not_change_under_its_reader(site, releases, capsys):
    other = threading.Thread(target=mirror, args=[site.url(), Path("mirror").absolute(), False])
    with mirrored(site.url(), Path("mirror"), quiet=True) as release:
        other.start()
        wait_for(lambda: "waiting for another refresh" in capsys.readouterr().err)
        put(releases / "new")
        assert holds(release, OLD)
    other.join()
    assert holds(release, NEW)


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_work_that_the_next_run_finishes(site, releases):
    mirror(site.url(), "saved")
    put(releases / "new")
    mirror(site.url(), "expected")
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([sys.executable, "-c", KILLS, site.url()], env=environment, check=True)


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_a_stalled_server(site):
    site.faults[ARCHIVES[1]] = [Stall(2000)] * 99
    with subprocess.Popen(command(site.url()), stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: len(list(HOME.glob("*.psq"))) == 2)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert len(ranges(site, ARCHIVES[1])) == 1


@pytest.mark.slow
def test_a_terminal_shows_bars(site):
    ours, theirs = pty.openpty()
    site.faults[ARCHIVES[0]] = [503]
    shown = b""
    with subprocess.Popen(command(site.url()), stderr=theirs, env={**os.environ, "TERM": "xterm"}):
        os.close(theirs)
        with suppress(OSError):
            while text := os.read(ours, 1 << 16):
                shown += text
    os.close(ours)
    assert b"db.00.tar.gz: downloading" in shown and b"Traceback" not in shown


@pytest.mark.slow
def test_a_full_disk_is_one_error_and_the_next_run_finishes(site, need):
    need("unshare", ["unshare", "-m", "true"])
    script = """
        mkdir small; mount -t tmpfs -o size=8k none small
        for size in 40k 100k 160k 2m; do "$@" 2>&1 | tail -1; mount -o remount,size=$size small; done
        "$@" && cp -a small/. mirror
    """
    words = ["unshare", "-m", "sh", "-c", script, "sh", *command(site.url(), "small")]
    lines = blastplus.run(*words).splitlines()
    assert [line.partition(": ")[2] for line in lines] == [
        "cannot write: No space left on device"
    ] * 4
    site.downloads()
    assert holds(mirror(site.url()), OLD)
    assert not site.downloads()
