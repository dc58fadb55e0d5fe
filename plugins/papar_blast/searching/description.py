"""What was searched, with what, and how. It decides what may be resumed, merged or updated."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from papar_blast.searching.scope import Scope
from papar_flows.api.internal import checksum, frozen


@frozen
class Description:
    """It goes with every result and every piece, as JSON."""

    parts: str
    generation: int | None
    created: str
    """When that generation was. After a rollback or in a new store, its number may recur."""
    database_checksum: str
    num_shards: int
    program: str
    version: str
    options: list[str]
    options_checksum: str
    """Of what they mean: with the files that they name, and without the number of threads."""
    query: str
    query_checksum: str
    filter_checksum: str
    """Of the filter's list, with any taxids below those that the user gave."""
    scope: Scope
    volumes: list[str]
    """Their keys, with none for those that a share lacks."""

    @classmethod
    def parse(cls, content: Mapping[str, Any]) -> "Description":
        """From what ``json`` has given."""
        return cls(**{**content, "scope": Scope(**content["scope"])})

    def json(self) -> dict[str, Any]:
        """In JSON's types."""
        return asdict(self)

    @property
    def fingerprint(self) -> str:
        """The same for searches that have the same pieces."""
        figures = [*self._question().values(), *self._source().values()]
        return checksum(json.dumps(figures).encode())[-16:]

    def other_question(self, other: "Description") -> str | None:
        """Which of the queries, the program and the options differ, if any."""
        return _first_difference(self._question(), other._question())

    def other_source(self, other: "Description") -> str | None:
        """The same of what they have searched."""
        if self.generation != other.generation:
            return f"generations ({self.generation or 'none'} and {other.generation or 'none'})"
        return _first_difference(self._source(), other._source())

    def _question(self) -> dict[str, object]:
        return {
            "queries": self.query_checksum,
            "programs": self.program,
            "versions of the program": self.version,
            "options": self.options_checksum,
        }

    def _source(self) -> dict[str, object]:
        return {
            "databases": [self.database_checksum, self.num_shards],
            "taxonomies": self.filter_checksum,
        }


def _first_difference(one: Mapping[str, object], other: Mapping[str, object]) -> str | None:
    return next((what for what in one if one[what] != other[what]), None)
