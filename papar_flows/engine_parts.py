"""What a bundled back end without MPI ranks builds its tasks from. It promises nothing.

Each part is the one that the ranks use, which is why the bytes come out the same.
"""

from papar_flows.api.components import new_entries
from papar_flows.base.failures import as_papar_error, calling
from papar_flows.engine import jobs, serialization
from papar_flows.engine.io import findings, reading, writing
from papar_flows.engine.io.unpacking import plain_pieces
from papar_flows.engine.meter import PHASES
from papar_flows.engine.ops import ordering, sorting
from papar_flows.engine.solo import SoloEngine
from papar_flows.storage import disk, mapping
from papar_flows.storage.remote import hadoop_site

__all__ = [
    "PHASES",
    "SoloEngine",
    "as_papar_error",
    "calling",
    "disk",
    "findings",
    "hadoop_site",
    "jobs",
    "mapping",
    "new_entries",
    "ordering",
    "plain_pieces",
    "reading",
    "serialization",
    "sorting",
    "writing",
]
