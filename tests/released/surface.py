"""The public interface as lines of text. ``python tests/released/surface.py`` adds to the record."""

import ast
import inspect
import re
import sys
import tempfile
from contextlib import chdir
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))

import click

import samples
from papar_blast import refresh
from papar_flows.api import Component, Kernel, hooks
from papar_flows.cli.main import papar
from papar_flows.planning.registry import Registry
from papar_mars import Iterative, MapReduce
from papar_medusa import Algorithm
from support import ROOT, run_here, write

RECORD = Path(__file__).with_name("surface.txt")
PACKAGES = [
    "papar_flows", "papar_flows.api", "papar_flows.program", "papar_flows.testing",
    "papar_operators", "papar_blast", "papar_graph", "papar_medusa", "papar_mars", "papar_hadoop",
]  # fmt: skip
_BASES = (Algorithm, MapReduce, Iterative)
_INTERNAL = {"extras", "inputs"}


def lines():
    promised = [line for name in PACKAGES for line in _module(import_module(name), name)]
    promised += [
        line
        for name in dir(hooks)
        if name.startswith("register_")
        for line in _callable(getattr(hooks, name), f"hook {name}")
    ]
    return sorted(
        {
            *promised,
            *_command(papar, "papar"),
            *_xml(),
            *_entry_points(),
            *_variables(),
            *_manifest_keys(),
        }
    )


def promise(line):
    """What a line promises. Of a component's class that is its package and its name."""
    return re.sub(r"( is \w+)\.[\w.]+(\.\w+)$", r"\1\2", line)


def missing(earlier, later):
    """Those of the ``earlier`` lines whose promise none of the ``later`` ones keeps."""
    kept = set(map(promise, later))
    return sorted(line for line in earlier if promise(line) not in kept)


def record(path, current):
    """Write the union: a line stays even when the code has lost it, so that the test fails."""
    union = {*current, *missing(path.read_text().splitlines(), current)}
    path.write_text("".join(f"{line}\n" for line in sorted(union)))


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
    defined = {*vars(kind), *inspect.get_annotations(kind)} - _INTERNAL
    for member in defined:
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


def _entry_points():
    """What stored deployments and DAG files import."""
    from papar_flows import tasks
    from papar_flows.cli.scheduled import command

    yield f"deployment {command.fn.__module__}.{command.fn.__name__} of the flow {command.name}"
    yield from _callable(command.fn, "papar_flows.cli.scheduled.command")
    for name in tasks.__all__:
        yield from _callable(getattr(tasks, name).fn, f"papar_flows.tasks.{name}")
    # From the source, since Airflow is not installed beside the tests.
    module = ast.parse((ROOT / "plugins/papar_blast/dags.py").read_text())
    for kind in (node for node in module.body if isinstance(node, ast.ClassDef)):
        yield (name := f"papar_blast.dags.{kind.name}")
        for member in kind.body:
            if isinstance(member, ast.AnnAssign) and member.target.id == "template_fields":
                yield from (f"{name} templates {field}" for field in ast.literal_eval(member.value))
            elif isinstance(member, ast.FunctionDef) and member.name == "__init__":
                for keyword, default in zip(
                    member.args.kwonlyargs, member.args.kw_defaults, strict=True
                ):
                    yield f"{name}({keyword.arg}{f'={ast.unparse(default)}' if default else ''})"


def _variables():
    """The variables that the source looks up."""
    for package in ("papar_flows", "operators", "plugins"):
        for path in (ROOT / package).rglob("*.py"):
            names = re.findall(r"""environ(?:\.get\(|\[)"(PAPAR_\w+)""", path.read_text())
            yield from (f"variable {name}" for name in names)


def _manifest_keys():
    """The keys, with their values' types, of one manifest of each kind."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write("in.fa", samples.fasta(1, 9) + b">empty\n")
        write("edges.txt", "1 2\n2 3\n")
        two = {"num_partitions": 2}
        manifests = {
            "output": run_here("blast_partition", "in.fa", "output", **two),
            "shards": run_here("blast_block", "in.fa", "shards", output_format="blastdb", **two),
            "cut": run_here("ne_cut", "edges.txt", "cut", **two),
            "algorithm": run_here("components", "cut", "algorithm"),
            "mapreduce": run_here("word_count", "edges.txt", "mapreduce"),
            "store": refresh("in.fa", "store", 2, direct=True, force=True),
        }
        clean = write("clean.fa", samples.fasta(1, 9))  # without warnings
        clean_store = refresh(clean, "clean", 2, direct=True, force=True)
    for kind, manifest in [*manifests.items(), ("store", clean_store)]:
        yield from (f"manifest of {kind}: {key}" for key in _keys(manifest, ""))


def _keys(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _keys(item, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list) and value:
        for item in value:
            yield from _keys(item, f"{path}[]")
    else:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        yield f"{path} {'number' if is_number else type(value).__name__}"


if __name__ == "__main__":
    record(RECORD, lines())
