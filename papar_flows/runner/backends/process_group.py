"""Runs the launcher, hears the ranks' events, and ends them all when anything goes wrong."""

import os
import re
import select
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress

from papar_flows.api import ConfigError
from papar_flows.api.events import Event, Heartbeat, Message, RanksEnded, parse_event
from papar_flows.runner.backends import exits, launcher

_GRACE_SECONDS = 2.0
_TICK_SECONDS = 0.25
_NICE_WHEN_DONE = 10
# More than this between two ticks is time in which we were suspended, or not listening.
_LONGEST_TICK = 2.0
_PYTHON_FAILURE = re.compile("Traceback |KeyboardInterrupt|Fatal Python error|Exception ignored")
_MPI_STACK = re.compile(r"MPI(DI|R)?_\w+\(\d+\)\.*:|Assertion failed in file \S*mpi")

_running: dict["ProcessGroup", threading.Thread] = {}


def end_all(thread: threading.Thread) -> None:
    """From any thread, end the launches that ``thread`` has made, which then gets their failure."""
    for group, starter in _running.copy().items():
        if starter is thread:
            group.end("the run was cancelled")


class ProcessGroup:
    """One run of the launcher. Leaving the ``with`` block ends whatever is left of it."""

    def __init__(self, command: list[str], environment: dict[str, str], *passed_fds: int) -> None:
        self._name = os.path.basename(command[0])
        # gforker sleeps for seconds before it exits. Its ranks are in its process group, so it has
        # nothing to pass on to them, and need not be waited for.
        self._local = launcher.is_gforker(command)
        self._ended = False
        self._ending = threading.Lock()
        self._is_killed = self._task_failed = False
        self.end_reason: str | None = None
        """Why ``end`` was called, if it was."""
        self._last_lines: deque[str] = deque(maxlen=2000)
        try:
            # In a session of its own, Ctrl-C reaches only us, and one signal reaches all of it.
            self._process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                pass_fds=passed_fds,
            )
        except OSError as error:
            raise ConfigError(f"{command[0]}: cannot start it: {error.strerror}") from None
        _running[self] = threading.current_thread()

    def __enter__(self) -> "ProcessGroup":
        assert self._process.stdin
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), b"\n")  # see engine.watchdog
        return self

    def __exit__(self, *_: object) -> None:
        _running.pop(self, None)
        self._kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe
            pipe.close()
        # A rank that is still dying could write into a folder that is about to be removed.
        deadline = time.monotonic() + _GRACE_SECONDS / 4
        while not self._ended and self._signal(0) and time.monotonic() < deadline:
            time.sleep(0.01)

    def end(self, reason: str) -> None:
        """End the launcher and its ranks, from any thread. ``reason`` becomes the cause of death."""
        self.end_reason = self.end_reason or reason
        self._kill()

    def events(self) -> Iterator[Event | float]:
        """The ranks' events, with their other lines as messages; between them, the seconds that pass."""
        # When a rank dies, the launcher interrupts the others. Those that are still importing say
        # so in a traceback, so any traceback from before the first event waits for the outcome.
        held: list[Event] = []
        is_starting = True
        for line in self._lines():
            if not isinstance(line, str):
                yield line
                continue
            match event := parse_event(line):
                case RanksEnded() if self._local:
                    self._ended = True
                    return
                case Heartbeat():
                    yield event
                case Message(text):
                    self._last_lines += [text] if text else []
                    if not self._task_failed and exits.failed_task(self._name, text):
                        self._task_failed = True
                        self._signal(signal.SIGTERM)  # it may have been told to spare the others
                    if not text or re.search(exits.LAUNCHER_LINE, text):
                        continue
                    if is_starting and (held or _PYTHON_FAILURE.search(text)):
                        held.append(event)
                    else:
                        yield event
                case _:
                    yield from (*held, event)
                    held, is_starting = [], False
        is_signalled = any(re.search(exits.SIGNALLED, line) for line in self._last_lines)
        if self._process.wait() >= 0 and not is_signalled:
            yield from held

    def cause_of_death(self, beats: Sequence[Heartbeat]) -> str:
        """Why the launcher ended before the ranks had finished. ``beats`` say where each one was."""
        status = self._process.wait()
        if self.end_reason:
            return self.end_reason
        if status < 0 and not self._task_failed:
            return f"{self._name} was ended by {signal.Signals(-status).name}"
        return exits.cause(self._name, status, self._last_lines, beats)

    def mpi_failed(self) -> bool:
        """Whether the ranks' last words are MPI's own error stack or assertion."""
        return not self.end_reason and any(map(_MPI_STACK.search, self._last_lines))

    def _lines(self) -> Iterator[str | float]:
        """The launcher's output; and a few times a second, the time that has passed."""
        assert self._process.stdout
        pipe, poll = self._process.stdout.fileno(), select.poll()
        poll.register(pipe, select.POLLIN)
        unfinished, ticked = bytearray(), time.monotonic()
        while True:
            if poll.poll(_TICK_SECONDS * 1000):
                if not (chunk := os.read(pipe, 1 << 16)):
                    break
                unfinished += chunk
                if b"\n" in chunk:
                    *lines, unfinished = unfinished.split(b"\n")
                    yield from (line.decode(errors="replace") for line in lines)
            elif self._is_killed:
                break  # a program that a rank has started may hold the pipe open
            if (passed := time.monotonic() - ticked) >= _TICK_SECONDS:
                ticked += passed
                yield min(passed, _LONGEST_TICK)
        yield unfinished.decode(errors="replace")

    def _kill(self) -> None:
        with self._ending:
            if self._is_killed:
                return
            if not self._local:
                self._signal(signal.SIGTERM)
                self._signal(signal.SIGCONT)  # a stopped launcher could not end its ranks
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_GRACE_SECONDS)
            elif self._ended:
                with suppress(OSError):  # freeing their memory is not to hold up the publishing
                    os.setpriority(os.PRIO_PGRP, self._process.pid, _NICE_WHEN_DONE)
            self._signal(signal.SIGKILL)
            self._is_killed = True

    def _signal(self, number: int) -> bool:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)
            return True
        return False
