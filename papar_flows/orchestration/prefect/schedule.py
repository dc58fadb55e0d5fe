"""Serves a flow as a Prefect deployment whose runs never overlap."""

from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from papar_flows.api import ConfigError
from papar_flows.orchestration.prefect.connection import prefect_settings

if TYPE_CHECKING:
    from prefect import Flow
    from prefect.schedules import Schedule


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


def serve(
    flow: "Flow[..., Any]",
    name: str,
    description: str,
    schedule: "Schedule",
    parameters: Mapping[str, Any],
) -> None:
    """Run the flow on its schedule, in a process for each run, until interrupted."""
    import prefect
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.types.entrypoint import EntrypointType

    from papar_flows.orchestration.prefect.markdown import code_block
    from papar_flows.orchestration.prefect.tasks import flow_name

    deployment: Any = flow.to_deployment(
        flow_name(name).replace(".", "-"),  # Prefect would take a dotted name for a file's
        schedule=schedule,
        parameters=dict(parameters),
        description=code_block(description),
        concurrency_limit=ConcurrencyLimitConfig(
            limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
        ),
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    # Fetched early, a run would wait for its time while holding the one slot.
    prefect.serve(deployment, print_starting_message=False, query_seconds=2, prefetch_seconds=0)
