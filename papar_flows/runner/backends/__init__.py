"""The bundled back ends. This is a plugin's entry point, so they come in as a stranger's would."""

from collections.abc import Callable
from pathlib import Path

from papar_flows.api import hookimpl


@hookimpl
def register_descriptors(register: Callable[[Path], None]) -> None:
    register(Path(__file__).parent)
