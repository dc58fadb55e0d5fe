"""What happens in a run. A back end yields these, and the terminal, Prefect and observers hear them."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, field
from typing import Any, Literal

from papar_flows.base.errors import ConfigError, InputError, PaparError
from papar_flows.base.frozen import frozen
from papar_flows.outputs.manifest import Manifest
from papar_flows.storage.location import Location

__all__ = ["Event", "Failed", "JobFinished", "JobStarted", "Message", "Progress", "parse_event"]

_MARK = "@papar "
_ERRORS = {kind.__name__: kind for kind in (ConfigError, InputError)}


@frozen
class Event:
    """A listener ignores the kinds that it does not know."""


@frozen
class JobStarted(Event):
    """The job with this id has begun. A back end that has no ranks counts 0."""

    job: str
    ranks: int


@frozen
class Progress(Event):
    """The first rank has done this fraction of one phase."""

    job: str
    phase: str
    done: float


@frozen
class JobFinished(Event):
    """A job has ended. The runner adds the ``figures``, from the report that the ranks left."""

    job: str
    figures: Mapping[str, Any] = field(default_factory=dict)


@frozen
class Message(Event):
    """Something that the user should know, or a line that a rank printed."""

    text: str


@frozen
class Stalled(Message):
    """A warning that a rank holds up a job, or the news that it no longer does."""


Activity = Literal["advancing", "waiting", "computing", "idle"]
"""Making progress; waiting for other ranks; busy, with no progress to show; or doing nothing."""


@frozen
class Heartbeat(Event):
    """A rank is alive. Its next beat is due in ``period`` seconds."""

    rank: int
    ranks: int
    host: str
    pid: int
    period: float
    activity: Activity


@frozen
class Logged(Event):
    """A warning about the installation, which is shown once however many ranks have it."""

    text: str


@frozen
class RanksEnded(Event):
    """The ranks have left MPI, so their launcher need not be waited for."""


@frozen
class Published(Event):
    """The output is in place."""

    output: Location
    manifest: Manifest


@frozen
class Failed(Event):
    """The run ends without an output."""

    error: BaseException


Listener = Callable[[Event], None]

_FROM_RANKS = {
    k.__name__: k for k in (JobStarted, Progress, JobFinished, Heartbeat, Logged, RanksEnded)
}


def format_event(event: Event) -> str:
    """The line by which a rank reports on its standard output, which every launcher carries back."""
    if isinstance(event, Failed):
        notes = "".join(getattr(event.error, "__notes__", []))
        kind = type(event.error).__name__
        details = {"kind": kind, "message": str(event.error)[:1000], "trace": notes[-2000:]}
    else:
        details = asdict(event)
    return _MARK + json.dumps({"event": type(event).__name__, **details})


def parse_event(line: str) -> Event:
    """The event in a line of the ranks' output. Any other line is a ``Message``."""
    _, _, text = line.partition(_MARK)  # a launcher may put the rank's number first
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        details = json.loads(text)
        if (kind := details.pop("event")) != "Failed":
            return _FROM_RANKS[kind](**details)
        error = _ERRORS.get(details["kind"], PaparError)(details["message"])
        if details["trace"]:
            error.add_note(details["trace"])
        return Failed(error)
    return Message(line.rstrip())
