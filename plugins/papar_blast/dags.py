"""``papar blast refresh`` as an Airflow operator."""

import ast
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from airflow.sdk import BaseOperator

from papar_blast.refreshing.refresh import refresh
from papar_flows.api import ConfigError
from papar_flows.api.internal import typed


class _TaskKilled(BaseException):
    """Ends a refresh as Ctrl-C does. Unlike ``AirflowTaskTerminated``, it leaves the task its retries."""


class RefreshOperator(BaseOperator):  # type: ignore[misc]
    """Updates a store from its source. ``options`` are the keywords of ``papar_blast.refresh``."""

    template_fields: Sequence[str] = ("source", "store", "num_partitions", "options")

    def __init__(
        self, *, source: str, store: str, num_partitions: int | str | None = None,
        options: Mapping[str, Any] | None = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(**kwargs)
        self.source = _renderable(source)
        self.store = _renderable(store)
        self.num_partitions: Any = num_partitions
        self.options = {name: _renderable(value) for name, value in (options or {}).items()}
        self._is_running = self._is_killed = False

    def execute(self, context: Any) -> dict[str, Any] | None:
        """Returns what changed, or None if nothing did."""
        source, store = _required("source", self.source), _required("store", self.store)
        options = {**_parsed(self.options), "direct": True, "quiet": False}
        try:
            self._is_running = True
            self._require_alive()
            manifest = refresh(source, store, self.num_partitions, **options)
        finally:
            self._is_running = False
        if not manifest or manifest.get("dry_run"):
            return manifest
        changes: dict[str, Any] = manifest["history"][-1]
        return changes

    def on_kill(self) -> None:
        """Airflow's signal handler calls this and returns, so only an exception ends the refresh."""
        self._is_killed = True
        if self._is_running:
            self._is_running = False  # a second signal must not interrupt the tidying
            self._require_alive()

    def _require_alive(self) -> None:
        if self._is_killed:
            raise _TaskKilled("Airflow has killed the task")


def _renderable(value: Any) -> Any:
    """Airflow looks for templates in text, but not in a ``Path``."""
    if isinstance(value, list | tuple):
        return [*map(_renderable, value)]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _required(field: str, value: Any) -> str:
    path: str | None = typed(field, value, str)
    if path is None:
        raise ConfigError(f'the {field} is "{value}", but must be a path; check its template')
    return path


def _parsed(options: Mapping[str, Any]) -> dict[str, Any]:
    """``refresh`` parses the other options itself."""
    words = {name: typed(name, options.get(name), str) for name in ("output_format", "dbtype")}
    return {**options, **words, "plugins": _paths(options.get("plugins"))}


def _paths(value: Any) -> list[str]:
    """One path, none, or a list, which may have been rendered as text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "(")):
        with suppress(ValueError, SyntaxError, TypeError):
            value = ast.literal_eval(value.strip())
    if isinstance(value, list | tuple):
        return [path for item in value for path in _paths(item)]
    path = typed("plugins", value, str)
    return [path] if path else []
