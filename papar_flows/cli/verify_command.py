"""``papar verify``."""

import click

from papar_flows.base.outcome import current_outcome
from papar_flows.base.printing import first_of
from papar_flows.base.scheduling import Schedulable
from papar_flows.outputs import manifest, store, verifying
from papar_flows.report.verdict import said_of_whole
from papar_flows.storage.schemes import locate


@Schedulable({"output": "An output or a store."})
@click.command("verify")
@click.argument("output", type=click.Path(readable=False))
@click.pass_context
def command(context: click.Context, output: str) -> None:
    """Check every file of OUTPUT against the size and checksum in its manifest."""
    folder = store.output_of(locate(output))
    problems = list(verifying.problems(folder))
    for problem in problems:
        click.echo(f"papar: {problem}", err=True)
    if problems:
        current_outcome().line = first_of(problems)
        context.exit(1)
    line = said_of_whole(folder, manifest.read(folder))
    current_outcome().line = line
    click.echo(line)
