"""Options that may have passed through a template."""

import os
from contextlib import suppress
from typing import Any

from papar_flows.base.errors import ConfigError

_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}


def typed(option: str, value: Any, kind: type | None, default: Any = None) -> Any:
    """An option's value as its type. A template renders all as text, and None as "None" or ""."""
    if kind is None:
        return value
    if value is None or (isinstance(value, str) and value.strip() in ("", "None")):
        return default
    if kind is str or (kind is bool and not isinstance(value, str)):
        return kind(value)
    text = str(value).strip()
    try:
        return _BOOLEANS[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        expected = {bool: "true or false", int: "an integer", float: "a number"}[kind]
        flag = option.replace("_", "-")
        raise ConfigError(f'--{flag} is "{value}", but must be {expected}') from None


def renderable(value: Any) -> Any:
    """A value with its paths as text, in which Airflow looks for templates."""
    if isinstance(value, list | tuple):
        return [*map(renderable, value)]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def rendered_paths(value: Any) -> list[str]:
    """One path, none, or a list, which may have been rendered as text."""
    if isinstance(value := list_or_text(value), list | tuple):
        return [path for item in value for path in rendered_paths(item)]
    return [] if str(value).strip() in ("", "None") else [str(value)]


def list_or_text(value: Any) -> Any:
    """A list is rendered as Python writes it, or by ``tojson``."""
    import ast
    import json

    if isinstance(value, str) and value.lstrip().startswith(("[", "(")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError):
                if isinstance(items := parse(value.strip()), list | tuple):
                    return items
    return value
