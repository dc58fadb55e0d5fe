"""A workflow as an Airflow DAG. Prefect plays no part here."""

import os
from collections.abc import Mapping
from typing import Any

from papar_flows.orchestration.request import RunRequest
from papar_flows.planning.planner import argument_values, require_arguments
from papar_flows.planning.wiring import Wiring
from papar_flows.runner.options import PREFIX, Options


def as_dag(
    workflow: str | os.PathLike[str], /, dag: Mapping[str, Any] | None = None, **arguments: Any
) -> Any:
    """A DAG with one task for each operator. Making it reads the XML, and no data.

    The keywords are as for ``run``, and may be Airflow templates. ``dag`` has keywords for ``DAG``.
    """
    from airflow.sdk import DAG

    from papar_flows.orchestration.airflow.operator import JobOperator

    arguments = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in arguments.items()}
    templated = {name for name, value in arguments.items() if "{{" in str(value)}
    request = RunRequest.of(workflow, {k: v for k, v in arguments.items() if k not in templated})
    model, registry = request.workflow, request.registry
    values = argument_values(model, request.arguments)
    require_arguments(model.arguments, {**values, **dict.fromkeys(templated)})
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
    shared[plugins] = [str(path) for path in registry.paths]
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
