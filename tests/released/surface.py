"""The public interface as lines of text. ``python tests/released/surface.py`` records it."""

import inspect
from importlib import import_module
from pathlib import Path

import click

from papar_flows.api import Component, Kernel, hooks
from papar_flows.cli.main import papar
from papar_flows.planning.registry import Registry
from papar_mars import Iterative, MapReduce
from papar_medusa import Algorithm

RECORD = Path(__file__).with_name("surface.txt")
PACKAGES = [
    "papar_flows", "papar_flows.api", "papar_flows.program", "papar_flows.testing",
    "papar_operators", "papar_blast", "papar_graph", "papar_medusa", "papar_mars",
]  # fmt: skip
_BASES = (Algorithm, MapReduce, Iterative)
_INTERNAL = {"extras", "inputs"}


def lines():
    found = [line for name in PACKAGES for line in _module(import_module(name), name)]
    found += [
        line
        for name in dir(hooks)
        if name.startswith("register_")
        for line in _callable(getattr(hooks, name), f"hook {name}")
    ]
    return sorted({*found, *_command(papar, "papar"), *_xml()})


def _module(module, name):
    defined = (
        n
        for n, value in vars(module).items()
        if getattr(value, "__module__", None) == module.__name__
    )
    for member in getattr(module, "__all__", None) or [n for n in defined if n[0] != "_"]:
        value = getattr(module, member)
        if inspect.ismodule(value):
            yield from _module(value, f"{name}.{member}")
        elif inspect.isclass(value) and value.__module__.startswith("papar"):
            yield from _class(value, f"{name}.{member}")
        else:
            yield from _callable(value, f"{name}.{member}")


def _class(kind, name):
    """Of a bundled component only its descriptor's parameters are promised."""
    yield name
    if issubclass(kind, Component) and kind not in _BASES and not name.startswith("papar_flows"):
        return
    own = {*vars(kind), *inspect.get_annotations(kind)} - _INTERNAL
    for member in own:
        if member[0] != "_":
            yield from _callable(getattr(kind, member, None), f"{name}.{member}")


def _callable(value, name):
    """A line for each parameter, so that a new one with a default changes no line."""
    yield name
    if inspect.isfunction(value) or inspect.ismethod(value) or isinstance(value, Kernel):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            named = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            yield f"{name}({'' if named else f'{place}: '}{parameter.name}{default})"


def _command(command, name):
    yield name
    for parameter in command.params:
        yield from (f"{name} {option}" for option in parameter.opts)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for member in command.list_commands(context):
            yield from _command(command.get_command(context, member), f"{name} {member}")


def _xml():
    registry = Registry()
    for described in registry.descriptors:
        for name in (
            (described.id, *described.aliases)
            if described.plugin in (*PACKAGES, "papar_configs")
            else ()
        ):
            yield f"{described.kind} {name} is {described.module}.{described.class_name}"
            for p in described.parameters:
                default = "required" if p.required else repr(p.default)
                yield from (
                    f"{described.kind} {name}: {each} {p.type.name} {default}"
                    for each in (p.name, *p.aliases)
                )
    for _, path in registry.workflows:
        for argument in registry.workflow(path).arguments:
            yield f"workflow {path.stem}: {argument.name} {argument.type.name} {argument.default!r}"


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in lines()))
