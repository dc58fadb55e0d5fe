"""Loopback servers for tests: a relay that can be made to fail, and a webhook."""

import json
import socket
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from storage.proxy import serving

_BUSY = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class _Relaying(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        with suppress(OSError), socket.create_connection(("127.0.0.1", relay.target)) as far:
            threading.Thread(target=self._answer, args=(far,), daemon=True).start()
            while data := self.request.recv(1 << 16):
                if relay.is_busy:
                    relay.refusals += 1
                    self.request.sendall(_BUSY)
                    break
                far.sendall(data)
            far.shutdown(socket.SHUT_RDWR)

    def _answer(self, far):
        with suppress(OSError):
            while data := far.recv(1 << 16):
                self.request.sendall(data)
            self.request.shutdown(socket.SHUT_RDWR)


class _Hooked(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def relay(api):
    """Passes all on to a real server; while ``is_busy``, it answers 503. Runs use its ``env``."""
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relaying)
    server.target, server.is_busy, server.refusals = urlsplit(api.url).port, False, 0
    server.env = {**api.env, "PREFECT_API_URL": f"http://127.0.0.1:{server.server_address[1]}/api"}
    return serving(server)


def webhook():
    """Keeps what it is sent in ``posts``."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Hooked)
    server.posts = []
    return serving(server)
