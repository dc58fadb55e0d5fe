"""The parameters that overrule the guesses, which all sniffed formats share."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Self

from papar_flows.api import ConfigError, Format, Sample
from papar_flows.api.internal import frozen

NONE = "none"

_NAMES = {"comma": ",", "tab": "\t", "semicolon": ";", "space": " ", "pipe": "|", "point": "."}
_MARKS = {**_NAMES, "\\t": "\t", "double": '"', "single": "'"}
_ATTRIBUTES = {"header": "has_header"}


@frozen
class Stated:
    """What is known of a file. None is to be guessed, and an empty mark says that there is none."""

    separator: str | None = None
    header: bool | None = None
    quote: str | None = None
    comment: str | None = None
    skip: int | None = None

    @property
    def quote_or_usual(self) -> str:
        """The quote, where none is guessed."""
        return '"' if self.quote is None else self.quote


class Sniffed(Format):
    """A text format whose dialect is guessed, as far as its parameters leave it open."""

    separator: str = ""
    has_header: bool | None = None
    quote: str = ""
    comment: str = ""
    skip: int | None = None
    decimal: str = ""

    def __post_init__(self) -> None:
        for name in ("separator", "quote", "decimal"):
            text = getattr(self, name)
            object.__setattr__(self, name, mark := _MARKS.get(text.lower(), text))
            is_one_byte = len(mark.encode(errors="replace")) == 1 and mark.isascii()
            if mark and (not is_one_byte or mark in "\r\n") and (name, mark) != ("quote", NONE):
                raise ConfigError(f'{name} is "{text}", but must be one ASCII character')
        if self.decimal not in ("", ".", ","):
            raise ConfigError(f'decimal is "{self.decimal}"; choose from point, comma')
        if self.separator and self.separator == self.quote:
            raise ConfigError("the separator and the quote must differ")

    @property
    def stated(self) -> Stated:
        """The parameters, for a ``Head``."""
        quote, comment = ("" if m == NONE else m or None for m in (self.quote, self.comment))
        comment = comment and comment.encode(errors="surrogateescape").decode("latin-1")
        return Stated(self.separator or None, self.has_header, quote, comment, self.skip)

    def as_written(self, sample: Sample, attributes: Mapping[str, str] = {}) -> Self:
        """For a partition of an earlier output: its manifest's dialect, where no parameter is given."""
        manifest = sample.manifest or {}
        dialect = manifest.get("dialect", {}) if manifest.get("format") == self.label else {}
        values = {{**_ATTRIBUTES, **attributes}.get(k, k): v for k, v in dialect.items()}
        changes: dict[str, Any] = {
            name: value for name, value in values.items() if getattr(self, name, 0) in (None, "")
        }
        return replace(self, **changes)


def stated_types(label: str, text: str, choices: Collection[str]) -> dict[str, str]:
    """Each field's, from the parameter ``types`` of the format ``label``."""
    types = {}
    for setting in filter(str.strip, re.split("[,;]", text)):
        name, _, kind = (part.strip() for part in setting.rpartition(":"))
        if kind.lower() not in choices or not name:
            listed = ", ".join(choices)
            raise ConfigError(f'{label}:types has "{setting}"; write NAME:TYPE, with {listed}')
        types[name] = kind.lower()
    return types


def spelled(mark: str) -> str:
    """A mark as a parameter's value that needs no quotes in a shell."""
    return next((name for name, value in _MARKS.items() if value == mark), mark or NONE)
