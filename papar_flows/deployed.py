"""The flows that deployments name. Each is made when it is asked for, from the recipe in its name.

As a program, ``python -m papar_flows.deployed NAME ENTRY FD``, it does one run for a schedule: the
flow run is on its standard input, and FD holds the lock on its entry in the journal.
"""

import gc
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from papar_flows.base.errors import PaparError
from papar_flows.orchestration.prefect import naming


def __getattr__(name: str) -> Any:
    if (recipe := naming.recipe_in(name)) is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if "workflow" in recipe:
        from papar_flows.orchestration.prefect.flow import from_recipe

        return from_recipe(**recipe)
    from prefect.runtime import flow_run

    return _scheduled(recipe, flow_run.parameters)


def _scheduled(recipe: Any, parameters: Iterable[str]) -> Any:
    from papar_flows.cli.scheduled import Recipe
    from papar_flows.orchestration.prefect.forms import untyped

    return Recipe(**recipe).flow(untyped(parameters))


def _main(name: str, entry: str, descriptor: str) -> NoReturn:
    from papar_flows.cli.main import prepare_process

    prepare_process()
    gc.disable()  # the import makes millions of objects, none of them garbage
    from prefect.client.schemas.objects import FlowRun

    from papar_flows.orchestration.prefect import connection, journal, lifecycle, session

    run = FlowRun.model_validate_json(sys.stdin.buffer.read())
    flow = _scheduled(naming.recipe_in(name), run.parameters)
    gc.freeze()
    gc.enable()
    os.set_inheritable(int(descriptor), False)
    attempt = lifecycle.Attempt(entry=journal.Entry(Path(entry), int(descriptor)))
    server = connection.Connection(str(connection.prefect_settings().api.url))
    with connection.quiet_console():
        try:
            session.see_through(flow, run.parameters, attempt, server, run)
        except PaparError as error:
            attempt.error = error
    if attempt.error:
        print(f"papar: {attempt.error}", file=sys.stderr)
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    _main(*sys.argv[1:])
