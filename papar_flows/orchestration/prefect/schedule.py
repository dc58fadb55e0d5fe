"""Makes a Prefect deployment of a flow, in place of the one that an earlier start made."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from uuid import UUID
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from papar_flows.api import ConfigError
from papar_flows.orchestration.prefect import automations, markdown, naming
from papar_flows.orchestration.prefect.connection import prefect_settings

if TYPE_CHECKING:
    from prefect import Flow
    from prefect.client.orchestration import SyncPrefectClient
    from prefect.client.schemas.responses import DeploymentResponse
    from prefect.schedules import Schedule

_UNTYPED_FLOW = "papar"
_UNTYPED_ENTRYPOINT = "papar_flows.cli.scheduled.command"


def timetable(cron: str | None, seconds: float | None, timezone: str) -> "Schedule":
    """A schedule by a cron expression, or else by an interval."""
    prefect_settings()
    from prefect.client.schemas.schedules import CronSchedule
    from prefect.schedules import Cron, Interval

    try:
        ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError):
        raise ConfigError(
            f'--timezone: "{timezone}" is no zone; write it as in Europe/Paris'
        ) from None
    if cron is None:
        return Interval(timedelta(seconds=seconds or 0), timezone=timezone)
    try:
        CronSchedule(cron=cron)
    except ValueError:
        raise ConfigError(f'--cron: "{cron}" is not minute, hour, day, month and weekday') from None
    return Cron(cron, timezone=timezone)


def deployment_name(name: str) -> str:
    """As the server has it. Prefect would take a dotted name for a file's."""
    return naming.flow_name(name).replace(".", "-")


def deploy(
    flow: "Flow[..., Any]",
    name: str,
    description: str,
    schedule: "Schedule | None",
    parameters: Mapping[str, Any],
    is_forerunner: Callable[[str, Mapping[str, Any]], bool],
    after: str | None = None,
) -> UUID:
    """Returns the deployment's id. It also runs whenever the path ``after`` is published.

    It takes over from a served deployment of the flow "papar", which takes any command as words, if
    ``is_forerunner`` says so of that one's name and parameters.

    It has no concurrency limit: after a crash of the server, Prefect would never free the slot.
    """
    from prefect.client.orchestration import get_client
    from prefect.types.entrypoint import EntrypointType

    from papar_flows.orchestration.prefect import lineage

    with get_client(sync_client=True) as client:
        forerunners = [
            each
            for each in _deployments(client, _UNTYPED_FLOW)
            if (each.entrypoint, each.work_pool_name) == (_UNTYPED_ENTRYPOINT, None)
            and is_forerunner(each.name, each.parameters)
        ]
        earlier = [*(d for d in _deployments(client, flow.name) if d.name == name), *forerunners]
        deployment: Any = flow.to_deployment(
            name,
            schedules=[_in_step(schedule, earlier)] if schedule else [],
            triggers=[lineage.on_publishing(after)] if after else [],
            parameters=dict(parameters),
            description=markdown.code_block(description),
            tags=sorted({automations.TAG, *(tag for each in earlier for tag in each.tags)}),
            paused=False,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployment_id: UUID = deployment.apply()
        for each in forerunners:
            client.delete_deployment(each.id)
    return deployment_id


def _deployments(client: "SyncPrefectClient", flow: str) -> list["DeploymentResponse"]:
    from prefect.client.schemas.filters import FlowFilter, FlowFilterName

    found: list[DeploymentResponse] = []
    named = FlowFilter(name=FlowFilterName(any_=[flow]))
    while page := client.read_deployments(flow_filter=named, offset=len(found)):
        found += page
    return found


def _in_step(schedule: "Schedule", earlier: list["DeploymentResponse"]) -> "Schedule":
    """An interval counts from its first start, or a weekly job would not survive daily reboots."""
    for old in (entry.schedule for each in earlier for entry in each.schedules):
        if schedule.interval and getattr(old, "interval", None) == schedule.interval:
            return replace(schedule, anchor_date=old.anchor_date)  # type: ignore[union-attr]
    return schedule
