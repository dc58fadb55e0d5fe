"""A workflow as an Airflow DAG. Prefect plays no part here."""

import os
from collections.abc import Mapping
from typing import Any

from papar_flows.base.names import fold
from papar_flows.base.templated import renderable
from papar_flows.orchestration.airflow.templates import is_template
from papar_flows.orchestration.request import RunRequest
from papar_flows.planning.planner import argument_values, require_arguments
from papar_flows.planning.wiring import Wiring
from papar_flows.runner.options import PREFIX, Options


def as_dag(
    workflow: str | os.PathLike[str], /, dag: Mapping[str, Any] | None = None, **arguments: Any
) -> Any:
    """A DAG with one task for each operator. Making it reads the XML, and no data.

    The keywords are as for ``run``, and may be Airflow templates. ``dag`` has keywords for ``DAG``.
    A template among ``plugins`` is loaded only by the tasks, too late for a name in the XML.
    """
    from airflow.sdk import DAG

    from papar_flows.orchestration.airflow.operator import JobOperator

    arguments = {name: renderable(value) for name, value in arguments.items()}
    known = {name: _known_part(name, value) for name, value in arguments.items()}
    request = RunRequest.of(workflow, known)
    model, registry = request.workflow, request.registry
    templated = {fold(name) for name, value in arguments.items() if is_template(value)}
    values = argument_values(model, request.arguments)
    require_arguments((a for a in model.arguments if fold(a.name) not in templated), values)
    settings = {
        "dag_id": model.id,
        "description": model.description,
        "schedule": None,
        "catchup": False,
    }
    # The tasks share one output's lock and work folder.
    graph = DAG(**{**settings, "max_active_runs": 1, **(dag or {}), "max_active_tasks": 1})
    # A task starts in another folder, so it gets the plugins' absolute paths.
    plugins = Options.keyword("plugins", model.argument_names)
    shared = {k: v for k, v in arguments.items() if k != f"{PREFIX}plugins"}
    listed = (_listed(arguments.get(name)) for name in dict.fromkeys((plugins, f"{PREFIX}plugins")))
    later = [path for paths in listed for path in paths if is_template(path)]
    shared[plugins] = [*map(str, registry.paths), *later]
    producers: dict[str, JobOperator] = {}
    for job in Wiring(model, values, registry).jobs:
        task = JobOperator(
            task_id=job.id,
            workflow=str(model.path.resolve()),
            arguments=shared,
            job=job.id,
            dag=graph,
        )
        task.set_upstream(list({producers[name] for name in job.inputs if name in producers}))
        producers.update(dict.fromkeys(job.outputs, task))
    return graph


def _known_part(name: str, value: Any) -> Any:
    """What can be checked of a keyword before any task runs."""
    if not is_template(value):
        return value
    if name in ("plugins", f"{PREFIX}plugins"):
        return [path for path in _listed(value) if not is_template(path)] or None
    return None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
