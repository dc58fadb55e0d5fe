"""Runs the launcher, hears the ranks' events, and ends them all when anything goes wrong."""

import json
import os
import re
import signal
import subprocess
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from papar_flows.api import ConfigError, InputError, PaparError
from papar_flows.plan import EVENT_MARK

_GRACE_SECONDS = 2.0
_ERRORS = {kind.__name__: kind for kind in (ConfigError, InputError)}
# How gforker, Hydra, Open MPI and srun report a rank's end. The user gets one sentence instead.
_OBITUARY = re.compile(
    r"^\[\d+\]\d+:Return code|^=+$|^=  |^-{20,}$|^YOUR APPLICATION|^This typically refers|^Please see the FAQ"
    r"|^srun: error: .*task|^\[(mpiexec|proxy)[@:]|noticed that process rank"
)
_MPI_STACK = re.compile(r"MPI(DI|R)?_\w+\(\d+\)\.*:|Assertion failed in file \S*mpi")
_SIGNALLED = re.compile(
    r"(?:(?P<rank>\d+):Return code.* signaled with |EXIT STRING: |task (?P<task>\d+): |signal \d+ \()"
    r"(?P<signal>Killed|Terminated|Segmentation fault|Bus error|Aborted|Illegal instruction|Out Of Memory"
    r"|Floating point exception|File size limit exceeded)"
)


class Launch:
    """One run of the launcher. Leaving the ``with`` block ends whatever is left of it."""

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self._name = os.path.basename(command[0])
        # gforker sleeps for seconds before it exits. Its ranks are in its process group, so it has
        # nothing to pass on to them, and need not be waited for.
        self._local = self._name == "mpiexec.gforker"
        self._ended = False
        self._last_lines: deque[str] = deque(maxlen=200)
        try:
            # In a session of its own, Ctrl-C reaches only us, and one signal reaches all of it.
            self._process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise ConfigError(f"{command[0]}: cannot start it: {error.strerror}") from None

    def __enter__(self) -> "Launch":
        assert self._process.stdin
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), b"\n")  # the lifeline: see the engine's side
        return self

    def __exit__(self, *_: object) -> None:
        if not self._local:
            self._signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_SECONDS)
        self._signal(signal.SIGKILL)
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe
            pipe.close()
        # A rank that is still dying could write into a folder that is about to be removed.
        deadline = time.monotonic() + _GRACE_SECONDS / 4
        while not self._ended and self._signal(0) and time.monotonic() < deadline:
            time.sleep(0.01)

    def events(self) -> Iterator[dict[str, Any]]:
        """The ranks' events, and their other lines as ``output``. A rank's error is raised."""
        assert self._process.stdout
        for raw in self._process.stdout:
            line = raw.decode(errors="replace").rstrip()
            if event := _event(line):
                if event["event"] == "failed":
                    error = _ERRORS.get(event["kind"], PaparError)(event["message"])
                    if event["trace"]:
                        error.add_note(event["trace"])
                    raise error
                if event["event"] == "ended" and self._local:
                    self._ended = True
                    return
                yield event
            elif line:
                self._last_lines.append(line)
                if not _OBITUARY.search(line):
                    yield {"event": "output", "line": line}
        self._process.wait()

    def cause_of_death(self) -> str:
        """Why the launcher ended before the ranks had finished."""
        status = self._process.wait()
        if status < 0:
            return f"{self._name} was ended by {signal.Signals(-status).name}"
        for line in self._last_lines:
            if found := _SIGNALLED.search(line):
                number = found["rank"] or found["task"]
                who = f"rank {number}" if number else "a rank"
                hint = (
                    "; if memory ran out, set a smaller --memory"
                    if found["signal"] == "Killed"
                    else ""
                )
                return f"{who} was ended by a signal ({found['signal']}){hint}"
        said = [line for line in self._last_lines if not _OBITUARY.search(line)] or self._last_lines
        return f"{self._name} ended early with status {status}" + (f": {said[-1]}" if said else "")

    def mpi_failed(self) -> bool:
        """Whether the ranks' last words are MPI's own error stack or assertion."""
        return any(_MPI_STACK.search(line) for line in self._last_lines)

    def _signal(self, number: int) -> bool:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)
            return True
        return False


def _event(line: str) -> dict[str, Any] | None:
    _, marked, text = line.partition(EVENT_MARK)  # a launcher may put the rank's number first
    with suppress(ValueError):
        if marked and isinstance(event := json.loads(text), dict) and "event" in event:
            return event
    return None
