"""Takes a program's options out of the user's words."""

from collections.abc import Mapping, Sequence

from papar_flows.api import ConfigError


def split(words: Sequence[str]) -> list[str]:
    """With each ``-name=value`` as two words."""
    return [part for word in words for part in (word.split("=", 1) if word[:1] == "-" else [word])]


def refuse(words: Sequence[str], refused: Mapping[str, str]) -> None:
    """``refused`` has options between blanks, by the reason."""
    for reason, options in refused.items():
        for option in options.split():
            if option in words:
                raise ConfigError(f"{option} cannot be used in a sharded search: it {reason}")


def pop(words: list[str], *spellings: str) -> str | None:
    """Remove an option, and return its value."""
    places = [at for at, word in enumerate(words) if word in spellings]
    if not places:
        return None
    option = words.pop(places[0])
    if places[1:]:
        raise ConfigError(f"{option} is given twice")
    if places[0] == len(words):
        raise ConfigError(f"{option} needs a value")
    return words.pop(places[0])


def pop_count(words: list[str], *spellings: str, least: int = 1) -> int | None:
    """The same for a whole number."""
    if (value := pop(words, *spellings)) is None:
        return None
    if not value.isdecimal() or int(value) < least:
        raise ConfigError(f'{spellings[0]} is "{value}", but must be at least {least}')
    return int(value)
