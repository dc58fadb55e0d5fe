"""Registers the MapReduce applications, and `papar stream`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from papar_flows.api import hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def register_descriptors(register: Callable[[Path], None]) -> None:
    register(Path(__file__).with_name("descriptors"))


@hookimpl
def register_workflows(register: Callable[[Path], None]) -> None:
    register(Path(__file__).with_name("workflows"))


@hookimpl
def register_commands(cli: "click.Group") -> None:
    from papar_mars.commands import stream

    cli.add_command(stream)
