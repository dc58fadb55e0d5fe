"""Lets a package import its parts when they are first used. Every rank pays for every import."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazily(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's ``__getattr__``. ``homes`` has the names in each of its modules, between spaces.

    The names under ``""`` are modules themselves. One of ``papar_flows`` may be named in full.
    """
    modules = {name: module for module, names in homes.items() for name in names.split()}

    def attribute(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = modules[name] or name
        module = import_module(home if home.startswith("papar_flows.") else f"{package}.{home}")
        value = getattr(module, name) if modules[name] else module
        setattr(import_module(package), name, value)
        return value

    return attribute
