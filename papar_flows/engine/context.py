"""What belongs to one job on one rank, and ends with it."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from papar_flows.api.plan import Job
from papar_flows.api.scales import Scales
from papar_flows.engine.io.reading import Origin


@dataclass
class Context:
    """See ``papar_flows.api.JobContext``."""

    job: Job | None = None
    input: Origin | None = None
    """The input files, unless the records came from memory."""
    figures: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)
    carries: Collection[str] | None = None
    """While the operator runs: the columns that anything needs after it."""
    scales: Scales | None = None

    @property
    def id(self) -> str:
        return self.job.id if self.job else ""

    @contextmanager
    def running_operator(self) -> Iterator[None]:
        """Inside, a final ``distribute`` sends only the columns that the job carries on."""
        self.carries = self.job.carries if self.job else None
        try:
            yield
        finally:
            self.carries = None


def as_json(figures: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in JSON's own types, in which NaN and infinity are null; or a ``TypeError``."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biufU":
            return (value.astype(float) if value.dtype.kind == "f" else value).tolist()
        raise TypeError(f"a manifest cannot hold a {type(value).__name__}")

    text = json.dumps(dict(figures), default=plain)
    copy: dict[str, Any] = json.loads(text, parse_constant=lambda _: None)
    return copy


def job_figures(figures: Mapping[str, Any]) -> dict[str, Any]:
    """``as_json`` for a job's entry, in which two keys have a fixed form."""
    copy = as_json(figures)
    for name, kind, what in (("partitions", dict, "dicts"), ("warnings", str, "strings")):
        items = copy.get(name, [])
        if not (isinstance(items, list) and all(isinstance(item, kind) for item in items)):
            raise TypeError(f'a job records "{name}" only as a list of {what}')
    return copy
