"""Registers the edge format, the cuts and the graph commands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from papar_flows.api import hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def register_descriptors(register: Callable[[Path], None]) -> None:
    for folder in ("descriptors", "formats", "cuts"):
        register(Path(__file__).with_name(folder))


@hookimpl
def register_workflows(register: Callable[[Path], None]) -> None:
    register(Path(__file__).with_name("workflows"))


@hookimpl
def register_commands(cli: "click.Group") -> None:
    from papar_graph.commands import graph

    cli.add_command(graph)
