"""The automations that we keep on a server: one that finds dead runs, and the alerts."""

import json
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from uuid import UUID

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

TAG = "papar"
HEARTBEAT = "papar.run.heartbeat"
HEARTBEAT_SECONDS = 20
SILENT = "The run has stopped sending heartbeats: its process or its host has gone"
REFRESHED = "papar.store.refreshed"
WATCHED = "papar.store.watched"

_DEAD_RUNS = "papar: mark dead runs as crashed"
_SILENCE_SECONDS = 75
_ALERT = "papar alert: "
_ENDS = ("Completed", "Failed", "Cancelled", "Skipped", "Crashed", "AwaitingRetry", "TimedOut")
_ANY_RUN = {"prefect.resource.id": "prefect.flow-run.*"}
_EACH = ["prefect.resource.id"]


def watch_for_dead_runs(client: "SyncPrefectClient") -> None:
    """Unless the server does so already. An operator may disable it, and that stands.

    Prefect's own heartbeats are too rare, and say nothing of whose run it is.
    """
    if not client.read_automations_by_name(_DEAD_RUNS):
        trigger = _silence([HEARTBEAT], _SILENCE_SECONDS, match=_ANY_RUN)
        trigger["expect"] += [f"prefect.flow-run.{name}" for name in _ENDS]
        action = {"type": "change-flow-run-state", "state": "CRASHED", "message": SILENT}
        client.create_automation(_automation(_DEAD_RUNS, trigger, action))


def set_alerts(client: "SyncPrefectClient", webhook: UUID, stale: timedelta, age: str) -> list[str]:
    """Have the block ``webhook`` called, in place of any earlier alerts. Returns their names."""
    ours = {"prefect.resource.id": f"prefect.tag.{TAG}", "prefect.resource.role": "tag"}
    ended = ["prefect.flow-run.Failed", "prefect.flow-run.Crashed"]
    name = "event.resource['prefect.resource.name']"
    state, cause = (f"event.resource.get('prefect.state-{k}', '')" for k in ("name", "message"))
    alerts = {
        "a run has failed or crashed": (
            _reaction(ended, match=_ANY_RUN, match_related=ours),
            f"{state} | lower",
            name,
            f"{name} ~ ' has ' ~ ({state} | lower) ~ ': ' ~ {cause}",
        ),
        "an output is imbalanced": (
            _reaction(["papar.output.imbalanced"]),
            "'imbalanced'",
            "event.payload.output",
            "event.payload.output ~ ' has an imbalance of ' ~ (event.payload.imbalance | round(4))",
        ),
        "a store is stale": (
            _silence([REFRESHED, WATCHED], stale.total_seconds()),
            "'stale'",
            "event.payload.store",
            f"event.payload.store ~ ' has not been refreshed for ' ~ {json.dumps(age)}",
        ),
    }
    remove_alerts(client)
    for title, (trigger, *expressions) in alerts.items():
        fields = zip(("alert", "subject", "text"), expressions, strict=True)
        body = ", ".join(f'"{key}": {{{{ ({value}) | tojson }}}}' for key, value in fields)
        action = {"type": "call-webhook", "block_document_id": webhook, "payload": f"{{ {body} }}"}
        client.create_automation(_automation(_ALERT + title, trigger, action))
    return list(alerts)


def remove_alerts(client: "SyncPrefectClient") -> int:
    """Returns how many there were."""
    alerts = [each for each in client.read_automations() if each.name.startswith(_ALERT)]
    for alert in alerts:
        client.delete_automation(alert.id)
    return len(alerts)


def _reaction(events: list[str], **more: Any) -> dict[str, Any]:
    return {"posture": "Reactive", "expect": events, "for_each": _EACH, "within": 0, **more}


def _silence(events: list[str], seconds: float, **more: Any) -> dict[str, Any]:
    """Fires when one of a resource's ``events`` is not followed by another in time."""
    trigger = {"posture": "Proactive", "after": events, "expect": [*events], "for_each": _EACH}
    return {**trigger, "within": seconds, **more}


def _automation(name: str, trigger: dict[str, Any], action: dict[str, Any]) -> Any:
    from prefect.events.schemas.automations import AutomationCore

    trigger = {"type": "event", "threshold": 1, **trigger}
    return AutomationCore.model_validate({"name": name, "trigger": trigger, "actions": [action]})
