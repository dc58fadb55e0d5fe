"""What a flow run shows and announces once its output is published."""

import base64

from prefect.artifacts import create_image_artifact, create_markdown_artifact
from prefect.events import emit_event

from papar_flows.base.printing import valid
from papar_flows.orchestration.prefect import markdown
from papar_flows.outputs.manifest import Manifest
from papar_flows.report import charts, tables
from papar_flows.report.distribution import FEW
from papar_flows.storage.location import Location

_ROWS = 20
"""How many are listed, of more than a few."""


def announce(output: Location, manifest: Manifest, alert_imbalance: float) -> None:
    """Create the artifacts, and emit the events."""
    resource = {
        "prefect.resource.id": f"papar.output.{valid(output)}",
        "prefect.resource.name": valid(output.name),
        "papar.workflow": manifest.workflow,
    }
    figures = {"records": manifest.records, "imbalance": manifest.imbalance, **manifest.measures}
    payload = {"output": valid(output), "partitions": len(manifest.partitions), **figures}
    emit_event("papar.output.published", resource, payload=payload)
    if manifest.imbalance > alert_imbalance:
        emit_event(
            "papar.output.imbalanced", resource, payload={**payload, "limit": alert_imbalance}
        )

    def show(key: str, description: str, *parts: str) -> None:
        create_markdown_artifact("\n\n".join(parts), key=key, description=description)

    summary = [markdown.escaped(output), _table(tables.headline(manifest))]
    show("partitions", "The partitions", *summary, *_partitions(manifest))
    show("stages", "The time of each job", _table(tables.jobs(manifest)))
    if manifest.history:
        show("changes", "What each refresh changed", *_changes(manifest))
    picture = base64.b64encode(charts.balance(manifest).image().encode()).decode()
    description = f"Imbalance {manifest.imbalance:.4f}"
    create_image_artifact(
        f"data:image/svg+xml;base64,{picture}", key="balance", description=description
    )


def _partitions(manifest: Manifest) -> list[str]:
    if len(manifest.partitions) <= FEW:
        return [_table(tables.partitions(manifest, FEW))]
    return [
        "### The distribution",
        _table(tables.weight_percentiles(manifest)),
        f"### The {_ROWS // 2} heaviest and the {_ROWS // 2} lightest",
        _table(tables.partitions(manifest, _ROWS)),
    ]


def _changes(manifest: Manifest) -> list[str]:
    history = tables.history(manifest)
    if len(manifest.history) <= FEW:
        return [_table(history)]
    return [
        f"### The last {len(manifest.history):,} generations",
        _table(tables.history_extremes(manifest)),
        f"### The last {_ROWS}",
        _table(history[: 1 + _ROWS]),
    ]


def _table(table: tables.Table) -> str:
    return markdown.table(table[0], table[1:])
