"""``papar list``."""

from collections.abc import Iterator

import click

from papar_flows.api import ConfigError, suggest
from papar_flows.base.names import fold
from papar_flows.cli.workflow_options import PLUGIN
from papar_flows.config.descriptor import KINDS, Descriptor
from papar_flows.config.inputdata import read_input_data
from papar_flows.config.workflow import read_workflow
from papar_flows.planning.registry import Registry

Section = tuple[str, list[tuple[str, str]]]


@click.command("list", params=[PLUGIN])
@click.argument("name", required=False)
def command(name: str | None, plugins: tuple[str, ...]) -> None:
    """Show the workflows, operators, add-ons, policies and formats, or all about one NAME."""
    registry = Registry(plugins)
    sections = list(_details(registry, name) if name else (s for s in _overview(registry) if s[1]))
    if name and not sections:
        known = [row[0] for _, rows in _overview(registry) for row in rows]
        raise registry.unknown(f'nothing is called "{name}"{suggest(name, known)}')
    formatter = click.HelpFormatter(max_width=100)
    for title, rows in sections:
        with formatter.section(title.rstrip(". ")):  # click adds a colon
            formatter.write_dl(rows or [("(no parameters)", "")])
    click.echo(formatter.getvalue(), nl=False)


def _overview(registry: Registry) -> Iterator[Section]:
    workflows = []
    for _, path in registry.workflows:
        try:
            workflows.append((path.stem, read_workflow(path).description))
        except ConfigError as error:
            workflows.append((path.stem, f"broken: {error}"))
    yield "Workflows", sorted(workflows)
    for kind, (_, noun) in KINDS.items():
        title = noun.replace("policy", "policie").capitalize() + "s"
        listed = (d for d in registry.descriptors if d.kind == kind and not d.is_internal)
        yield title, [(d.id, d.description) for d in listed]
    yield "InputData", [(root.require("id"), root.get("name") or "") for root in registry.inputs]


def _details(registry: Registry, name: str) -> Iterator[Section]:
    for plugin, path in registry.workflows:
        if fold(path.stem) == fold(name):
            workflow = read_workflow(path)
            rows = [
                (a.flag, _help(a.type.name, a.help, a.default, True)) for a in workflow.arguments
            ]
            yield f"{path.stem}, a workflow of {plugin} ({path}). {workflow.description}", rows
    for descriptor in registry.descriptors:
        if fold(name) in map(fold, (descriptor.id, *descriptor.aliases)):
            yield _component(descriptor)
    for root in registry.inputs:
        if fold(root.require("id")) == fold(name):
            reader, layout = read_input_data(root)
            rows = [(value.name, value.type) for value in layout.values]
            yield f"{layout.id}, {reader.text} InputData ({root.place})", rows


def _component(descriptor: Descriptor) -> Section:
    title = " or ".join((descriptor.id, *descriptor.aliases))
    title += f", {KINDS[descriptor.kind][1]} of {descriptor.plugin}. {descriptor.description}"
    return title, [
        (" or ".join((p.name, *p.aliases)), _help(p.type.name, p.help, p.default, p.required))
        for p in descriptor.parameters
    ]


def _help(kind: str, help: str, default: object, required: bool) -> str:
    shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
    note = f"default: {shown}" if default is not None else "required" if required else "optional"
    return f"{help}  [{kind}; {note}]".strip()
