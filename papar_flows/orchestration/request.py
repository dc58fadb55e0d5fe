"""What a user has asked for, in whichever way: a workflow, its arguments and the options."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import field, replace
from functools import partial
from typing import Any, Self

from papar_flows.api import Backend, ConfigError
from papar_flows.api.events import Listener, Message
from papar_flows.api.plan import Plan
from papar_flows.base.frozen import frozen
from papar_flows.base.names import fold
from papar_flows.base.outcome import current_outcome
from papar_flows.config.workflow import Workflow
from papar_flows.outputs.manifest import Manifest
from papar_flows.outputs.publishing import check_output
from papar_flows.planning.planner import make_plan
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import named_spec
from papar_flows.runner.backends.mpiexec import Mpiexec
from papar_flows.runner.options import PREFIX, Options
from papar_flows.runner.run import Adoption, Run
from papar_flows.storage.spooling import Producer, Spool


@frozen
class RunRequest:
    """Nothing has been read or checked yet but the workflow's XML and the options."""

    workflow: Workflow
    registry: Registry
    arguments: Mapping[str, Any]
    options: Options
    is_sharding: bool = False
    """Whether it is for ``papar shard``."""
    producers: Mapping[str, Producer] = field(default_factory=dict)
    spool: Spool | None = None

    @classmethod
    def of(cls, name: str | os.PathLike[str], keywords: Mapping[str, Any]) -> Self:
        """From keywords in which arguments and options are mixed."""
        plugins = keywords.get("plugins"), keywords.get(f"{PREFIX}plugins")
        workflow, registry = find_workflow(name, "plugins", *plugins)
        options, arguments = Options.split(keywords, workflow.argument_names)
        return cls(workflow, registry, arguments, options)

    def plan(self) -> Plan:
        """The plan, on the input as it is now."""
        formats = self.options.input_format, self.options.output_format
        return make_plan(
            self.workflow, self.arguments, self.registry, *formats, spool=self.spool,
            keeps_attributes=self.options.keep_attributes, is_sharding=self.is_sharding,
        )  # fmt: skip

    @contextmanager
    def spooling(self) -> Iterator[Self]:
        """The request for inputs that may be streams. Their copies last as long as the block."""
        flag = Options.flag("force", self.workflow.argument_names)
        check = partial(check_output, force=self.options.replaces, flag=flag)
        with Spool(self.options.work_dir, check, self.producers) as spool:
            yield replace(self, spool=spool)

    def backend(self) -> Backend:
        """The one that ``--engine`` names."""
        if self.options.engine is None:
            return Mpiexec()
        backend: Backend = named_spec(
            self.registry, "backend", self.options.engine, "--engine"
        ).build()
        return backend

    def run(self, listener: Listener | None = None, adopt: Adoption | None = None) -> Run:
        """A run of the plan, to use in a ``with`` block."""
        backend = self.backend()
        return Run(self.plan(), self.options, backend, listener, adopt)


def find_workflow(
    name: str | os.PathLike[str], option: str, plugins: Any, prefixed: Any
) -> tuple[Workflow, Registry]:
    """A workflow and the plugins, which are ``plugins`` too unless ``option`` is its argument."""
    certain = Options.plugin_paths(prefixed)
    if plugins:
        with suppress(ConfigError):
            workflow = (registry := Registry(certain)).workflow(name)
            if fold(option) in map(fold, workflow.argument_names):
                return workflow, registry
    registry = Registry((*certain, *Options.plugin_paths(plugins)))
    return registry.workflow(name), registry


def carry_out(run: Run, unchanged: Manifest | None) -> Manifest:
    """Do what there is to do, as part of any enclosing flow run, and tell that what came of it.

    ``unchanged`` is the answer of ``run.unchanged``.
    """
    said = current_outcome()
    if unchanged:
        said.line = f"Nothing has changed; {run.plan.output} stays: {unchanged.in_brief()}"
        for listener in run.listeners:
            listener(Message(f"{run.plan.output_name}: nothing has changed, so it stays as it is"))
        return unchanged
    manifest: Manifest = (said.carry_out or Run.carry_out)(run)
    if run.announced:
        said.target = said.target or run.plan.output
        said.sources = said.sources or _inputs(run.plan)
        said.line = f"Published {said.target}: {run.announced.manifest.in_brief()}"
        said.is_written = True
    return manifest


def _inputs(plan: Plan) -> list[str]:
    """A file for each input, or the folder of its files."""
    paths = ([f.path for f in source.files if not f.is_spooled] for source in plan.sources)
    # A path has one slash after a scheme.
    return [re.sub(r"^(\w+):/", r"\1://", _around(each)) for each in paths if each]


def _around(paths: list[str]) -> str:
    is_mixed = len({path.startswith("/") for path in paths}) > 1
    return paths[0] if is_mixed else os.path.commonpath(paths) or paths[0]
