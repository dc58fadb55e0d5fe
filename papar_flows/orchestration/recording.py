"""Makes a flow run of a whole command, or of its failure, where a server lasts to show it."""

import keyword
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from papar_flows.api import PaparError
from papar_flows.api.events import Listener
from papar_flows.base.errors import plain_error
from papar_flows.base.outcome import Outcome, current_outcome, gathering, recorded
from papar_flows.base.printing import valid, without_secrets
from papar_flows.report.terminal import Terminal
from papar_flows.runner.options import Options

T = TypeVar("T")

_PREFECTS_OWN = ("return_state", "wait_for")


def record_run(
    name: str,
    work: Callable[[], T],
    parameters: Mapping[str, Any],
    *,
    direct: bool | None = None,
    quiet: bool = True,
) -> T:
    """Do ``work`` as one run of the flow ``name``, named for the first two of ``parameters``.

    The jobs of each ``papar_flows.run`` within are its tasks. It can be cancelled, and fails with the
    cause of any ``PaparError``. With ``direct``, or with no server that would last, it only calls ``work``.
    """
    if not _needs_flow_run(direct):
        return work()
    from papar_flows.orchestration.prefect import connection, keeping

    with gathering(Outcome()):
        if not (keeping.is_wanted() or connection.has_lasting_server()):
            return work()
        has_begun = False

        def begin() -> T:
            nonlocal has_begun
            has_begun = True
            return work()

        try:
            with Terminal() as terminal:
                listener = None if quiet else terminal
                return as_flow_run(name, begin, parameters, list(parameters), listener)
        except connection.ServerError:
            if has_begun:
                raise
        return work()  # there may be nothing to do, and any run within will name the server


def as_flow_run(
    name: str,
    work: Callable[[], T],
    parameters: Mapping[str, Any],
    places: Sequence[str],
    listener: Listener | None,
    description: str | None = None,
) -> T:
    """The same on any server. The run is named for the parameters ``places``."""
    from papar_flows.orchestration.prefect.session import call_flow

    def make() -> Any:
        from papar_flows.orchestration.prefect.forms import make_flow, untyped

        flow: Any = make_flow(
            name, lambda _: work(), untyped(shown), places=places, description=description
        )
        flow.serialize_parameters = dict  # they are plain, and Prefect would import FastAPI for it
        return flow

    named = (key for key in parameters if key.isidentifier() and not keyword.iskeyword(key))
    shown = {key: _shown(parameters[key]) for key in named if key not in _PREFECTS_OWN}
    result: T = call_flow(make, shown, listener)
    return result


@contextmanager
def failure_recorded(
    name: str, parameters: Mapping[str, Any], places: Sequence[str], direct: object
) -> Iterator[None]:
    """An error from before a flow run has begun gets one of its own, if a server is there already."""
    try:
        yield
    except (PaparError, OSError) as raised:
        error = plain_error(raised)
        with suppress(PaparError):  # the first error is the one to tell
            if error not in recorded and _needs_flow_run(direct):
                _record(error, name, parameters, places)
        raise


def _needs_flow_run(direct: object) -> bool:
    """Not within another, nor where the option ``direct``, or its variable, says so."""
    return not (current_outcome().carry_out or Options.split({"direct": direct})[0].direct)


def _record(
    error: PaparError, name: str, parameters: Mapping[str, Any], places: Sequence[str]
) -> None:
    from papar_flows.orchestration.prefect import connection

    def fail() -> None:
        raise error

    if not isinstance(error, connection.ServerError) and connection.has_lasting_server():
        with connection.retrying(1):
            as_flow_run(name, fail, parameters, places, None)


def _shown(value: Any) -> Any:
    """As JSON has it, and without an address's secrets."""
    if isinstance(value, list | tuple):
        return list(map(_shown, value))
    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, float) and abs(value) < float("inf"):
        return float(value)
    return without_secrets(valid(value))
