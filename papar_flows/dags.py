"""A workflow as an Airflow DAG. Prefect plays no part here."""

import os
from collections.abc import Mapping
from typing import Any

from papar_flows.entry import find_workflow
from papar_flows.planning.planner import argument_values, require_arguments
from papar_flows.planning.registry import Registry
from papar_flows.planning.wiring import Wiring
from papar_flows.runner.options import Options


def as_dag(
    workflow: str | os.PathLike[str], /, dag: Mapping[str, Any] | None = None, **arguments: Any
) -> Any:
    """A DAG with one task for each operator. Making it reads the XML, and no data.

    The keywords are as for ``run``, and may be Airflow templates. ``dag`` has keywords for ``DAG``.
    """
    from airflow.sdk import DAG

    from papar_flows.dag_tasks import JobOperator

    arguments = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in arguments.items()}
    templated = {name for name, value in arguments.items() if "{{" in str(value)}
    options, given = Options.split({k: v for k, v in arguments.items() if k not in templated})
    registry = Registry(options.plugins)
    model = find_workflow(workflow, registry)
    values = argument_values(model, given)
    require_arguments(model.arguments, {**values, **dict.fromkeys(templated)})
    settings = {
        "dag_id": model.id,
        "description": model.description,
        "schedule": None,
        "catchup": False,
    }
    # The tasks share one output's lock and work folder.
    made = DAG(**{**settings, "max_active_runs": 1, **(dag or {}), "max_active_tasks": 1})
    shared = {**arguments, "plugins": [str(path) for path in registry.paths]}
    makers: dict[str, JobOperator] = {}
    for step in Wiring(model, values, registry).steps:
        task = JobOperator(
            task_id=step.id,
            workflow=str(model.path.resolve()),
            arguments=shared,
            job=step.id,
            dag=made,
        )
        task.set_upstream(list({makers[name] for name in step.inputs if name in makers}))
        makers.update(dict.fromkeys(step.outputs, task))
    return made
