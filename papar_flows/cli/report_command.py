"""``papar report``."""

import os
from pathlib import Path

import click

from papar_flows.api import ConfigError, InputError
from papar_flows.outputs import generations, manifest, store
from papar_flows.report.page import page
from papar_flows.storage.schemes import local_path, locate


@click.command("report")
@click.argument("output", type=click.Path(readable=False))
@click.option(
    "-o", "--out", "file", metavar="FILE", help="Where to write it.  [default: OUTPUT.html]"
)
def command(output: str, file: str | None) -> None:
    """Write one self-contained HTML page about OUTPUT, an output or a store."""
    folder = store.output_of(locate(output))
    listing, content = manifest.read_file(folder)
    if content.get("checksum") != manifest.manifest_checksum(content):
        raise InputError(f"{listing}: its content does not match its checksum")
    # Beside the output, which holds nothing that its manifest does not list.
    place = Path(os.path.abspath(output if folder.local_path else locate(output).name))
    place = place.parent if place.name == store.CURRENT and place.is_symlink() else place
    path = local_path(file or f"{place}.html", "-o")
    made, target = manifest.Manifest.parse(content), locate(path).resolve()
    is_listed = target.name in (*manifest.MANIFEST_NAMES, *made.files())
    if (is_listed and target.parent == folder.resolve()) or generations.store_around(target):
        raise ConfigError(f"{path}: this is part of {output}; name a file outside it")
    path.write_text(page(made, place.name), encoding="utf-8", errors="backslashreplace")
    click.echo(path)
