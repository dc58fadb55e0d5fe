"""What the schemes share: their libraries, their failures, and trying again."""

import errno
import os
import random
import time
from collections.abc import Callable
from http import HTTPStatus
from importlib import import_module
from typing import Any, TypeVar

from papar_flows.base.errors import ConfigError, InputError, PaparError
from papar_flows.base.log import warn_once
from papar_flows.base.printing import printable

T = TypeVar("T")

TIMEOUT_SECONDS = 60

_RETRIES, _WORTH_A_WARNING = 8, 4
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30


class Interrupted(Exception):
    """A failure that may pass."""


def library(module: str, extra: str, place: object) -> Any:
    """A module that comes with an extra."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ConfigError(
            f'{place}: this needs the extra "{extra}", as {error.name or module} is not installed; '
            f"in a clone of PaPar Flows, run: pip install '.[{extra}]'"
        ) from None


def retrying(place: object, attempt: Callable[[], T]) -> T:
    """Try until it is not ``Interrupted``, with ever longer pauses."""
    retries = os.environ.get("PAPAR_RETRIES", str(_RETRIES))
    if not retries.isdecimal():
        raise ConfigError(f'PAPAR_RETRIES is "{retries}", but must be a whole number')
    failures = 0
    while True:
        try:
            return attempt()
        except Interrupted as cause:
            if (failures := failures + 1) > int(retries):
                tries = f", in {failures} tries" if failures > 1 else ""
                raise PaparError(f"{place}: {printable(cause)}{tries}; run again later") from None
            if failures == _WORTH_A_WARNING:
                server = "/".join(str(place).split("/")[:3])
                warn_once(f"{server}: {printable(cause)}; trying again")
        # Ranks that have failed together should not all come back together.
        time.sleep(min(_FIRST_PAUSE * 2 ** (failures - 1), _LONGEST_PAUSE) * random.uniform(0.5, 1))


def absent(place: object) -> FileNotFoundError:
    """As the system says it of a local file."""
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(place))


def may_pass(status: int) -> bool:
    """Whether a request with this answer is worth another try."""
    is_busy = status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    return is_busy or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def refusal(place: object, status: int, cause: str, advice: str) -> Exception:
    """What a server's answer other than success means. ``advice`` is about credentials."""
    if status == HTTPStatus.NOT_FOUND:
        return absent(place)
    answer = f"the server answers {status} {printable(cause)}".rstrip(". ")
    if may_pass(status):
        return Interrupted(answer)
    is_denied = status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    return InputError(f"{place}: {answer}; {advice}" if is_denied else f"{place}: {answer}")


def broken(error: BaseException) -> Interrupted:
    """Why a connection has failed, without the library's text, which may hold an address's secrets."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, TimeoutError):
            return Interrupted("the server does not answer in time")
        if isinstance(cause, OSError) and cause.errno:
            reason = os.strerror(cause.errno) if cause.errno > 0 else cause.strerror
            return Interrupted(f"the server cannot be reached ({reason})")
        cause = cause.__cause__ or cause.__context__
    return Interrupted("the connection broke")
