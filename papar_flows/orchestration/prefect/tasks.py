"""Tasks and failures as all our flows have them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from papar_flows.api import PaparError

T = TypeVar("T")

started: Counter[str] = Counter()
"""How many tasks each flow run of this process has started."""


def run_task(name: str, description: str, work: Callable[[], T], after: Sequence[Any] = ()) -> T:
    """Do ``work`` as a task. Prefect draws an edge from each task whose result is in ``after``."""

    def body(upstream: Sequence[Any]) -> T:
        with log_error_first():
            return work()

    started[str(flow_run.id)] += 1
    options = {"name": name, "task_run_name": name, "description": description}
    as_task = task(body, cache_policy=NO_CACHE, persist_result=False, **options)  # type: ignore[call-overload]
    result: T = as_task(list(after))
    return result


@contextmanager
def log_error_first() -> Iterator[None]:
    """Log what went wrong in plain words, before Prefect logs its traceback."""
    try:
        yield
    except PaparError as error:
        if not getattr(error, "logged", False):
            get_run_logger().error("%s", error)
            error.logged = True  # type: ignore[attr-defined]
        raise


def flow_name(name: str) -> str:
    """A name without the characters that Prefect refuses."""
    return name.translate(dict.fromkeys(map(ord, "/%&><"), "-"))
