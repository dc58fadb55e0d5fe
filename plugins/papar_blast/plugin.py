"""Registers the sequence formats and commands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from papar_flows.api import hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def register_descriptors(register: Callable[[Path], None]) -> None:
    for folder in ("descriptors", "formats"):
        register(Path(__file__).with_name(folder))


@hookimpl
def register_commands(cli: "click.Group") -> None:
    from papar_blast.commands import blast
    from papar_blast.demo import demo

    cli.add_command(blast)
    cli.add_command(demo)
