"""``papar graph``."""

import json
from pathlib import Path
from typing import Any

import click

import papar_flows

_CUTS = ("edge_cut", "vertex_cut", "hybrid_cut", "powerlyra_cut", "dbh_cut", "hdrf_cut", "ne_cut")


@click.group()
def graph() -> None:
    """Compare graph partitions, and measure the network."""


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
    figures = {
        "partitions": len(edges),
        "vertices": manifest["vertices"],
        "edges": sum(edges),
        "fewest_edges": min(edges),
        "most_edges": max(edges),
        "replication_factor": manifest["replication_factor"],
        "balance": max(edges) * len(edges) / sum(edges),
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
@click.option("--num-partitions", type=int, required=True, help="How many partitions.")
@click.option("--machines", metavar="FILE", help="A machine graph, to include surfer_cut.")
@click.option("--ranks", type=int, help="MPI ranks.")
@click.option("--memory", metavar="SIZE", help="Budget for all ranks on a host.")
@click.option("--launcher", metavar="COMMAND", help="For example srun.")
@click.option("--work-dir", metavar="DIR", default=".", help="Where each cut lies for a moment.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def compare(edges: str, work_dir: str, machines: str | None, as_json: bool, **options: Any) -> None:
    """Run every cut on EDGES, and show its replication factor, balance and time."""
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
                cut, input_path=edges, output_path=output, direct=True, **options | arguments
            )
            seconds = time.monotonic() - started
        factor, balance = manifest["replication_factor"], manifest["imbalance"]
        rows.append(
            {"cut": cut, "replication_factor": factor, "balance": balance, "seconds": seconds}
        )
        if not as_json:
            if len(rows) == 1:
                click.echo(f"{'cut':<14}{'replication':>12}{'balance':>9}{'seconds':>9}")
            click.echo(f"{cut:<14}{factor:>12.3f}{balance:>9.3f}{seconds:>9.1f}")
    if as_json:
        click.echo(json.dumps(rows, indent=1))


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
