"""Follows the ranks' heartbeats, to say which of them is stuck and when a job's time is up."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from papar_flows.api import ConfigError
from papar_flows.api.events import Heartbeat, Stalled
from papar_flows.base.durations import parse_duration

_VARIABLE, _DEFAULT = "PAPAR_STALL_WARNING", "2m"
_BEATS_MISSED = 3
# A rank that computes may well be healthy, so it is given this many times as long.
_COMPUTING_FACTOR = 15
_RANKS_NAMED = 4


def stall_seconds() -> float:
    """How long a rank may be stuck before the user is told."""
    text = os.environ.get(_VARIABLE) or _DEFAULT
    if not (seconds := parse_duration(_VARIABLE, text)):
        raise ConfigError(f"{_VARIABLE} is {text}, which would warn of every rank")
    return seconds


class _Rank(NamedTuple):
    beat: Heartbeat
    heard: float
    since: float
    """When it began its present activity."""


class Monitor:
    """Of one launch. Its time is what ``tick`` has been given."""

    def __init__(self, patience: float, time_limit: float | None) -> None:
        self._patience, self._time_limit = patience, time_limit
        self._now = self._job_began = 0.0
        self._ranks: dict[int, _Rank] = {}
        self._reported: set[int] = set()
        self._start_is_reported = False

    def tick(self, seconds: float) -> None:
        """Let time pass."""
        self._now += seconds

    def hear(self, beat: Heartbeat) -> None:
        """Take note of a rank's beat."""
        last = self._ranks.get(beat.rank)
        since = last.since if last and last.beat.activity == beat.activity else self._now
        self._ranks[beat.rank] = _Rank(beat, self._now, since)

    def next_job(self) -> None:
        """Start the time limit anew."""
        self._job_began = self._now

    def beats(self) -> list[Heartbeat]:
        """The last of each rank."""
        return [rank.beat for rank in self._ranks.values()]

    def overrun(self) -> str | None:
        """Why the job must end now, if it must."""
        if self._time_limit is None or self._now - self._job_began < self._time_limit:
            return None
        stuck = _listed(self._stuck(0)) if self._ranks else "the ranks have not started"
        limit = f"the time limit of {_duration(self._time_limit)} is up"
        return f"{limit}; {stuck}" if stuck else limit

    def warnings(self, job: str) -> Iterator[Stalled]:
        """What has changed since the last call."""
        if not self._ranks and self._now > self._patience and not self._start_is_reported:
            self._start_is_reported = True
            yield Stalled(f"job {job}: the ranks have not started after {_duration(self._now)}")
        stuck = self._stuck(self._patience)
        if new := {number: text for number, text in stuck.items() if number not in self._reported}:
            self._reported.update(new)
            yield Stalled(f"job {job}: {_listed(new)}")
        resumed = {
            number: f"{_name(rank.beat)} is going on"
            for number in sorted(self._reported - stuck.keys())
            if (rank := self._ranks.get(number)) and rank.beat.activity in ("advancing", "waiting")
        }
        if resumed:
            self._reported -= resumed.keys()
            yield Stalled(f"job {job}: {_listed(resumed)}")

    def _stuck(self, patience: float) -> dict[int, str]:
        """A sentence for each rank that holds the job up."""
        beats = self.beats()
        is_awaited = any(beat.activity == "waiting" for beat in beats)
        silent, slow = {}, {}
        for number in range(beats[0].ranks if beats else 0):
            if not (rank := self._ranks.get(number)):
                if is_awaited and self._now > patience:
                    silent[number] = f"rank {number} has not started"
                continue
            name, activity = _name(rank.beat), rank.beat.activity
            silence, lasted = self._now - rank.heard, rank.heard - rank.since
            if silence > max(patience, _BEATS_MISSED * rank.beat.period):
                silent[number] = f"{name} has not responded for {_duration(silence)}"
            elif activity == "idle" and lasted > patience:
                slow[number] = f"{name} has been idle for {_duration(lasted)}"
            elif activity == "computing" and is_awaited and lasted > _COMPUTING_FACTOR * patience:
                slow[number] = f"{name} has computed for {_duration(lasted)} while others wait"
        return silent | slow


def _name(beat: Heartbeat) -> str:
    return f"rank {beat.rank} on {beat.host} (pid {beat.pid})"


def _listed(sentences: dict[int, str]) -> str:
    more = len(sentences) - _RANKS_NAMED
    named = "; ".join(list(sentences.values())[:_RANKS_NAMED])
    return f"{named}; and {more} more" if more > 0 else named


def _duration(seconds: float) -> str:
    """As ``--time-limit`` takes it."""
    for unit, length in (("h", 3600), ("m", 60)):
        if seconds >= 10 * length or (seconds >= length and seconds % length < 1):
            return f"{round(seconds / length, 1):g}{unit}"
    return f"{round(seconds, 1):g}s"
