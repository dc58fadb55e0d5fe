"""Imports the class that a descriptor names, and checks that the two agree."""

import sys
from dataclasses import MISSING, fields
from importlib import import_module
from pathlib import Path
from typing import Any

from papar_flows.api import ConfigError, suggest
from papar_flows.config.descriptor import KINDS, Descriptor


def load_class(descriptor: Descriptor) -> Any:
    """The component's class. Only a registered descriptor leads here, never a workflow alone."""

    def error(cause: str, place: str = descriptor.place) -> ConfigError:
        return ConfigError(f"{place}: plugin {descriptor.plugin}: {cause}")

    classpath, name = descriptor.classpath, f"{descriptor.module}.{descriptor.class_name}"
    if classpath and str(classpath) not in sys.path:
        if not classpath.is_dir():
            raise error(f"the classpath {classpath} is not a folder")
        sys.path.append(str(classpath))
    try:
        module = import_module(descriptor.module)
    except Exception as cause:
        raise error(f"cannot import {descriptor.module}: {type(cause).__name__}: {cause}") from None
    origin = getattr(module, "__file__", None)
    if classpath and not (origin and Path(origin).absolute().is_relative_to(classpath)):
        raise error(f"another module is called {descriptor.module} ({origin}); rename yours")
    base, kind = KINDS[descriptor.kind]
    cls: Any = getattr(module, descriptor.class_name, None)
    if cls is None:
        classes = [key for key, value in vars(module).items() if _is_defined_by_plugin(value)]
        raise error(f"there is no class {name}{suggest(descriptor.class_name, classes)}")
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise error(f"{name} is no {kind}: it must inherit papar_flows.api.{base.__name__}")
    attributes = {field.name: field for field in fields(cls) if field.init}  # type: ignore[arg-type]
    for parameter in descriptor.parameters:
        if parameter.attribute not in attributes:
            raise error(
                f'{name} has no annotated attribute "{parameter.attribute}" for the parameter '
                f'"{parameter.name}"{suggest(parameter.attribute, attributes)}',
                parameter.place,
            )
    supplied = {p.attribute for p in descriptor.parameters if p.required or p.default is not None}
    for field in attributes.values():
        if (
            field.default is MISSING
            and field.default_factory is MISSING
            and field.name not in supplied
        ):
            raise error(
                f'{name} needs "{field.name}", which the descriptor must require or default'
            )
    return cls


def _is_defined_by_plugin(value: object) -> bool:
    return isinstance(value, type) and not value.__module__.startswith("papar_flows.")
