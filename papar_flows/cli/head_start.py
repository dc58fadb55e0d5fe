"""Starts a command's ranks on a guess, before NumPy is imported or the workflow is read."""

import glob
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import islice

import click

from papar_flows.base import host
from papar_flows.base.errors import ConfigError
from papar_flows.runner.backends import launcher, standby
from papar_flows.runner.options import Options
from papar_flows.runner.sizing import ranks_for
from papar_flows.storage import compression

_NO_LAUNCH = ("--dry-run", "--show-workflow", "--help", "-h")
_PACKED = tuple(compression.SUFFIXES.values())
_ARROW = ("pyarrow", "pyarrow.parquet", "pyarrow.compute")
_S3 = ("s3fs",)
_MOST_FILES = 256
_PARSER = click.Command(
    "run",
    params=[
        *(click.Option([f"--{name}"]) for name in ("ranks", "memory", "engine", "launcher")),
        click.Option(["--direct"], is_flag=True, default=None),
        click.Argument(["others"], nargs=-1),
    ],
    add_help_option=False,
    context_settings={"ignore_unknown_options": True},
)


def head_start(words: Sequence[str], has_workflow: bool = True) -> AbstractContextManager[None]:
    """For the words after the command's name. A wrong guess costs an idle process, and changes no result."""
    with suppress(click.ClickException, ConfigError, OSError):
        options, rest = Options.split(_PARSER.make_context("run", list(words)).params)
        is_here = launcher.is_bundled(options.engine, options.launcher)
        if options.direct and is_here and set(words).isdisjoint(_NO_LAUNCH):
            others = rest["others"][1:2] if has_workflow else rest["others"]
            source = next(filter(None, map(_files, others)), [])
            sizes = ((os.path.getsize(path), path.endswith(_PACKED)) for path in source)
            ranks = options.ranks or ranks_for(sizes)
            if 0 < ranks <= host.cores():
                is_parquet = any(path.endswith(".parquet") for path in source)
                modules = _ARROW * is_parquet + _S3 * any(w.startswith("s3://") for w in words)
                return standby.waiting(ranks, options.memory_bytes(), modules)
    return nullcontext()


def _files(input: str) -> list[str]:
    """A file, some of a folder's, or those of a database that is named by their stem."""
    if os.path.isdir(input):
        with os.scandir(input) as entries:
            return [each.path for each in islice(entries, _MOST_FILES) if each.is_file()]
    return [input] if os.path.isfile(input) else glob.glob(f"{glob.escape(input)}.*")
