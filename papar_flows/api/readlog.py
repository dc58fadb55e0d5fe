"""What a format has to say about a file while one rank reads it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

LINE_KINDS = ("records", "headers", "titles", "comments", "blank")
"""Each line of a text is part of one of these."""

Finding = tuple[int, str]
"""A byte of the file, and what is the matter there."""


@dataclass(eq=False)
class ReadLog:
    """The engine joins the ranks' logs, so that the manifest does not depend on their number."""

    keys: Collection[str] = ()
    """The fields that records are grouped, placed or sorted by."""
    sort_keys: Collection[str] = ()
    counts: dict[int, dict[str, int]] = field(default_factory=dict)
    warnings: dict[str, Finding] = field(default_factory=dict)
    if_widened: dict[str, Finding] = field(default_factory=dict)
    """For a field of integers: the error to raise if it has floats elsewhere in the input."""

    def count(self, start: int, **counts: int) -> None:
        """Count what the stretch from ``start`` holds: ``LINE_KINDS``, or things of the format's own.

        A stretch that is read twice counts once.
        """
        self.counts.setdefault(start, {}).update(counts)

    def warn(self, topic: str, at: int, cause: str) -> None:
        """Tell the user of the byte ``at``. Of each ``topic``, the first in the input is shown."""
        self.warnings[topic] = min(self.warnings.get(topic, (at, cause)), (at, cause))

    def totals(self) -> Counter[str]:
        """The counts of all stretches together."""
        totals: Counter[str] = Counter()
        for counts in self.counts.values():
            totals.update(counts)
        return totals

    def clear(self) -> None:
        """Forget what was noted."""
        for notes in (self.counts, self.warnings, self.if_widened):
            notes.clear()
