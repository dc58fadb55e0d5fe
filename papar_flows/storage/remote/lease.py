"""A lock on a server, where no kernel frees it: a file that its holder keeps writing again."""

import json
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from papar_flows.base.errors import ConfigError, PaparError, transient
from papar_flows.storage.remote.files import WritableFile

RENEWAL_SECONDS = 20
EXPIRY_SECONDS = 180
"""Long enough for a renewal's retries, and for clocks that differ."""


class Lease:
    """It is free once it has expired; and at once to a process that can see its holder is dead."""

    def __init__(self, file: WritableFile, output: object) -> None:
        """If it is taken, raise ``ConfigError``."""
        self._file, self._output = file, output
        holder = {"host": socket.gethostname(), "kernel": _kernel(), "pid": os.getpid()}
        self._content = json.dumps({**holder, "token": os.urandom(8).hex()}).encode()
        self._take()
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._turn = threading.Lock()
        self._renewer.start()

    def is_held(self) -> bool:
        """Whether it is still ours."""
        with self._turn, suppress(FileNotFoundError):
            return self._file.read_bytes() == self._content
        return False

    def require_held(self) -> None:
        """Raise if it has expired, and another run has taken it."""
        if not self.is_held():
            raise PaparError(f"{self._output}: this run stood still, and another took the output")

    def release(self) -> None:
        """Let the next run in."""
        self.stop_renewing()
        if self.is_held():
            self._file.remove()

    def stop_renewing(self) -> None:
        """Leave it to expire."""
        self._released.set()
        self._renewer.join()

    def _take(self) -> None:
        while True:
            with suppress(FileExistsError):
                return self._file.put(self._content, replace=False)
            with suppress(FileNotFoundError):
                age, content = time.time() - self._file.status().modified, self._file.read_bytes()
                if content == self._content:  # a request that seemed to fail has not
                    return None
                if age < EXPIRY_SECONDS and not _is_dead(content):
                    busy = "another run is writing this output; if it was killed, wait 3 minutes"
                    raise transient(ConfigError(f"{self._output}: {busy}"))
                self._file.remove()

    def _renew(self) -> None:
        while not self._released.wait(RENEWAL_SECONDS):
            with suppress(PaparError, OSError):  # require_held tells whether it has mattered
                if self.is_held():
                    with self._turn:
                        self._file.put(self._content)


def _kernel() -> str:
    """The same in just those processes that number all others alike."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot} {os.readlink('/proc/self/ns/pid')}"


def _is_dead(content: bytes) -> bool:
    try:
        holder = json.loads(content)
        if holder["kernel"] == _kernel():
            os.kill(holder["pid"], 0)
    except ProcessLookupError:
        return True
    except (ValueError, LookupError, TypeError, PermissionError):
        pass
    return False
