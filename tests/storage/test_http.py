import base64
import gzip
import json
import os
import re
import ssl
import subprocess
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import reference
import samples
from papar_blast import refresh
from papar_flows import ConfigError, InputError, PaparError
from papar_flows.base.printing import without_secrets
from papar_flows.storage.remote import client, http
from papar_flows.storage.schemes import locate
from storage.proxy import BUSY, CUT, SILENT, proxy, serving
from support import manifest, papar, parts, problems, run_here, write

FIRST, SECOND = samples.fasta(1, 2000), samples.fasta(2, 70)


class Files(SimpleHTTPRequestHandler):
    """Python's own server, which knows no ranges; with what some tests need."""

    def do_GET(self):
        site, path = self.server, Path(self.translate_path(self.path))
        if not site.allows(self):
            self.send_error(401)
        elif site.has_ranges and path.is_file() and "Range" in self.headers:
            start, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            content = path.read_bytes()
            piece = content[start : last + 1]
            self.send_response(206 if piece else 416)
            self.send_header(
                "Content-Range", f"bytes {start}-{start + len(piece) - 1}/{len(content)}"
            )
            self.send_header("Content-Length", len(piece))
            self.send_header("ETag", f'"{hash(content)}"')
            self.end_headers()
            self.wfile.write(piece)
        else:
            super().do_GET()

    def send_header(self, name, value):
        if name not in self.server.omits:
            super().send_header(name, value)

    def log_message(self, *_):
        pass


def new_site():
    site = ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=os.path.abspath("site")))
    site.has_ranges, site.omits, site.allows = False, (), lambda _: True
    site.handle_error = lambda *_: None  # a client hangs up when it has what it needs
    return site


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)
    write("site/in/a b.fa", FIRST)
    write("site/in/b.fa.gz", gzip.compress(SECOND))
    write("site/in/empty.fa", "")
    with serving(new_site()) as server:
        yield server


def partition(source, output="out", **options):
    return run_here("blast_partition", source, output, num_partitions=3, force=True, **options)


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_file_a_folder_a_glob_and_an_output_are_read(site, has_ranges):
    site.has_ranges = has_ranges
    cases = {"in/a b.fa": FIRST, "in/a%20b.fa": FIRST, "in": FIRST + SECOND, "in/*.gz": SECOND}
    for source, content in (cases | {"in/": FIRST + SECOND}).items():
        partition(f"{site.url}/{source}", "site/out")
        assert parts("site/out") == reference.blast("blast_partition", content, 3), source
    assert not problems(f"{site.url}/out")
    run_here("blast_block", f"{site.url}/out/", "again", num_partitions=1)
    assert parts("again") == [b"".join(parts("site/out"))]


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_broken_transfer_goes_on_where_it_was(site, has_ranges, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(http, "_file_system", http._file_system.__wrapped__)
    site.has_ranges, requests = has_ranges, Counter()
    with proxy(site.server_address[1]) as between:

        def fault(request):
            requests[request.path] += 1
            return (
                SILENT if len(between.seen) == 2 else [None, BUSY, CUT][requests[request.path] % 3]
            )

        between.fault = fault
        with locate(f"{between.url}/in/a b.fa").open() as file:
            assert file.read() == FIRST
        partition(f"{between.url}/in/a b.fa")
        assert parts() == reference.blast("blast_partition", FIRST, 3)
        between.fault = lambda _: BUSY
        with pytest.raises(PaparError, match=r"answers 503 Service Unavailable, in 9 tries"):
            partition(f"{between.url}/in/a b.fa")


def test_a_file_that_changes_fails_the_run(site):
    site.has_ranges, seen = True, []

    def change(request):
        seen.append(request.headers["Range"])
        if (
            seen[-1] == f"bytes=0-{(len(FIRST) >> 16 << 16) - 1}"
        ):  # the rank's, and not the planner's
            write("site/in/a b.fa", FIRST.replace(b"A", b"C"))
        return True

    site.allows = change
    with pytest.raises(InputError, match=r"a b.fa: the file changed during the run"):
        partition(f"{site.url}/in/a b.fa")
    assert not Path("out").exists()


def test_a_password_and_a_query_are_sent_but_not_kept(site, monkeypatch):
    login = f"Basic {base64.b64encode(b'ann:s3cret').decode()}"
    site.allows = lambda r: r.headers["Authorization"] == login and r.path.endswith("?t=t0ken")
    plain = f"{site.url}/in/b.fa.gz"
    with pytest.raises(
        InputError, match=r"answers 401 Unauthorized; a password goes in ~/.netrc"
    ) as no:
        partition(f"{plain}?t=t0ken")
    partition(plain.replace("//", "//ann:s3cret@") + "?t=t0ken", keep_work=True)
    assert manifest()["arguments"]["input_path"] == plain
    kept = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not re.search("s3cret|t0ken", f"{kept}{no.value}")
    with pytest.raises(InputError, match="answers 401"):
        partition(plain)
    monkeypatch.setenv(
        "NETRC", str(write("netrc", "machine 127.0.0.1 login ann password s3cret").absolute())
    )
    partition(f"{plain}?t=t0ken")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:se/c@ret@h/f.fa?sig=1", "https://h/f.fa"),
        ("http://h:80/me@home/f.fa", "http://h:80/me@home/f.fa"),
        ("http://[::1]:80/me@home", "http://[::1]:80/me@home"),
        ("hadoop:archive=http://me:pw@h/e.tar?sig=1", "hadoop:archive=http://h/e.tar"),
        ("s3://b/k?.fa?X-Amz-Signature=1", "s3://b/k?.fa"),
        ("s3://b/k?.fa", "s3://b/k?.fa"),
        ("what?", "what?"),
    ],
)
def test_an_address_is_shown_without_its_secrets(text, shown):
    assert without_secrets(text) == shown


def test_another_query_may_be_another_file(site):
    assert len({locate(f"{site.url}/in/b.fa.gz?id={id}").status().stamp for id in "aab"}) == 2


def test_a_new_signature_is_no_change(site):
    site.has_ranges, address = True, f"{site.url}/in/b.fa.gz?signature="
    assert len({partition(address + each)["fingerprint"] for each in "ab"}) == 1


def test_report_and_inspect_take_an_address(site):
    partition("site/in", "site/out")
    assert "part-00002" in Path(papar("report", f"{site.url}/out").stdout.strip()).read_text()
    inspected = json.loads(papar("inspect", f"{site.url}/out", "--json").stdout)
    assert (inspected["format"], inspected["output"]["records"]) == ("fasta", 2070)


def test_what_a_server_does_not_say_is_not_assumed(site):
    words = ["run", "blast_block", f"{site.url}/in/b.fa.gz", "out", "--num-partitions", 2]
    site.omits = ["Last-Modified"]
    for _ in range(2):
        assert "cannot be seen, so the run" in papar(*words, "--direct", "--skip-unchanged").stderr
    site.omits = ["Content-Length"]
    with pytest.raises(InputError, match="the server does not say how large it is"):
        partition(words[2])


def test_mistakes_are_named(site):
    with pytest.raises(InputError, match=f"^{site.url}/gone.fa: No such file"):
        partition(f"{site.url}/gone.fa")
    with pytest.raises(InputError, match="the server does not speak TLS"):
        partition(f"{site.url.replace('http', 'https')}/in")
    with pytest.raises(ConfigError, match="a web server takes no output"):
        partition("site/in", f"{site.url}/out")
    with pytest.raises(ConfigError, match=r"^an http:// or https:// address has no valid host"):
        partition("http://ann:pass/word@127.0.0.1/in.fa")


@pytest.mark.slow
def test_https_needs_a_trusted_certificate(need):
    words = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
    command = [need("openssl"), *words.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, check=True, capture_output=True)
    write("site/in.fa", SECOND)
    context, site = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), new_site()
    context.load_cert_chain("cert", "key")
    site.socket = context.wrap_socket(site.socket, server_side=True)
    with serving(site):
        words = ["run", "blast_block", f"{site.url.replace('http', 'https')}/in.fa", "out"]
        words += ["--num-partitions", 1, "--direct"]
        assert "certificate is not trusted" in papar(*words, status=2).stderr
        papar(*words, env={"SSL_CERT_FILE": os.path.abspath("cert")})
    assert parts() == [SECOND]


@pytest.mark.slow
def test_a_store_follows_a_fasta_file(site):
    site.has_ranges, source = True, f"{site.url}/in/b.fa.gz"
    made = refresh(f"{source}?key=hidden", "store", 2, output_format="fasta", direct=True)
    assert (made["records"], made["arguments"]["source"]) == (70, source)
    assert refresh(source, "store", direct=True) is None
    write("site/in/b.fa.gz", gzip.compress(SECOND + b">new\nMKV\n"))
    assert refresh(source, "store", direct=True)["added"] == 1
