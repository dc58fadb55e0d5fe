"""Registers the graph algorithms."""

from collections.abc import Callable
from pathlib import Path

from papar_flows.api import hookimpl


@hookimpl
def register_descriptors(register: Callable[[Path], None]) -> None:
    register(Path(__file__).with_name("descriptors"))


@hookimpl
def register_workflows(register: Callable[[Path], None]) -> None:
    register(Path(__file__).with_name("workflows"))
