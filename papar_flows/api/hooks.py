"""The hooks by which a plugin registers what it brings.

A plugin is a module named by an entry point in the group ``papar_flows``. It marks its
implementations of these functions with ``@hookimpl``.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    import click

PROJECT = "papar_flows"

hookimpl = pluggy.HookimplMarker(PROJECT)
hookspec = pluggy.HookspecMarker(PROJECT)


@hookspec
def register_descriptors(register: Callable[[Path], None]) -> None:
    """Call ``register`` with each descriptor file, or with a folder of them."""


@hookspec
def register_workflows(register: Callable[[Path], None]) -> None:
    """Call ``register`` with each workflow file, or a folder of them. The file's stem names it."""


@hookspec
def register_inputs(register: Callable[[Path], None]) -> None:
    """Call ``register`` with each InputData file, or with a folder of them."""


@hookspec
def register_commands(cli: "click.Group") -> None:
    """Add subcommands to ``papar``. Import what they need inside them: every start pays for it."""
