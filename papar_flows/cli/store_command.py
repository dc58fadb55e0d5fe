"""``papar store``."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from papar_flows.base.outcome import current_outcome
from papar_flows.base.printing import printable
from papar_flows.base.scheduling import Schedulable
from papar_flows.outputs import generations, shares
from papar_flows.outputs.rollback import release_hold, rollback
from papar_flows.outputs.shares import spelled
from papar_flows.outputs.status import store_status
from papar_flows.outputs.store import Store
from papar_flows.outputs.syncing import KEEP, sync_store
from papar_flows.report.figures import count, size

_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60))

_as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


@click.group("store")
def command() -> None:
    """Copy a store to the nodes, see how it stands, or roll it back."""


def _check_sync(store: str, dest: str, share: str | None, partitions: str | None, **_: Any) -> None:
    generations.require_generations(Path(store), store)
    if current := Store(store).in_use():
        shares.choose(len(current.manifest.partitions), share, partitions)


@Schedulable({"store": "The store.", "dest": "The folder of its copy."}, check=_check_sync)
@command.command()
@click.argument("store")
@click.argument("dest")
@click.option("--share", metavar="I/N", help="Every Nth partition, from I. I counts from 0.")
@click.option("--partitions", metavar="LIST", help="For example 0,4-7.  [default: all]")
@click.option("--keep", default=KEEP, show_default=True, help="How many generations DEST keeps.")
@click.option("--verify", is_flag=True, help="Read all that DEST has, even if it is untouched.")
@click.option("--quiet", is_flag=True, help="Show no summary.")
@_as_json
def sync(store: str, dest: str, quiet: bool, as_json: bool, **options: Any) -> None:
    """Copy what DEST lacks of STORE's current generation, and switch to it."""
    result = sync_store(store, dest, **options)
    if as_json:
        click.echo(json.dumps(result, indent=1))
    copied = f"{count(result['files_copied'], 'file')} copied, {size(result['bytes_copied'])}"
    line = f"{dest}: generation {result['generation']}, partitions {_share(result)}; "
    line += copied if result["changed"] else "up to date"
    said = current_outcome()
    said.line, said.target, said.sources, said.is_written = line, dest, [store], result["changed"]
    if not quiet:
        _say(line)


@command.command()
@click.argument("store")
@_as_json
@click.pass_context
def status(context: click.Context, store: str, as_json: bool) -> None:
    """Show how STORE, or a copy, stands. Exits with 1 if it is damaged."""
    facts = store_status(store)
    if as_json:
        click.echo(json.dumps(facts, indent=1))
    else:
        click.echo(printable(f"{store}: {'damaged' if facts['problems'] else 'whole'}"))
        for label, text in _rows(facts):
            click.echo(printable(f"  {label:<12}{text}"))
    for problem in facts["problems"]:
        _say(f"papar: {problem}")
    if facts["problems"]:
        context.exit(1)


@command.command("rollback")
@click.argument("store")
@click.option(
    "--to", type=int, metavar="N", help="Any kept generation.  [default: the last whole one before]"
)
@click.option("--hold", is_flag=True, help="Have refreshes leave it there, until it is released.")
def roll_back(store: str, to: int | None, hold: bool) -> None:
    """Make another generation of STORE the current one."""
    manifest = rollback(store, to, hold=hold)
    then = "the next refresh moves it on"
    if Store(store).hold is not None:
        then = "it is held there until papar store release"
    _say(f"{store}: at generation {manifest['generation']}, of {manifest['created']}; {then}")


@command.command()
@click.argument("store")
def release(store: str) -> None:
    """End the hold on STORE, so that refreshes go on."""
    held = release_hold(store)
    _say(f"{store}: " + ("it was not held" if held is None else f"released at generation {held}"))


def _say(text: str) -> None:
    click.echo(printable(text), err=True)


def _share(figures: Mapping[str, Any]) -> str:
    return f"{spelled(figures['partitions'])} of {figures['num_partitions']:,}"


def _rows(facts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if current := facts["current"]:
        yield "release", _release(current)
        yield (
            "current",
            f"generation {current['generation']}, {count(current['records'], 'record')}",
        )
        if facts["is_copy"]:
            yield "copy", f"partitions {_share(current)}; the other figures are the whole store's"
        partitions = count(current["num_partitions"], "partition")
        yield "balance", f"{partitions}, imbalance {current['imbalance']:.4f}"
        if share := current["dead_share"]:
            yield "dead", f"{share:.1%}; at most {current['max_dead_share']:.1%} of one"
    if facts["hold"] is not None:
        yield "hold", f"at generation {facts['hold']}; refreshes do nothing until it is released"
    for place, line in enumerate(facts["generations"]):
        about = "its manifest is damaged"
        if line["records"] is not None:
            about = f"{line['created']}, {count(line['records'], 'record')}"
        mark = " (current)" if line["is_current"] else ""
        yield "" if place else "generations", f"{line['generation']}: {about}{mark}"
    yield "disk", size(facts["bytes"])
    if facts["mirror_bytes"]:
        yield "mirror", size(facts["mirror_bytes"])


def _release(current: Mapping[str, Any]) -> str:
    described, seconds = current["release"] or {}, current["age_seconds"]
    date = f"of {described['updated']}" if "updated" in described else f"read {current['created']}"
    words = [" ".join(filter(None, [described.get("name"), date]))]
    if seconds is not None:
        unit, length = next((pair for pair in _UNITS if seconds >= pair[1]), _UNITS[-1])
        words.append(f"{count(seconds // length, unit)} old")
    if "source" in described:
        words.append(f"from {described['source']}")
    return ", ".join(words)
