"""Outputs and stores as Prefect's assets, with their sources."""

import os
from urllib.parse import quote

import xxhash
from prefect.assets import Asset, AssetProperties
from prefect.context import AssetContext
from prefect.events import DeploymentEventTrigger, emit_event
from prefect.states import Completed

from papar_flows.base.outcome import Outcome
from papar_flows.base.printing import valid, without_secrets
from papar_flows.orchestration.prefect import automations
from papar_flows.storage.schemes import locate

_LONGEST_KEY = 512
_MOST_SOURCES = 50


def announce(outcome: Outcome) -> None:
    """Emit the events of a command that has ended well."""
    if outcome.is_written and outcome.target:
        target = _asset(outcome.target)
        context = AssetContext(
            downstream_assets={target},
            direct_asset_dependencies=set(map(_asset, outcome.sources[:_MOST_SOURCES])) - {target},
            materialized_by="papar",
            materialization_metadata={target.key: {"summary": valid(outcome.line)}},
        )
        context.emit_events(Completed())
    if outcome.is_refreshed:
        emit_of_store(automations.REFRESHED, outcome.target)


def emit_of_store(event: str, store: str) -> None:
    """An event from which the store's time to go stale is counted."""
    path = valid(os.path.realpath(store))
    resource = {
        "prefect.resource.id": f"papar.store.{path}",
        "prefect.resource.name": os.path.basename(path),
    }
    emit_event(event, resource, payload={"store": path})


def on_publishing(place: str) -> DeploymentEventTrigger:
    """Fires when a command has written this output, or a new generation of this store."""
    return DeploymentEventTrigger.model_validate(
        {
            "expect": ["prefect.asset.materialization.succeeded"],
            "match": {"prefect.resource.id": _asset(place).key},
        }
    )


def _asset(place: str) -> Asset:
    """A key may have neither blanks nor percent signs, so ``=`` marks what is spelled in hex."""
    shown = f"file://{os.path.realpath(place)}"
    if "://" in place:
        is_hdfs = place.startswith("hdfs://")  # which has several spellings
        shown = without_secrets(str(locate(place).resolve()) if is_hdfs else place).removesuffix(
            "/"
        )
    key = quote(os.fsencode(shown), safe="/:").replace("%", "=")
    if len(key) > _LONGEST_KEY:
        key = f"{key[: _LONGEST_KEY - 17]}={xxhash.xxh3_64_hexdigest(key.encode())}"
    name = valid(os.path.basename(shown.rstrip("/")))
    return Asset(key=key, properties=AssetProperties(name=name))
