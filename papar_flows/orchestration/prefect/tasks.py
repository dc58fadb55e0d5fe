"""A run's jobs as Prefect's tasks."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from prefect import State, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import MissingContextError
from prefect.runtime import flow_run
from prefect.states import Cancelled, Failed

from papar_flows.api import PaparError
from papar_flows.api.events import Event, Message, Progress
from papar_flows.api.plan import Job
from papar_flows.base.printing import valid
from papar_flows.orchestration.prefect.watcher import Cancellation
from papar_flows.runner.run import Run

started: Counter[str] = Counter()
"""How many tasks each flow run of this process has started."""


def launch_as_tasks(run: Run, check: Callable[[], None]) -> None:
    """Run each job as a task. ``check`` raises ``Cancellation`` if the run is to end."""
    producers: dict[str, State[Any]] = {}
    for job in run.plan.jobs:
        upstream = [producers[name] for name in job.inputs if name in producers]
        work = partial(_launch, run, job, check)
        state = _run_task(job.id, repr(job.operator), work, upstream)
        producers.update(dict.fromkeys((output.name for output in job.outputs), state))


def log_error(error: PaparError) -> None:
    """Log what went wrong in plain words, once."""
    if not getattr(error, "logged", False):
        with suppress(MissingContextError):
            get_run_logger().error("%s", valid(error))
        error.logged = True  # type: ignore[attr-defined]


def _launch(run: Run, job: Job, check: Callable[[], None]) -> dict[str, Any]:
    def listener(event: Event) -> None:
        if isinstance(event, Progress | Message):  # a signal interrupts only the main thread
            check()

    check()
    run.listeners.append(listener)
    try:
        run.launch([job])
    except PaparError:
        check()
        raise
    finally:
        run.listeners.remove(listener)
    return run.figures(job)


def _run_task(
    name: str, description: str, work: Callable[[], Any], after: Sequence[State[Any]]
) -> State[Any]:
    """Prefect draws an edge from each task in ``after``. It logs a traceback for all that is raised."""
    raised: list[BaseException] = []

    def body(upstream: Sequence[Any]) -> Any:
        try:
            return work()
        except Cancellation as cancellation:
            raised.append(cancellation)
            return Cancelled()
        except PaparError as error:
            raised.append(error)
            log_error(error)
            return Failed(message=valid(error))

    started[str(flow_run.id)] += 1
    options = {"name": name, "task_run_name": name, "description": description, "retries": 0}
    as_task = task(body, cache_policy=NO_CACHE, persist_result=False, **options)  # type: ignore[call-overload]
    state: State[Any] = as_task(list(after), return_state=True)
    for error in raised:
        raise error
    state.result()
    return state
