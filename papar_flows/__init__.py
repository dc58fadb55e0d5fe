"""PaPar Flows: describe a partitioning in XML, and run it on MPI ranks."""

from typing import TYPE_CHECKING

from papar_flows.base.lazy import lazily
from papar_flows.version import __version__

if TYPE_CHECKING:
    from papar_flows.base.errors import ConfigError, InputError, PaparError
    from papar_flows.orchestration.airflow.dag import as_dag
    from papar_flows.orchestration.entry import as_flow, make_component, make_operator, run
    from papar_flows.orchestration.recording import record_run
    from papar_flows.orchestration.repartition import repartition
    from papar_flows.orchestration.sharding import shard
    from papar_flows.outputs.manifest import read_manifest
    from papar_flows.outputs.rollback import release_hold, rollback
    from papar_flows.outputs.status import store_status
    from papar_flows.outputs.syncing import sync_store
else:
    __getattr__ = lazily(
        __name__,
        {
            "base.errors": "ConfigError InputError PaparError",
            "orchestration.airflow.dag": "as_dag",
            "orchestration.entry": "as_flow make_component make_operator run",
            "orchestration.recording": "record_run",
            "orchestration.repartition": "repartition",
            "orchestration.sharding": "shard",
            "outputs.manifest": "read_manifest",
            "outputs.rollback": "release_hold rollback",
            "outputs.status": "store_status",
            "outputs.syncing": "sync_store",
        },
    )

__all__ = [
    "ConfigError",
    "InputError",
    "PaparError",
    "__version__",
    "as_dag",
    "as_flow",
    "make_component",
    "make_operator",
    "read_manifest",
    "record_run",
    "release_hold",
    "repartition",
    "rollback",
    "run",
    "shard",
    "store_status",
    "sync_store",
]
