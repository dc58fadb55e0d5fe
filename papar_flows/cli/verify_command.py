"""``papar verify``."""

from pathlib import Path

import click

from papar_flows.runner import manifest
from papar_flows.runner.terminal import count


@click.command("verify")
@click.argument("output", type=click.Path(path_type=Path, readable=False))
@click.pass_context
def command(context: click.Context, output: Path) -> None:
    """Check every file of OUTPUT against the size and checksum in its manifest."""
    output = manifest.current(output)
    problems = list(manifest.problems(output))
    for problem in problems:
        click.echo(f"papar: {problem}", err=True)
    if problems:
        context.exit(1)
    content = manifest.read(output)
    files = count(len(manifest.listed_files(content, output)), "file")
    click.echo(f"{output}: whole; {files}, {count(content['records'], 'record')}")
