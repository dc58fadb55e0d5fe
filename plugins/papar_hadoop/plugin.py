"""Registers the back end."""

from collections.abc import Callable
from pathlib import Path

from papar_flows.api import hookimpl


@hookimpl
def register_descriptors(register: Callable[[Path], None]) -> None:
    register(Path(__file__).with_name("descriptor.xml"))
