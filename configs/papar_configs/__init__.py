"""The bundled workflows and InputData files."""

from collections.abc import Callable
from pathlib import Path

from papar_flows.api import hookimpl


@hookimpl
def register_workflows(register: Callable[[Path], None]) -> None:
    register(Path(__file__).with_name("workflows"))


@hookimpl
def register_inputs(register: Callable[[Path], None]) -> None:
    register(Path(__file__).with_name("inputs"))
