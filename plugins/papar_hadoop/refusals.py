"""What cannot run on Hadoop, which is told before anything starts."""

from papar_flows.api import Component, ConfigError, Operator
from papar_flows.api.plan import Plan
from papar_operators import Distribute, Group, Orig, Pack, Sort, Split, Unpack

_OPERATORS = (Sort, Group, Split, Distribute)
_SHAPES = (Orig, Pack, Unpack)


def require_operator(kind: type[Operator]) -> None:
    """Any other may ask the ranks for anything at any time, which tasks cannot answer."""
    if all(kind.run is not basic.run for basic in _OPERATORS):
        refusal = _refusal(f"the operator {kind.__name__}", _OPERATORS)
        if hasattr(kind, "map"):
            raise ConfigError(f"{refusal}, or run `papar stream` under Hadoop Streaming")
        raise refusal


def require_runnable(plan: Plan) -> None:
    """The same of the shapes and the input's format."""
    for job in plan.jobs:
        for shape in filter(None, (output.shape for output in job.outputs)):
            if not any(inherits(shape, kind, "apply") for kind in _SHAPES):
                raise _refusal(f"job {job.id}: the format operator {type(shape).__name__}", _SHAPES)
    first = next(plan.files()).name
    if any(file.companions != 0 for file in plan.files()):
        raise _refusal(f"{first}: the format {plan.formats[0]}, whose records span several files,")
    if plan.format.marker_columns():
        raise _refusal(f"{first}: the format {plan.formats[0]}, with these options,")


def inherits(component: Component, kind: type, method: str) -> bool:
    """Whether the component has that class's method, and not one of its own."""
    return getattr(type(component), method) is getattr(kind, method)


def _refusal(what: str, able: tuple[type, ...] = ()) -> ConfigError:
    others = f", which has only {', '.join(kind.__name__ for kind in able)}" if able else ""
    return ConfigError(f"{what} cannot run on Hadoop{others}; leave out --engine hadoop")
