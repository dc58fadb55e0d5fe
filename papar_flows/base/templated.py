"""Options that may have passed through a template."""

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
