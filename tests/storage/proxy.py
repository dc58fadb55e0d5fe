"""Stands between a client and a real server on loopback, and fails the requests that it is told to."""

import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BUSY, DENIED, CUT, SILENT, UNANSWERED = "busy", "denied", "cut", "silent", "unanswered"
"""503; 403; half of the body; no word; or passed on, with the answer lost."""


class _Forwarding(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers))
        fault, self.close_connection = self.server.fault(self), True
        if fault == SILENT:
            self.rfile.read(1)
        elif fault in (BUSY, DENIED):
            self._answer(503 if fault == BUSY else 403, [("Content-Length", "0")], b"")
        else:
            far = HTTPConnection("127.0.0.1", self.server.target)
            far.request(self.command, self.path, body, dict(self.headers))
            response = far.getresponse()
            content = response.read()
            far.close()
            headers = [h for h in response.getheaders() if h[0] != "Transfer-Encoding"]
            if fault != UNANSWERED:
                self._answer(
                    response.status, headers, content[: len(content) // (1 + (fault == CUT))]
                )

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def _answer(self, status, headers, content):
        with suppress(OSError):
            self.send_response_only(status)
            for name, value in (*headers, ("Connection", "close")):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(server):
    server.daemon_threads = True
    server.url = f"http://127.0.0.1:{server.server_address[1]}"
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        yield server
        server.shutdown()


class _Proxy(ThreadingHTTPServer):
    request_queue_size = 128


def proxy(port):
    """Its ``fault(request)`` returns one of the faults, or None. ``seen`` has all the requests."""
    server = _Proxy(("127.0.0.1", 0), _Forwarding)
    server.target, server.seen, server.fault = port, [], lambda _: None
    return serving(server)
