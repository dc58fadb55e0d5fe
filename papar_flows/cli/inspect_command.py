"""``papar inspect``."""

import json
from typing import Any

import click

from papar_flows.base.printing import without_secrets
from papar_flows.cli.workflow_options import FORMATS, PLUGIN
from papar_flows.outputs import manifest, store
from papar_flows.planning.planner import input_choice
from papar_flows.planning.preview import Preview, preview
from papar_flows.planning.registry import Registry
from papar_flows.report.inspection import inspection
from papar_flows.storage.location import Location
from papar_flows.storage.schemes import locate
from papar_flows.storage.spooling import Spool


@click.command("inspect", params=[FORMATS[0], PLUGIN])
@click.argument("input", type=click.Path(readable=False, allow_dash=True))
@click.argument("more", nargs=-1, metavar="[INPUT]...")
@click.option("--workflow", metavar="NAME", help="Read it as this workflow would.")
@click.option("--records", type=click.IntRange(0, 1000), default=5, help="How many to show.")
@click.option("--json", "as_json", is_flag=True, help="Print it all as JSON.")
def command(
    input: str,
    more: tuple[str, ...],
    input_format: str | None,
    plugins: tuple[str, ...],
    workflow: str | None,
    records: int,
    as_json: bool,
) -> None:
    """Show how a run would read INPUT, and the parameters that overrule each guess."""
    choice = input_choice(Registry(plugins), workflow, input_format, [input])
    with Spool() as spool:
        location, *others = map(spool.locate, (input, *more))
        folder = store.output_of(location) if location.kind() == "folder" else location
        seen = preview([folder, *others], choice, records)
    facts = {
        "input": " ".join(map(without_secrets, (input, *more))),
        **({} if more else _output_facts(location, folder)),
        **_input_facts(seen),
    }
    click.echo(json.dumps(facts, indent=1) if as_json else inspection(facts))
    if seen.error:
        raise seen.error


def _input_facts(seen: Preview) -> dict[str, Any]:
    dialect = dict(seen.format.input_dialect())
    settings = ",".join(
        f"{k}={json.dumps(v) if isinstance(v, bool) else v}" for k, v in dialect.items()
    )
    figures = dict(seen.format.input_figures([locate(file.name).as_path for file in seen.files]))
    return {
        **({"database": figures} if figures else {}),
        "format": seen.format_id,
        "files": len(seen.files),
        "bytes": sum(file.size for file in seen.files),
        "compression": seen.files[0].compression,
        "encoding": seen.files[0].encoding,
        "dialect": dialect,
        "input_format": f"{seen.format_id}:{settings}" if settings else seen.format_id,
        "fields": dict(seen.fields),
        "records": seen.records,
        "warnings": seen.warnings,
    }


def _output_facts(location: Location, folder: Location) -> dict[str, Any]:
    if folder.kind() != "folder" or not (made := manifest.find(folder)):
        return {}
    facts = {
        "workflow": made.workflow,
        "created": made.created,
        "partitions": len(made.partitions),
        "records": made.records,
        "imbalance": made.imbalance,
    }
    if made.generation is None:
        return {"output": facts}
    return {"store" if folder != location else "output": {"generation": made.generation, **facts}}
