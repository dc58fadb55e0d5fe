"""Finds the installed plugins. The built-in ones come in by the same door."""

import logging
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

from papar_flows.api import PaparError, hooks

log = logging.getLogger("papar_flows")


class Plugins:
    """The plugins that could be imported. One that fails breaks only what uses it."""

    def __init__(self) -> None:
        self.broken: dict[str, str] = {}
        self._distributions: dict[str, Any] = {}
        self._manager = pluggy.PluginManager(hooks.PROJECT)
        self._manager.add_hookspecs(hooks)
        for entry in sorted(entry_points(group=hooks.PROJECT), key=lambda entry: entry.name):
            try:
                self._manager.register(entry.load(), entry.name)
                self._distributions[entry.name] = entry.dist
            except Exception as error:
                self.fail(entry.name, error)

    def names(self, hook: str) -> list[str]:
        """The plugins that implement ``hook``."""
        implementations = getattr(self._manager.hook, hook).get_hookimpls()
        return [each.plugin_name for each in implementations if each.plugin_name not in self.broken]

    def call(self, name: str, hook: str, **arguments: Any) -> None:
        """Call one plugin's ``hook``. If it raises, the user is warned and the run goes on."""
        others = [p for p in self._manager.get_plugins() if self._manager.get_name(p) != name]
        try:
            self._manager.subset_hook_caller(hook, others)(**arguments)
        except Exception as error:
            log.warning("the plugin %s failed in %s: %s", name, hook, _cause(error))

    def call_all(self, hook: str, **arguments: Any) -> None:
        """Call every plugin's ``hook``."""
        for name in self.names(hook):
            self.call(name, hook, **arguments)

    def version(self, name: str) -> str | None:
        """The version of the package that a plugin came in."""
        distribution = self._distributions.get(name)
        return distribution.version if distribution else None

    def fail(self, name: str, error: Exception) -> None:
        """Note that a plugin is not to be had."""
        self.broken[name] = _cause(error)
        log.warning("the plugin %s could not be loaded: %s", name, self.broken[name])


@cache
def installed() -> Plugins:
    """The plugins of this environment."""
    return Plugins()


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, PaparError) else f"{type(error).__name__}: {error}"
