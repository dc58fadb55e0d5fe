"""The Java process that submits jobs, and follows one of them; see ``java/Client.java``."""

import select
import subprocess
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from papar_flows.api import PaparError
from papar_flows.api.events import Event, Failed, Message, Progress, parse_event
from papar_flows.api.internal import frozen, printable, writing
from papar_hadoop import jar
from papar_hadoop.bridge import Bridge, without_trace

T = TypeVar("T")
Work = Generator[Event, None, T]
"""Yields what happens on the way to its result."""

_POLL_SECONDS = 0.2
_SILENCE_SECONDS = 30
_EXIT_SECONDS = 45


class Client(Bridge):
    """Its log is a file. It has a session of its own, so that Ctrl-C leaves it time to kill a job."""

    def __init__(self, log: Path) -> None:
        command = [jar.program("hadoop", "HADOOP_HOME"), "jar", str(jar.built()), "papar.Client"]
        self._log = log
        with writing(log.parent), log.open("ab") as errors:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=log.parent,
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout
        super().__init__(self._process.stdout, self._process.stdin)

    def call_patiently(self, *fields: Any) -> Work[list[str]]:
        """For a request that may wait for a cluster that is away."""
        self.send(*fields)
        while not select.select([self._replies], [], [], _SILENCE_SECONDS)[0]:
            yield Message(f"Still waiting for Hadoop, whose log ends: {self._last_line()}")
        return [field.decode(errors="replace") for field in self.receive()]

    def list(self, folder: str) -> dict[str, int]:
        """The names in a folder, each with its size."""
        fields = self.call("list", folder)
        return {
            name.decode(): int(size) for name, size in zip(fields[::2], fields[1::2], strict=True)
        }

    def close(self) -> None:
        """Return when it has killed any job of its own, and ended."""
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()
        try:
            self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def hung_up(self) -> PaparError:
        return PaparError(f"Hadoop's client has ended: {self._last_line()}")

    def _last_line(self) -> str:
        lines = self._log.read_text(errors="replace").splitlines()
        return printable(next((line for line in reversed(lines) if line[:1].strip()), "")[:300])


@frozen
class Application:
    """A MapReduce job that a workflow's job needs."""

    job: str
    purpose: str
    request: Iterable[tuple[str, object]]
    """See ``Client.java``."""
    failures: str
    """The folder in which a failing task leaves its message."""
    has_reducers: bool

    def run(self, client: Client) -> Work[dict[str, Any]]:
        """Returns its figures. If this raises, the caller must close the client."""
        started = time.monotonic()
        job_id, page = yield from client.call_patiently("submit", *chain(*self.request))
        id = job_id if "local" in job_id else job_id.replace("job_", "application_")
        yield Message(f"{self.job}: {self.purpose} is {id}, at {page}")
        notes: dict[str, PaparError] = {}
        state = "PREP"
        while state in ("PREP", "RUNNING"):
            time.sleep(_POLL_SECONDS)
            state, mapped, reduced, cause = yield from client.call_patiently("poll")
            yield from self._failures(client, notes)
            is_reducing = self.has_reducers and float(mapped) == 1
            phase, done = ("reduce", reduced) if is_reducing else ("map", mapped)
            yield Progress(self.job, f"{self.purpose}, {phase}", float(done))
        if state == "FAILED" and notes:
            # The cause names the task that has used up its attempts; others may only have followed.
            decisive = [a for a in notes if a.removeprefix("attempt").rpartition("_")[0] in cause]
            raise notes[decisive[-1] if decisive else next(iter(notes))]
        if state != "SUCCEEDED":
            what = "was killed" if state == "KILLED" else "has failed"
            raise PaparError(f"job {self.job}: {id} {what}: {printable(without_trace(cause))}")
        fields = yield from client.call_patiently("counters")
        counters = dict(zip(fields[::2], map(int, fields[1::2]), strict=True))
        seconds = round(time.monotonic() - started, 2)
        yield Message(f"{self.job}: {id} took {seconds:.1f} s; {_in_brief(counters)}")
        return {"id": id, "purpose": self.purpose, "seconds": seconds, "counters": counters}

    def _failures(self, client: Client, notes: dict[str, PaparError]) -> Iterator[Event]:
        """Hadoop would try a task four times, even if the input is at fault."""
        for attempt in client.list(self.failures):
            if attempt not in notes and not attempt.startswith("."):
                note = b"".join(client.read(f"{self.failures}/{attempt}")).decode(errors="replace")
                if isinstance(event := parse_event(note), Failed):
                    assert isinstance(event.error, PaparError)
                    notes[attempt] = event.error
                else:
                    notes[attempt] = PaparError(f"job {self.job}: {_explained(note)}")
                if not notes[attempt].may_pass:
                    raise notes[attempt]
                yield Message(f"{self.job}: {attempt} has failed: {notes[attempt]}")


def _explained(note: str) -> str:
    cause = printable(without_trace(note)).rstrip(": ")
    if "Cannot run program" in note or "No module named" in note:
        advice = "send it with hadoop:archive=FILE, or name its own with hadoop:python=PATH"
        return f"{cause}; a node lacks this Python environment, so {advice}"
    return cause


def _in_brief(counters: dict[str, int]) -> str:
    shown = {
        "TOTAL_LAUNCHED_MAPS": "maps",
        "TOTAL_LAUNCHED_REDUCES": "reduces",
        "NUM_FAILED_MAPS": "failed maps",
        "NUM_FAILED_REDUCES": "failed reduces",
        "NUM_KILLED_MAPS": "killed maps",
        "NUM_KILLED_REDUCES": "killed reduces",
        "HDFS_BYTES_READ": "bytes read",
        "REDUCE_SHUFFLE_BYTES": "shuffled",
        "HDFS_BYTES_WRITTEN": "written",
        "CPU_MILLISECONDS": "CPU ms",
    }
    return ", ".join(f"{name} {counters[key]:,}" for key, name in shown.items() if key in counters)
