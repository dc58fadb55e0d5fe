"""Prefect tasks, to call from any flow. A run's jobs are tasks within them.

Cancelling the flow run ends the ranks. A failure raises ``PaparError``.
"""

import os
from collections.abc import Sequence
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

import papar_blast
import papar_graph
from papar_flows.api import PaparError
from papar_flows.base.outcome import current_outcome
from papar_flows.base.printing import first_of
from papar_flows.orchestration import entry
from papar_flows.orchestration.prefect.lifecycle import within_task
from papar_flows.outputs import manifest, store, verifying
from papar_flows.report.verdict import said_of_whole
from papar_flows.storage.schemes import locate

__all__ = ["refresh", "refresh_graph", "run", "search", "verify"]

Place = str | os.PathLike[str]


@task(name="papar run", cache_policy=NO_CACHE)
def run(workflow: Place, **arguments: Any) -> dict[str, Any]:
    """``papar_flows.run``: returns the output's manifest."""
    return within_task(lambda: entry.run(workflow, **arguments))


@task(name="papar refresh", cache_policy=NO_CACHE)
def refresh(
    source: Place | Sequence[Place], store: Place, num_partitions: int | None = None, **options: Any
) -> dict[str, Any] | None:
    """``papar_blast.refresh``: returns the new generation's manifest, or None if nothing has changed."""
    return within_task(lambda: papar_blast.refresh(source, store, num_partitions, **options))


@task(name="papar graph refresh", cache_policy=NO_CACHE)
def refresh_graph(
    edges: Place | Sequence[Place], store: Place, num_partitions: int | None = None, **options: Any
) -> dict[str, Any] | None:
    """``papar_graph.refresh``: returns the new generation's manifest, or None if nothing has changed."""
    return within_task(lambda: papar_graph.refresh(edges, store, num_partitions, **options))


@task(name="papar search", cache_policy=NO_CACHE)
def search(
    parts: Place,
    query: Place,
    out: Place,
    program: str | None = None,
    blast_options: Sequence[str] = (),
    **options: Any,
) -> list[dict[str, Any]]:
    """``papar_blast.search``: writes the hits to ``out``, and returns each shard's time."""
    return within_task(
        lambda: papar_blast.search(parts, query, out, program, blast_options, **options)
    )


@task(name="papar verify", cache_policy=NO_CACHE)
def verify(output: Place) -> dict[str, Any]:
    """Check every byte of an output, or of a store's current generation; return its manifest."""

    def check() -> dict[str, Any]:
        folder = store.output_of(locate(output))
        if problems := list(verifying.problems(folder)):
            raise PaparError(first_of(problems))
        whole = manifest.read(folder)
        current_outcome().line = said_of_whole(folder, whole)
        return whole.content

    return within_task(check)
