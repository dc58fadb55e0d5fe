"""``papar blast refresh`` as an Airflow operator."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow.sdk import BaseOperator

from papar_blast.refreshing.refresh import refresh


class RefreshOperator(BaseOperator):  # type: ignore[misc]
    """Updates a store from its source. ``options`` are the keywords of ``papar_blast.refresh``."""

    template_fields: Sequence[str] = ("source", "store", "options")

    def __init__(
        self, *, source: str, store: str, num_partitions: int | None = None,
        options: Mapping[str, Any] | None = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(**kwargs)
        self.source = source
        self.store = store
        self.num_partitions = num_partitions
        self.options = dict(options or {})

    def execute(self, context: Any) -> dict[str, Any] | None:
        """Returns what changed, or None if nothing did."""
        options = {**self.options, "direct": True, "quiet": False}
        manifest = refresh(self.source, self.store, self.num_partitions, **options)
        if not manifest or manifest.get("dry_run"):
            return manifest
        changes: dict[str, Any] = manifest["history"][-1]
        return changes
