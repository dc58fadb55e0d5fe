"""What a flow run shows and announces once its output is published."""

import base64

from prefect.artifacts import create_image_artifact, create_markdown_artifact
from prefect.events import emit_event

from papar_flows.orchestration.prefect import markdown
from papar_flows.outputs.manifest import Manifest
from papar_flows.report import charts, tables
from papar_flows.storage.location import Location

_ROWS = 64


def announce(output: Location, manifest: Manifest, alert_imbalance: float) -> None:
    """Create the artifacts, and emit the events."""
    resource = {
        "prefect.resource.id": f"papar.output.{markdown.valid(output)}",
        "prefect.resource.name": markdown.valid(output.name),
        "papar.workflow": manifest.workflow,
    }
    figures = {"records": manifest.records, "imbalance": manifest.imbalance, **manifest.measures}
    payload = {"output": markdown.valid(output), "partitions": len(manifest.partitions), **figures}
    emit_event("papar.output.published", resource, payload=payload)
    if manifest.imbalance > alert_imbalance:
        emit_event(
            "papar.output.imbalanced", resource, payload={**payload, "limit": alert_imbalance}
        )

    def show(key: str, description: str, *parts: str) -> None:
        create_markdown_artifact("\n\n".join(parts), key=key, description=description)

    summary = [markdown.escaped(output), _table(tables.headline(manifest))]
    show("partitions", "The partitions", *summary, _table(tables.partitions(manifest, _ROWS)))
    show("stages", "The time of each job", _table(tables.jobs(manifest)))
    if manifest.history:
        show("changes", "What each refresh changed", _table(tables.history(manifest)[:_ROWS]))
    picture = base64.b64encode(charts.weights(manifest).encode()).decode()
    description = f"Imbalance {manifest.imbalance:.4f}"
    create_image_artifact(
        f"data:image/svg+xml;base64,{picture}", key="balance", description=description
    )


def _table(table: tables.Table) -> str:
    return markdown.table(table[0], table[1:])
