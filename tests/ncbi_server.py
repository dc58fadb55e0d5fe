"""A stand-in for NCBI on loopback: archives in its layout, and a server and a proxy for them."""

import hashlib
import http.client
import io
import json
import re
import struct
import sys
import tarfile
import tempfile
import threading
from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import blastplus

LOOPBACK = "127.0.0.1"
SPECIES = {9606: ("Homo sapiens", "human"), 10090: ("Mus musculus", "house mouse")}


def taxonomy(species=SPECIES):
    """Taxonomy files from which BLAST+ gives the ``ssciname`` of these taxids."""
    entries, names = b"", b""
    for taxid, (scientific, common) in sorted(species.items()):
        entries += struct.pack(">II", taxid, len(names))
        names += f"{scientific}\t{common}\tanimals\tEukaryota".encode()
    return {"taxdb.bti": struct.pack(">II16x", 0x8739, len(species)) + entries, "taxdb.btd": names}


def pack(path, members):
    """Write an archive and its md5. ``members`` has bytes, or a ``TarInfo``, by name."""
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, content in members.items():
            if isinstance(content, tarfile.TarInfo):
                archive.addfile(content)
                continue
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    md5 = hashlib.md5(Path(path).read_bytes()).hexdigest()
    Path(f"{path}.md5").write_text(f"{md5}  {Path(path).name}\n")


def members(path):
    """The content of an archive's files, by name."""
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def publish(folder, fasta, name="db", dbtype="prot", *options, volume=None, updated="2026-01-04"):
    """Put a release of ``fasta`` in ``folder``, in place of any earlier; return its metadata's path.

    ``options`` are makeblastdb's, beside ``-parse_seqids``; ``volume`` is a size such as ``"10KB"``.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if not any(str(option).startswith("-taxid") for option in options):
        options = (*options, "-taxid", 9606)
    with tempfile.TemporaryDirectory() as scratch:
        sizes = ("-max_file_sz", volume) if volume else ()
        blastplus.make(fasta, Path(scratch, name), dbtype, "-parse_seqids", *sizes, *options)
        info = blastplus.run("blastdbcmd", "-db", Path(scratch, name), "-info")
        files = {path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}
    totals = re.search(r"([\d,]+) sequences; ([\d,]+) total", info).groups()
    sequences, letters = (int(total.replace(",", "")) for total in totals)
    volumes = [file[:-4] for file in files if file.endswith(f".{dbtype[0]}in")]
    shared = taxonomy()
    if alias := files.pop(f"{name}.{dbtype[0]}al", None):
        shared[f"{name}.{dbtype[0]}al"] = alias + f"NSEQ {sequences}\nLENGTH {letters}\n".encode()
    for old in folder.glob(f"{name}.*tar.gz*"):
        old.unlink()
    for stem in volumes:
        stems = (stem, name) if stem == volumes[0] else (stem,)
        own = {file: content for file, content in files.items() if file[:-4] in stems}
        pack(folder / f"{stem}.tar.gz", own | shared)
    archives = [folder / f"{stem}.tar.gz" for stem in reversed(volumes)]
    described = {
        "dbname": name,
        "dbtype": "Protein" if dbtype == "prot" else "Nucleotide",
        "description": "t",
        "number-of-sequences": sequences,
        "number-of-letters": letters,
        "last-updated": f"{updated}T00:00:00",
        "bytes-total": sum(map(len, (files | shared).values())),
        "bytes-total-compressed": sum(path.stat().st_size for path in archives),
        "files": [f"ftp://ftp.ncbi.invalid/blast/db/{path.name}" for path in archives],
    }
    (path := folder / f"{name}-{dbtype}-metadata.json").write_text(json.dumps(described))
    return path


@dataclass
class Cut:
    """A fault: the connection closes after so many bytes of the body."""

    after: int


@dataclass
class Stall(Cut):
    """A fault: after so many bytes of the body nothing more comes, until the server stops."""


class _Loopback(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, handler):
        super().__init__((LOOPBACK, 0), handler)
        self.requests = []
        """The name and the headers of each."""
        self.stopping = threading.Event()
        self.address = f"http://{LOOPBACK}:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *request):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*request)


class Server(_Loopback):
    """Serves a folder, in a ``with`` block.

    ``faults[name]`` lists what the next requests for a file meet: a status, alone or with headers,
    a ``Cut``, a ``Stall``, or a function to call first.
    """

    def __init__(self, folder, ranges=True):
        super().__init__(_Files)
        self.folder, self.ranges = Path(folder).absolute(), ranges
        self.faults = defaultdict(list)

    def url(self, name="db-prot-metadata.json"):
        return f"{self.address}/blast/db/{name}"

    def downloads(self):
        """The archives that have been asked for since the last call, once for each request."""
        requests, self.requests = self.requests, []
        return sorted(name for name, _ in requests if name.endswith(".tar.gz"))


class Proxy(_Loopback):
    """Passes every request on to one ``Server``, whatever host it names."""

    def __init__(self, server):
        super().__init__(_Forwarding)
        self.target = server.server_port


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body)


class _Files(_Handler):
    def do_GET(self):
        name = unquote(urlsplit(self.path).path).rpartition("/")[2]
        self.server.requests.append((name, self.headers))
        fault = self.server.faults[name].pop(0) if self.server.faults[name] else None
        if isinstance(fault, int | tuple):
            return self.answer(*fault) if isinstance(fault, tuple) else self.answer(fault)
        if callable(fault):
            fault()
        if not (path := self.server.folder / name).is_file():
            return self.answer(404)
        body = path.read_bytes()
        status, headers = 200, {"ETag": f'"{hashlib.md5(body).hexdigest()}"'}
        asked = self.server.ranges and re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        if asked and self.headers.get("If-Range", headers["ETag"]) == headers["ETag"]:
            if (start := int(asked[1])) >= len(body):
                return self.answer(416)
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            status, body = 206, body[start:]
        headers["Content-Length"] = len(body)
        self.answer(status, headers, body[: fault.after] if isinstance(fault, Cut) else body)
        return isinstance(fault, Stall) and self.server.stopping.wait()


class _Forwarding(_Handler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        connection = http.client.HTTPConnection(LOOPBACK, self.server.target)
        try:
            connection.request("GET", urlsplit(self.path).path, headers=dict(self.headers))
            response = connection.getresponse()
            self.answer(response.status, response.getheaders(), response.read())
        finally:
            connection.close()
