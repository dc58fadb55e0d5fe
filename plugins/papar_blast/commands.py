"""``papar blast``."""

from typing import Any

import click

from papar_flows.api.internal import Schedulable, check_run_options, refresh_options, run_options

_OUT = click.option(
    "--out", required=True, metavar="FILE", help="Where the hits go; - for standard output."
)
_PLUGIN = click.option(
    "--plugin", "plugins", multiple=True, metavar="PATH", help="A descriptor, or a folder of them."
)


def _print_json(value: Any) -> None:
    import json

    click.echo(json.dumps(value, indent=1))


@click.group()
def blast() -> None:
    """Keep a BLAST database partitioned, and search it."""


class _SearchCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            hint = "The program's own options go after --, as in: -- -evalue 1e-5"
            raise click.UsageError(f"{error.format_message()} {hint}", ctx) from None


def _check_search(as_json: bool, **options: Any) -> None:
    import os

    import papar_flows
    from papar_blast.searching.question import find_program
    from papar_blast.searching.request import Request

    request = Request.of(**options)
    find_program(request.program or "blastp", options["plugins"]).parse(request.words)
    check_run_options(options)
    for path in (request.parts, request.query):
        if not os.path.exists(path):
            raise papar_flows.InputError(f"{path}: No such file or directory")


def _check_refresh(source: str, more_inputs: tuple[str, ...], **options: Any) -> None:
    from papar_blast.refreshing import refresh, request

    check_run_options(options)
    refresh.check(request.Request.of([source, *more_inputs], **options))


@Schedulable(
    {
        "parts": "An output or a store of BLAST shards.",
        "blast_options": "More words for the program.",
    },
    places=("parts", "out", "query"),
    check=_check_search,
)
@blast.command(cls=_SearchCommand)
@click.argument("parts")
@click.argument("blast_options", nargs=-1, metavar="[-- BLAST OPTIONS]")
@click.option(
    "--query", required=True, metavar="FILE", help="The queries, in FASTA; - for standard input."
)
@_OUT
@click.option(
    "--program",
    metavar="NAME",
    help="blastp, blastn, blastx, tblastn, tblastx, diamond or phmmer.  [default: blastp or blastn]",
)
@click.option("--update", is_flag=True, help="Search only what is new since the hits in --out.")
@click.option(
    "--new-hits", metavar="FILE", help="With it: also write the hits that were not there."
)
@click.option(
    "--generation", type=int, metavar="N", help="Which of a store's.  [default: the current one]"
)
@click.option(
    "--shard",
    type=int,
    metavar="N",
    help="Search only this one, from 0, and write a piece to merge.",
)
@click.option("--local", metavar="DIR", help="Where each node has its copy, from papar store sync.")
@click.option(
    "--batch-size", type=int, metavar="N", help="Queries in a piece.  [default: by their size]"
)
@click.option(
    "--index-dir", metavar="DIR", help="For what DIAMOND or phmmer needs.  [default: in the store]"
)
@_PLUGIN
@run_options
def search(as_json: bool, **options: Any) -> None:
    """Search the shards of PARTS, an output or a store, with the result of the whole database.

    Words after -- go to the program. A search that was stopped goes on when it is run again.
    """
    from papar_blast.searching.search import search

    if as_json and options["out"] == "-":
        raise click.UsageError("--json and --out - cannot share standard output.")
    timings = search(**options)
    if as_json:
        _print_json(timings)
    if not options["quiet"]:
        _print_timings(timings, options["out"])


@blast.command()
@click.argument("pieces", nargs=-1, required=True, metavar="PIECE...")
@_OUT
@click.option(
    "--parts", metavar="DIR", help="The database, for a last pass.  [default: as searched]"
)
@click.option("--work-dir", metavar="DIR", help="With --out -: where to unpack.  [default: here]")
@_PLUGIN
@click.option("--quiet", is_flag=True, help="Show no summary.")
def merge(quiet: bool, **options: Any) -> None:
    """Join the PIECEs that `papar blast search --shard` has written, one for each shard."""
    from papar_blast.searching.merge import merge

    timings = merge(**options)
    if not quiet:
        _print_timings(timings, options["out"])


def _print_timings(timings: list[dict[str, Any]], out: str) -> None:
    for timing in timings:
        line = "{shard}  rank {rank:<3} {seconds:8.2f} s {lines:>10,} lines".format(**timing)
        click.echo(line, err=True)
    if sum(seconds := [timing["seconds"] for timing in timings]) and len(seconds) > 1:
        spread = max(seconds) * len(seconds) / sum(seconds)
        slowest = f"{max(seconds):.2f} s, {spread:.2f} times the mean"
        click.echo(f"{out}: the slowest shard took {slowest}", err=True)


@Schedulable(
    {
        "source": "The address of a release's metadata, its archives, a BLAST database, or FASTA.",
        "more_inputs": "More FASTA, to read after the source.",
        "store": "The folder of the generations.",
    },
    places=("source", "store"),
    check=_check_refresh,
)
@blast.command()
@click.argument("source")
@click.argument("more_inputs", nargs=-1, metavar="[FASTA]...")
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
    "--output-format",
    metavar="ID",
    help="blastdb, fasta or mublastp.  [default: as before, or blastdb]",
)
@click.option(
    "--dbtype", type=click.Choice(["prot", "nucl"]), help="The sequence type.  [default: detected]"
)
@click.option("--rebuild", is_flag=True, help="Write everything anew.")
@refresh_options
def refresh(source: str, more_inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Bring STORE up to SOURCE.

    SOURCE is the address of a release's metadata, such as .../swissprot-prot-metadata.json; a folder
    of its archives, or one archive; a BLAST database; or FASTA: files, folders, a glob in quotes,
    or - for standard input.
    """
    import papar_flows
    from papar_blast.refreshing.refresh import refresh
    from papar_flows.api.internal import Store

    made, store = refresh([source, *more_inputs], **options), Store(options["store"])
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
