"""The arguments of a search, checked as far as they can be without reading anything."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import click

from papar_blast.searching import destination, record
from papar_blast.searching.destination import Place
from papar_blast.searching.programs.blast import SEVERAL_FILES
from papar_blast.searching.programs.blast_options import BlastOptions
from papar_blast.searching.question import Question
from papar_flows.api import ConfigError
from papar_flows.api.internal import cores, frozen, parse_duration, typed


@frozen
class Request:
    """See ``papar blast search --help``."""

    KEYWORDS: ClassVar[Mapping[str, type]] = {
        "generation": int, "update": bool, "new_hits": str, "shard": int, "local": str,
        "batch_size": int, "index_dir": str,
    }  # fmt: skip

    parts: str
    query: str
    out: Path | None
    """None for standard output."""
    program: str | None
    words: Sequence[str]
    options: Mapping[str, Any]
    """Those of ``papar_flows.run``."""
    generation: int | None
    update: bool | None
    new_hits: Path | None
    shard: int | None
    local: str | None
    batch_size: int | None
    index_dir: str | None

    @classmethod
    def of(
        cls, parts: Place, query: Place, out: Place, program: str | None,
        blast_options: Sequence[str], **options: Any,
    ) -> "Request":  # fmt: skip
        """From those of ``papar_blast.search``."""
        own = {
            name: typed(name, options.pop(name, None), kind) for name, kind in cls.KEYWORDS.items()
        }
        for name, least in (("generation", 1), ("shard", 0), ("batch_size", 1)):
            if own[name] is not None and own[name] < least:
                raise ConfigError(
                    f"--{name.replace('_', '-')} is {own[name]}, but must be at least {least}"
                )
        words = (
            shlex.split(blast_options)
            if isinstance(blast_options, str)
            else [*map(str, blast_options)]
        )
        reads = [
            query,
            *(part for word in words for part in (word, word.partition("=")[2])),
        ]
        hits = destination.checked(out, parts, reads)
        taken = [
            hits,
            *(destination.checked(p, parts, reads) for p in (record.paths(hits) if hits else ())),
        ]
        if own["update"] and (hits is None or own["shard"] is not None):
            other = "--out -" if hits is None else "--shard"
            raise ConfigError(
                f"--update cannot be used with {other}: it needs the earlier hits in a file"
            )
        if own["new_hits"]:
            if not own["update"]:
                raise ConfigError("--new-hits needs --update")
            own["new_hits"] = destination.checked(own["new_hits"], parts, reads)
            if own["new_hits"] in (None, *taken):
                raise ConfigError("--new-hits needs a file of its own")
        own |= {name: os.path.abspath(own[name]) for name in ("local", "index_dir") if own[name]}
        return cls(os.fspath(parts), os.fspath(query), hits, program, words, options, **own)

    def say(self, text: str) -> None:
        """Unless it is to be quiet."""
        if not typed("quiet", self.options.get("quiet"), bool, True):
            click.echo(text, err=True)

    @property
    def ranks_are_chosen(self) -> bool:
        """Otherwise the search has this host's cores."""
        return any(typed(name, self.options.get(name), str) for name in ("ranks", "launcher"))

    def threads(self) -> int:
        """For a last pass, which runs in this process."""
        return max(1, min(cores(), typed("ranks", self.options.get("ranks"), int, cores())))

    def time_limit(self) -> float | None:
        """In seconds."""
        text = typed("time_limit", self.options.get("time_limit"), str)
        return parse_duration("--time-limit", text) if text else None


def require_one_file(question: Question, out: Path | None) -> None:
    """If the hits go to standard output."""
    options = question.options
    if out is None and isinstance(options, BlastOptions) and options.outfmt in SEVERAL_FILES:
        raise ConfigError(f"-outfmt {options.outfmt} is several files, so it cannot go to --out -")
