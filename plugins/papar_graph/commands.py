"""``papar graph``."""

import json
from pathlib import Path
from typing import Any

import click

import papar_flows
from papar_flows.api.internal import (
    Launching,
    Schedulable,
    check_run_options,
    refresh_options,
    run_options,
)

_CUTS = ("edge_cut", "vertex_cut", "hybrid_cut", "powerlyra_cut", "dbh_cut", "hdrf_cut", "ne_cut")


@click.group()
def graph() -> None:
    """Compare, export and refresh graph partitions."""


@graph.command()
@click.argument("output")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def stats(output: str, as_json: bool) -> None:
    """Show the replication factor and the balance of OUTPUT."""
    manifest = papar_flows.read_manifest(output)
    if "replication_factor" not in manifest:
        raise papar_flows.InputError(
            f"{output}: its records are not edges with a vertex_a and a vertex_b"
        )
    edges = [partition["records"] for partition in manifest["partitions"]]
    figures: dict[str, Any] = {
        "partitions": len(edges),
        "vertices": manifest["vertices"],
        "edges": sum(edges),
        "fewest_edges": min(edges),
        "most_edges": max(edges),
        "replication_factor": manifest["replication_factor"],
        "balance": max(edges) * len(edges) / sum(edges),
        **{name: manifest[name] for name in ("edges_cut", "weight_cut") if name in manifest},
    }
    if as_json:
        click.echo(json.dumps(figures, indent=1))
        return
    for name, value in figures.items():
        click.echo(
            f"{name.replace('_', ' '):<19}{value:>13{',.3f' if isinstance(value, float) else ','}}"
        )


@graph.command()
@click.argument("edges")
@click.argument("more_inputs", nargs=-1, metavar="[EDGES]...")
@click.option("--num-partitions", type=int, required=True, help="How many partitions.")
@click.option("--machines", metavar="FILE", help="A machine graph, to include surfer_cut.")
@click.option("--ranks", type=int, help="MPI ranks.")
@click.option("--memory", metavar="SIZE", help="Budget for all ranks on a host.")
@click.option("--launcher", metavar="COMMAND", help="For example srun.")
@click.option("--work-dir", metavar="DIR", default=".", help="Where each cut lies for a moment.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def compare(edges: str, more_inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run every cut on EDGES, and show its replication factor, balance and time."""
    from papar_flows.api.internal import Spool

    with Spool() as spool:
        inputs = [spool.path_of(name) for name in (edges, *more_inputs)]
        rows = _compared(inputs, not as_json, **options)
    if as_json:
        click.echo(json.dumps(rows, indent=1))


def _compared(
    inputs: list[str], shows: bool, work_dir: str, machines: str | None, **options: Any
) -> list[dict[str, Any]]:
    import tempfile
    import time

    cuts: dict[str, dict[str, Any]] = {cut: {} for cut in _CUTS}
    if machines:
        cuts["surfer_cut"] = {"machines": machines}
    rows = []
    for cut, arguments in cuts.items():
        with tempfile.TemporaryDirectory(prefix=".papar-compare-", dir=work_dir) as folder:
            started, output = time.monotonic(), f"{folder}/cut"
            manifest = papar_flows.run(
                cut, input_path=inputs, output_path=output, direct=True, **options | arguments
            )
            seconds = time.monotonic() - started
        factor, balance = manifest["replication_factor"], manifest["imbalance"]
        rows.append(
            {"cut": cut, "replication_factor": factor, "balance": balance, "seconds": seconds}
        )
        if shows:
            if len(rows) == 1:
                click.echo(f"{'cut':<14}{'replication':>12}{'balance':>9}{'seconds':>9}")
            click.echo(f"{cut:<14}{factor:>12.3f}{balance:>9.3f}{seconds:>9.1f}")
    return rows


@graph.command(cls=Launching)
@click.argument("cut")
@click.argument("output")
@click.option(
    "--hops", type=click.IntRange(1), default=1, show_default=True, help="How deep a halo is."
)
@click.option("--features", metavar="FILE", help="A row for each vertex: .npy, or Parquet.")
@click.option("--key", metavar="COLUMN", help="Parquet's column of vertices.  [default: detected]")
@click.option("--undirected", is_flag=True, help="Every edge also runs backwards.")
@click.option("--input-format", metavar="ID", help="Such as graph_edge:weight=none.")
@click.option("--force", is_flag=True, help="Replace an earlier OUTPUT.")
@run_options
def export(as_json: bool, **options: Any) -> None:
    """Write each partition of CUT, with its halo, as NumPy's arrays."""
    from papar_graph.exporting.running import export

    made = export(**options)
    if as_json:
        click.echo(json.dumps(made, indent=1))
    if not options["quiet"]:
        halo = sum(partition["halo"] for partition in made["partitions"])
        for warning in made["warnings"]:
            click.echo(f"papar: warning: {warning}", err=True)
        click.echo(
            f"{options['output']}: partitions {len(made['partitions']):,}, vertices "
            f"{made['vertices']:,}, in halos {halo:,}, edges {made['records']:,}",
            err=True,
        )


def _check_refresh(edges: str, more_inputs: tuple[str, ...], **options: Any) -> None:
    from papar_graph.refreshing import refresh, request

    check_run_options(options)
    refresh.check(request.Request.of([edges, *more_inputs], **options))


@Schedulable(
    {
        "edges": "All of the graph as it is now: a file, a folder or a glob.",
        "more_inputs": "More of it.",
        "store": "The folder of the generations.",
    },
    places=("edges", "store"),
    check=_check_refresh,
)
@graph.command()
@click.argument("edges")
@click.argument("more_inputs", nargs=-1, metavar="[EDGES]...")
@click.argument("store")
@click.option("--num-partitions", type=int, help="How many partitions.  [default: as before]")
@click.option(
    "--max-moved", type=float, default=0.0, metavar="FRACTION",
    help="Move up to this share of the edges, for balance and fewer replicas.  [default: 0]",
)  # fmt: skip
@click.option(
    "--balance", type=float,
    help="The most edges of a partition, over the mean.  [default: as before, or 1.05]",
)  # fmt: skip
@click.option(
    "--max-loss", type=float, metavar="FRACTION",
    help="Refuse a graph that lacks more of the store's edges.  [default: 0.5]",
)  # fmt: skip
@click.option(
    "--input-format", metavar="ID", help="Such as graph_edge:symmetric=true.  [default: as before]"
)
@click.option("--output-format", metavar="ID", help="Such as parquet.  [default: as before]")
@click.option("--compress", type=click.Choice(["gzip", "zstd", "off"]), help="[default: as before]")
@click.option("--rebuild", is_flag=True, help="Make a new cut.")
@refresh_options
def refresh(edges: str, more_inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Bring STORE up to the graph EDGES, leaving the edges that stay where they are."""
    from papar_flows.api.internal import Store
    from papar_graph.refreshing.generation import in_words
    from papar_graph.refreshing.refresh import refresh

    made, store = refresh([edges, *more_inputs], **options), Store(options["store"])
    stays = None if made else store.in_use() or store.newest()
    if as_json:
        click.echo(json.dumps(stays.manifest.content if stays else made, indent=1))
    if options["quiet"] or store.hold is not None:
        return
    if made:
        said = (
            f"{made['records']:,} edges, {in_words(made)}; replication factor "
            f"{made['replication_factor']:.3f}, imbalance {made['imbalance']:.4f}"
        )
        said = (
            f"a refresh would leave {said}"
            if options["dry_run"]
            else f"generation {made['generation']}: {said}"
        )
    else:
        said = f"the graph is unchanged; generation {stays and stays.manifest.generation} stays"
    click.echo(f"{options['store']}: {said}", err=True)


@graph.command()
@click.option("-o", "--out", metavar="FILE", help="The machine graph.  [default: standard output]")
@click.option(
    "--launcher", metavar="COMMAND", help="Starts a rank on each host: 'mpiexec -f hosts'."
)
@click.option("--ranks", type=int, help="MPI ranks.")
@click.option("--work-dir", metavar="DIR", default=".", help="A folder that every host sees.")
def probe(out: str | None, work_dir: str, **options: Any) -> None:
    """Measure the bandwidth between hosts, and write a machine graph for surfer_cut."""
    from papar_graph.surfer.probing import probe

    text = probe(work_dir, options)
    if out:
        Path(out).write_text(text)
    else:
        click.echo(text, nl=False)
