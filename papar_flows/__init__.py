"""PaPar Flows: describe a partitioning in XML, and run it on MPI ranks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from papar_flows.version import __version__

if TYPE_CHECKING:
    from papar_flows.api.errors import ConfigError, InputError, PaparError
    from papar_flows.dags import as_dag
    from papar_flows.entry import as_flow, make_operator, read_manifest, run
    from papar_flows.inmemory import repartition

__all__ = [
    "ConfigError",
    "InputError",
    "PaparError",
    "__version__",
    "as_dag",
    "as_flow",
    "make_operator",
    "read_manifest",
    "repartition",
    "run",
]

# Every rank imports this package, and must not pay for the parts that start ranks.
_HOMES = {
    "ConfigError": "api.errors",
    "InputError": "api.errors",
    "PaparError": "api.errors",
    "as_dag": "dags",
    "as_flow": "entry",
    "make_operator": "entry",
    "read_manifest": "entry",
    "run": "entry",
    "repartition": "inmemory",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
