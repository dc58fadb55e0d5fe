"""Registers the operators, add-ons, policies and general formats."""

from collections.abc import Callable
from pathlib import Path

from papar_flows.api import hookimpl


@hookimpl
def register_descriptors(register: Callable[[Path], None]) -> None:
    for folder in ("descriptors", "formats", "policies", "sharding"):
        register(Path(__file__).with_name(folder))
