"""``papar report``."""

import os
from pathlib import Path

import click

from papar_flows.api import InputError, files
from papar_flows.report.page import page
from papar_flows.runner import manifest


@click.command("report")
@click.argument("output", type=click.Path(path_type=Path, readable=False))
@click.option(
    "-o", "--out", "file", metavar="FILE", help="Where to write it.  [default: OUTPUT.html]"
)
def command(output: Path, file: str | None) -> None:
    """Write one self-contained HTML page about OUTPUT, an output or a store."""
    folder = manifest.current(output)
    content = manifest.read(folder)
    if content.get("checksum") != files.manifest_checksum(content):
        raise InputError(f"{folder / files.MANIFEST}: its content does not match its checksum")
    # Beside the output, which holds nothing that its manifest does not list.
    place = Path(os.path.abspath(output))
    place = place.parent if place.name == "current" and place.is_symlink() else place
    path = Path(file or f"{place}.html")
    path.write_text(page(content, place.name), encoding="utf-8", errors="backslashreplace")
    click.echo(path)
