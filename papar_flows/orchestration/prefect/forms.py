"""Flows whose parameters are known only at run time, typed so that Prefect's UI makes a form."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from prefect import Flow, flow
from prefect.runtime import flow_run

from papar_flows.base.frozen import frozen
from papar_flows.config.workflow import Argument
from papar_flows.orchestration.prefect import naming
from papar_flows.orchestration.prefect.lifecycle import conduct

REQUIRED: Any = inspect.Parameter.empty


@frozen
class Field:
    """A parameter of a flow."""

    name: str
    kind: Any
    default: Any = REQUIRED
    help: str = ""


def field_of(argument: Argument) -> Field:
    """That for a workflow's argument."""
    item: Any = Path if argument.type.role == "path" else argument.type.python
    default = REQUIRED if argument.default is None else argument.default
    return Field(
        argument.name, list[item] if argument.type.is_list else item, default, argument.help
    )


def untyped(names: Iterable[str]) -> list[Field]:
    """Fields that take whatever a run has been given, so that its work can say what is wrong."""
    return [Field(name, Any, None) for name in names]


def make_flow(
    name: str,
    work: Callable[[dict[str, Any]], Any],
    fields: Sequence[Field],
    *,
    places: Sequence[str] = (),
    description: str | None = None,
    recipe: dict[str, Any] | None = None,
) -> Flow[..., Any]:
    """A flow that gives its parameters to ``work``.

    Its runs are named for the parameters ``places``. With a ``recipe`` it can be deployed.
    """

    def body(**parameters: Any) -> Any:
        return conduct(lambda: work(parameters))

    def run_name() -> str:
        given: Mapping[str, Any] = flow_run.parameters
        return naming.run_name(map(given.get, places)) or naming.flow_name(name)

    _set_signature(body, fields)
    if recipe:
        body.__module__ = naming.DEPLOYED
        body.__name__ = body.__qualname__ = naming.name_of(recipe)
    return flow(
        name=naming.flow_name(name),
        description=description or name,
        flow_run_name=run_name,
        persist_result=False,
        validate_parameters=any(field.kind is not Any for field in fields),
    )(body)


def _set_signature(function: Callable[..., Any], fields: Sequence[Field]) -> None:
    parameters = [
        inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.kind)
        for f in fields
    ]  # fmt: skip
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {f.name: f.kind for f in fields}
    lines = (f"    {f.name}: {' '.join(f.help.split())}\n" for f in fields if f.help)
    function.__doc__ = "Prefect looks for these below a first line.\n\nArgs:\n" + "".join(lines)
