"""``papar blast refresh`` as an Airflow operator."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow.sdk import BaseOperator

from papar_blast.refreshing.refresh import refresh
from papar_flows.api import ConfigError
from papar_flows.api.internal import Killable, renderable, rendered_paths, typed


class RefreshOperator(Killable, BaseOperator):  # type: ignore[misc]
    """Updates a store from its source. ``options`` are the keywords of ``papar_blast.refresh``."""

    template_fields: Sequence[str] = ("source", "store", "num_partitions", "options")

    def __init__(
        self, *, source: str | Sequence[str], store: str, num_partitions: int | str | None = None,
        options: Mapping[str, Any] | None = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(**kwargs)
        self.source = renderable(source)
        self.store = renderable(store)
        self.num_partitions: Any = num_partitions
        self.options = {name: renderable(value) for name, value in (options or {}).items()}

    def execute(self, context: Any) -> dict[str, Any] | None:
        """Returns what changed, or None if nothing did."""
        source = rendered_paths(self.source) or _required("source", self.source)
        store = _required("store", self.store)
        options = {**_parsed(self.options), "direct": True, "quiet": False}
        with self.running():
            manifest = refresh(source, store, self.num_partitions, **options)
        if not manifest or manifest.get("dry_run"):
            return manifest
        changes: dict[str, Any] = manifest["history"][-1]
        return changes


def _required(field: str, value: Any) -> str:
    path: str | None = typed(field, value, str)
    if path is None:
        raise ConfigError(f'the {field} is "{value}", but must be a path; check its template')
    return path


def _parsed(options: Mapping[str, Any]) -> dict[str, Any]:
    """``refresh`` parses the other options itself."""
    words = {name: typed(name, options.get(name), str) for name in ("output_format", "dbtype")}
    return {**options, **words, "plugins": rendered_paths(options.get("plugins"))}
