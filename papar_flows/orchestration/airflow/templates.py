"""Values that Airflow renders. They come back as text, or as whatever Python type the text resembles."""

from collections.abc import Collection, Mapping
from typing import Any

from papar_flows.base.names import fold
from papar_flows.base.templated import list_or_text, rendered_paths
from papar_flows.config.values import Type
from papar_flows.orchestration.request import RunRequest
from papar_flows.runner.options import PREFIX

_OPENINGS = ("{{", "{%", "{#")


def is_template(value: Any) -> bool:
    """Whether a value, or an item of it, is known only when its task runs."""
    return any(opening in str(value) for opening in _OPENINGS)


def rendered_request(
    workflow: str, keywords: Mapping[str, Any], templated: Collection[str]
) -> RunRequest:
    """The request, in which the ``templated`` keywords mean what they would as Python values."""
    values = dict(keywords)
    declared = RunRequest.of(workflow, values | dict.fromkeys(templated)).workflow.arguments
    types = {fold(argument.name): argument.type for argument in declared}
    for name in templated:
        if kind := types.get(fold(name)):
            values[name] = _argument(values[name], kind)
        elif name in ("plugins", f"{PREFIX}plugins"):
            values[name] = rendered_paths(values[name])
    return RunRequest.of(workflow, values)


def _argument(value: Any, kind: Type) -> Any:
    if value is None or value == "None":
        return None
    if kind.is_list:
        return list_or_text(value)
    is_free_text = kind.python is str and not kind.role
    return str(value) if is_free_text or str(value).strip() else None
