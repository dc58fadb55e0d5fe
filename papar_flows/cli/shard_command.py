"""``papar shard``."""

from typing import Any

import click

from papar_flows.base.scheduling import Schedulable
from papar_flows.cli.run_command import OPTIONS, carry_out
from papar_flows.cli.workflow_options import PLUGIN
from papar_flows.orchestration.recording import failure_recorded
from papar_flows.orchestration.sharding import request_for, take_sharding
from papar_flows.runner.options import Options

_CHOICES = [
    click.Option(["--num-partitions"], type=int, metavar="N", help="N even shards."),
    click.Option(["--size"], metavar="SIZE", help="As few shards as keep to a size, such as 256M."),
    click.Option(["--rows"], type=int, metavar="N", help="As few shards as keep to N rows."),
    click.Option(
        ["--by"], multiple=True, metavar="KEY,...", help="Keep each key's rows in one shard."
    ),
    click.Option(
        ["--sort"],
        multiple=True,
        metavar="KEY,...",
        help="Ranges of the key; with --by, the order in each shard. KEY:desc descends.",
    ),
    click.Option(["--weight"], metavar="FIELD", help="Even by this field, not by rows."),
    click.Option(["--hive"], multiple=True, metavar="KEY,...", help="Write folders key=value/."),
    click.Option(["--show-workflow"], is_flag=True, help="Print the workflow's XML and stop."),
]


@Schedulable({"inputs": "Files, folders or globs.", "output": "The folder to publish."})
@click.command("shard", params=[*_CHOICES, *OPTIONS, PLUGIN])
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@click.argument("output", required=False, metavar="OUTPUT")
def command(inputs: tuple[str, ...], output: str | None, show_workflow: bool, **flags: Any) -> None:
    """Cut a table or FASTA into shards, without writing a workflow.

    INPUT is a file, a folder, a glob in quotes, or - for standard input.
    """
    if not (inputs or show_workflow):
        raise click.UsageError("Name an INPUT, and the OUTPUT folder.")
    paths = {"input": inputs, "output": output}
    direct = flags["direct"] or flags["dry_run"] or show_workflow or None
    with failure_recorded("shard", paths, list(paths), direct):
        flags |= {
            name: ",".join(flags[name]) if flags[name] else None for name in ("by", "sort", "hive")
        }
        sharding = take_sharding(flags)
        options, shown = Options.split(flags)
        request = request_for(sharding, inputs, output, options)
    if show_workflow:
        from papar_flows.config.workflow_text import as_xml

        click.echo(as_xml(request.workflow))
    else:
        carry_out(request, shown)
