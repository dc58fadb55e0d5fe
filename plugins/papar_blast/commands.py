"""``papar blast``."""

from collections.abc import Callable
from typing import Any

import click

from papar_flows.api.internal import Schedulable

Command = Callable[..., None]


def _run_options(command: Command) -> Command:
    for option in (
        click.option("--ranks", type=int, help="MPI ranks."),
        click.option("--memory", metavar="SIZE", help="Budget for all ranks on a host."),
        click.option("--launcher", metavar="COMMAND", help="For example srun."),
        click.option("--time-limit", metavar="TIME", help="End a job that takes longer."),
        click.option("--work-dir", metavar="DIR", help="Where to unpack and spill."),
        click.option("--direct", is_flag=True, default=None, help="Run without Prefect."),
        click.option("--quiet", is_flag=True, help="Show no progress and no summary."),
        click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
    )[::-1]:
        command = option(command)
    return command


def _print_json(value: Any) -> None:
    import json

    click.echo(json.dumps(value, indent=1))


@click.group()
def blast() -> None:
    """Keep a BLAST database partitioned, and search it."""


def _check_search(parts: str, query: str, blast_options: tuple[str, ...], **options: Any) -> None:
    import os

    import papar_flows
    from papar_blast.searching.blast_options import Request

    Request.parse(blast_options)
    _check_run_options(options)
    for path in (parts, query):
        if not os.path.exists(path):
            raise papar_flows.InputError(f"{path}: No such file or directory")


def _check_refresh(**options: Any) -> None:
    from papar_blast.refreshing import refresh, request

    _check_run_options(options)
    refresh.check(request.Request.of(**options))


def _check_run_options(options: dict[str, Any]) -> None:
    from papar_flows.api.internal import parse_duration, parse_size

    if options["ranks"] is not None and options["ranks"] < 1:
        raise click.BadParameter("it must be at least 1", param_hint="--ranks")
    for name, parse in (("memory", parse_size), ("time_limit", parse_duration)):
        if options[name]:
            parse(f"--{name.replace('_', '-')}", options[name])


@Schedulable(
    {"parts": "An output or a store of BLAST shards.", "blast_options": "More words for BLAST+."},
    places=("parts", "out", "query"),
    check=_check_search,
)
@blast.command()
@click.argument("parts")
@click.argument("blast_options", nargs=-1, metavar="[-- BLAST OPTIONS]")
@click.option("--query", required=True, metavar="FILE", help="The queries, in FASTA.")
@click.option("--out", required=True, metavar="FILE", help="Where the hits go.")
@click.option(
    "--program",
    metavar="NAME",
    help="blastp, blastn, blastx, tblastn or tblastx.  [default: blastp or blastn]",
)
@_run_options
def search(as_json: bool, **options: Any) -> None:
    """Search the shards of PARTS, an output or a store, and merge their tabular hits."""
    from papar_blast.searching.search import search

    timings = search(**options)
    if as_json:
        _print_json(timings)
    if not options["quiet"]:
        for timing in timings:
            click.echo(
                "{shard}  rank {rank:<3} {seconds:8.2f} s {lines:>10,} lines".format(**timing),
                err=True,
            )
        seconds = [timing["seconds"] for timing in timings]
        spread = (
            f"{max(seconds):.2f} s, {max(seconds) * len(seconds) / sum(seconds):.2f} times the mean"
        )
        click.echo(f"{options['out']}: the slowest shard took {spread}", err=True)


@Schedulable(
    {
        "source": "The address of a release's metadata, its archives, a BLAST database, or FASTA.",
        "store": "The folder of the generations.",
    },
    check=_check_refresh,
)
@blast.command()
@click.argument("source")
@click.argument("store")
@click.option("--num-partitions", type=int, help="How many partitions.  [default: as before]")
@click.option(
    "--shard-size", metavar="SIZE", help="Or as many as it takes for each to fit this, such as 32G."
)
@click.option(
    "--mirror",
    metavar="DIR",
    help="Where archives are unpacked.  [default: as before, or STORE/.mirror]",
)
@click.option(
    "--parse-seqids/--no-parse-seqids",
    default=None,
    help="From FASTA: index the ids, as makeblastdb -parse_seqids does.  [default: as before]",
)
@click.option(
    "--taxid-map",
    metavar="FILE",
    help="With it: a file of ids and taxids, or OX= for those in UniProt's titles.",
)
@click.option(
    "--max-loss",
    type=float,
    metavar="FRACTION",
    help="Refuse a source that lacks more of the store's sequences.  [default: 0.5]",
)
@click.option(
    "--max-imbalance",
    type=click.FloatRange(1),
    default=1.02,
    show_default=True,
    help="Past it, sequences move.",
)
@click.option(
    "--keep", type=int, default=3, show_default=True, help="How many generations to keep."
)
@click.option(
    "--output-format",
    metavar="ID",
    help="blastdb, fasta or mublastp.  [default: as before, or blastdb]",
)
@click.option(
    "--dbtype", type=click.Choice(["prot", "nucl"]), help="The sequence type.  [default: detected]"
)
@click.option(
    "--force", is_flag=True, help="Take a source that seems half written, or has lost too much."
)
@click.option(
    "--alert-imbalance", type=float, help="Above it, emit a Prefect event.  [default: 1.05]"
)
@click.option("--rebuild", is_flag=True, help="Write everything anew.")
@click.option(
    "--dry-run", is_flag=True, help="Say what would change, and leave the store as it is."
)
@_run_options
def refresh(as_json: bool, **options: Any) -> None:
    """Bring STORE up to SOURCE.

    SOURCE is the address of a release's metadata, such as .../swissprot-prot-metadata.json; a folder
    of its archives, or one archive; a BLAST database; or FASTA.
    """
    import papar_flows
    from papar_blast.refreshing.refresh import refresh
    from papar_flows.api.internal import Store

    made, store = refresh(**options), Store(options["store"])
    if not made and (stays := store.in_use() or store.newest()):
        manifest = stays.manifest.content
    else:
        manifest = made or papar_flows.read_manifest(f"{options['store']}/current")
    if as_json and options["dry_run"] and not made:
        nothing = dict.fromkeys(
            ("added", "removed", "moved", "records_written", "bytes_written"), 0
        )
        count = len(manifest["partitions"])
        _print_json(
            {"dry_run": True, "records": manifest["records"], "num_partitions": count, **nothing}
        )
    elif as_json:
        _print_json(manifest)
    if options["quiet"] or store.hold is not None:
        return
    summary = (
        f"the source is unchanged; generation {manifest['generation']} stays"
        if not made
        else _summary(made)
    )
    click.echo(f"{options['store']}: {summary}", err=True)


def _summary(made: dict[str, Any]) -> str:
    changes = "{records:,} sequences, {added:,} added, {removed:,} removed, {moved:,} moved"
    changes += " to restore the balance" if made["moved"] else ""
    text = f"generation {{generation}}: {changes}; {{bytes_written:,}} bytes written, imbalance {{imbalance:.4f}}"
    if "shard_size" in made.get("arguments", {}):
        text += f", {len(made['partitions']):,} partitions"
    if made.get("dry_run"):
        text = (
            f"a refresh would leave {{num_partitions:,}} partitions: {changes}; "
            "it would write {records_written:,} sequences, about {bytes_written:,} bytes"
        )
    return text.format(**made)


@blast.command()
@click.argument("store")
def rollback(store: str) -> None:
    """Make the generation before the current one of STORE current again."""
    from papar_flows.api.internal import rollback

    manifest = rollback(store)
    click.echo(
        f"{store}: back at generation {manifest['generation']}, of {manifest['created']}", err=True
    )
