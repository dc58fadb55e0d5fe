"""``papar verify``."""

import click

from papar_flows.base.outcome import current_outcome
from papar_flows.base.scheduling import Schedulable
from papar_flows.outputs import manifest, shares, store, verifying
from papar_flows.report.figures import count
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
        current_outcome().line = str(verifying.as_error(problems))
        context.exit(1)
    made = manifest.read(folder)
    records, share = made.records, ""
    if made.is_share:
        records = sum(made.partitions[number].records for number in made.present)
        share = f", in partitions {shares.spelled(made.present)} of {len(made.partitions):,}"
    line = f"{folder}: whole; {count(len(made.files()), 'file')}, {count(records, 'record')}{share}"
    current_outcome().line = line
    click.echo(line)
