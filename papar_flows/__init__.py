"""PaPar Flows: describe a partitioning in XML, and run it on MPI ranks."""

from typing import TYPE_CHECKING

from papar_flows.api.exports import lazily
from papar_flows.version import __version__

if TYPE_CHECKING:
    from papar_flows.api.errors import ConfigError, InputError, PaparError
    from papar_flows.dags import as_dag
    from papar_flows.entry import as_flow, make_operator, read_manifest, run
    from papar_flows.inmemory import repartition
else:
    __getattr__ = lazily(
        __name__,
        {
            "api.errors": "ConfigError InputError PaparError",
            "dags": "as_dag",
            "entry": "as_flow make_operator read_manifest run",
            "inmemory": "repartition",
        },
    )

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
