"""``papar plugin``."""

import keyword
import re
import shlex
import shutil
from pathlib import Path
from string import Template

import click

from papar_flows import api
from papar_flows.api import ConfigError
from papar_flows.base.names import fold
from papar_flows.planning.registry import Registry

_TEMPLATES = Path(__file__).with_name("templates")
_SCHEMAS = Path(__file__).parent.parent / "config/schemas"
_KINDS = ("policy", "addon", "operator", "split_policy", "format_operator", "input_format")
_SPELLINGS = {**{fold(kind): kind for kind in _KINDS}, "format": "input_format"}


@click.group("plugin")
def command() -> None:
    """Start a plugin."""


@command.command()
@click.argument("name", metavar="papar-NAME")
@click.option("--kind", default="policy", show_default=True, metavar="KIND", help=", ".join(_KINDS))
def new(name: str, kind: str) -> None:
    """Write, in a folder of that name, a package that installs and passes its tests as it is."""
    match = re.fullmatch(r"papar[-_]([a-z][a-z0-9]*(?:[-_][a-z0-9]+)*)", name)
    if not match:
        raise ConfigError(
            f'"{name}" will not do: write papar- and then lower-case words, as in papar-my-policy'
        )
    if fold(kind) not in _SPELLINGS:
        raise ConfigError(f'--kind is "{kind}"; choose from {", ".join(_KINDS)}')
    kind, id = _SPELLINGS[fold(kind)], match[1].replace("-", "_")
    registry, package = Registry(), f"papar_{id}"
    packages = {"papar_configs", *(descriptor.plugin for descriptor in registry.descriptors)}
    workflows = {fold(path.stem) for _, path in registry.workflows}
    if registry.find(kind, id) or package in packages or fold(id) in workflows:
        raise ConfigError(f'"{id}" is taken by an installed plugin; choose another name')
    if Path(name).exists():
        raise ConfigError(f"{name}: this exists already")
    words = {
        "name": name,
        "id": id,
        "package": package,
        "Class": _class_name(id),
    }
    # A template is several files, each after a line "=== PATH".
    text = "".join((_TEMPLATES / f"{part}.txt").read_text() for part in ("package", kind))
    pieces = re.split(r"(?m)^=== (.+)\n", Template(text).substitute(words))[1:]
    for file, content in zip(pieces[::2], pieces[1::2], strict=True):
        Path(name, file).parent.mkdir(parents=True, exist_ok=True)
        Path(name, file).write_text(content)
    shutil.copyfile(_SCHEMAS / "descriptor.xsd", Path(name, "descriptor.xsd"))
    click.echo(
        f"Wrote {name}. Next: cd {shlex.quote(name)} && pip install -e '.[test]' && pytest\n"
        f"Then run its workflow: papar run {id} sample.csv parts --direct",
        err=True,
    )


def _class_name(id: str) -> str:
    """``my_policy`` gives ``MyPolicy``. A name that the template's code needs gets a suffix."""
    name = id.title().replace("_", "")
    return f"{name}Plugin" if keyword.iskeyword(name) or name in api.__all__ else name


@command.command()
def schemas() -> None:
    """Show the XML Schemas, for an editor to complete and check files with."""
    for path in sorted(_SCHEMAS.glob("*.xsd")):
        click.echo(path)
