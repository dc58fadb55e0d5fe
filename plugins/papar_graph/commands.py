"""``papar graph``."""

import json

import click

import papar_flows


@click.group()
def graph() -> None:
    """Look at graph partitions."""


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
