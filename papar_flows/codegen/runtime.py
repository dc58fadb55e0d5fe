"""What a program from ``papar generate`` runs on: MPI and the engine, without Prefect or XML."""

import argparse
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from papar_flows.api import (
    AddOn,
    Backend,
    ConfigError,
    Format,
    FormatOperator,
    Measure,
    Observer,
    Operator,
    PaparError,
)
from papar_flows.api.events import Listener
from papar_flows.base.failures import as_papar_error
from papar_flows.base.frozen import frozen
from papar_flows.base.host import DEVICES
from papar_flows.base.names import fold
from papar_flows.outputs.manifest import Manifest
from papar_flows.outputs.publishing import check_output
from papar_flows.planning.analysis import LogicalJob, Part, Use
from papar_flows.planning.assembly import FormatChoice, assemble
from papar_flows.runner.backends import slurm
from papar_flows.runner.backends.in_process import lead
from papar_flows.runner.options import PREFIX, Options
from papar_flows.runner.run import Run
from papar_flows.storage import compression
from papar_flows.storage.schemes import locate
from papar_flows.storage.spooling import Spool

_OPTIONS: dict[str, dict[str, Any]] = {
    "memory": {"metavar": "SIZE", "help": "Budget for all ranks on a host."},
    "compress": {"choices": compression.WRITABLE, "help": "Compress the output."},
    "device": {"choices": DEVICES, "help": "Where CUDA operators run."},
    "work_dir": {"metavar": "DIR", "help": "Where to unpack and spill."},
    "keep_attributes": {"action": "store_true", "help": "Write what add-ons computed."},
    "force": {"action": "store_true", "help": "Replace an earlier output."},
}
_WITHOUT_MPI: dict[str, dict[str, Any]] = {
    **{name: _OPTIONS[name] for name in ("compress", "work_dir", "keep_attributes", "force")},
    "memory": {"metavar": "SIZE", "help": "Budget of one task."},
    "ranks": {
        "type": int,
        "metavar": "N",
        "help": "Tasks that share a job's result: its reducers.",
    },
}


@frozen
class Data:
    """Records that will exist once the program runs."""

    name: str


class Program:
    """Declare the arguments, ``parse`` them, ``read``, add each ``job``, and ``write``.

    Nothing is read until ``write``, when it is known which fields are needed. With an ``engine``,
    the program is no MPI program: it hands the jobs to that, with the plugins in ``import_paths``.
    """

    def __init__(
        self,
        name: str,
        description: str = "",
        *,
        engine: Backend | None = None,
        import_paths: Sequence[str] = (),
    ) -> None:
        self._name, self._engine, self._import_paths = name, engine, tuple(import_paths)
        parser = argparse.ArgumentParser if engine else _Parser
        self._parser = parser(description=description, conflict_handler="resolve")
        self._declared: dict[str, argparse.Action] = {}
        self._paths: list[str] = []
        self._inputs: dict[str, str] = {}
        self._jobs: list[LogicalJob] = []
        self._values: dict[str, Any] = {}
        self._options = Options()

    def argument(
        self,
        name: str,
        kind: type,
        default: Any = None,
        help: str = "",
        *,
        many: bool = False,
        least: float | None = None,
        most: float | None = None,
    ) -> None:
        """Add the option ``--name``. The first two of the kind ``Path`` may be given by position."""
        flag, parse = "--" + name.replace("_", "-"), _converter(kind, many, least, most)
        self._declared[name] = self._parser.add_argument(
            flag, dest=name, type=parse, default=default, help=help.replace("%", "%%")
        )
        if kind is Path and len(self._paths) < 2:
            self._paths.append(name)

    def parse(self) -> argparse.Namespace:
        """The arguments' values, from the command line."""
        parser = self._parser
        parser.add_argument("_paths", nargs="*", metavar="PATH", help=", ".join(self._paths))
        taken = set(map(fold, self._declared))
        for name, settings in (_WITHOUT_MPI if self._engine else _OPTIONS).items():
            flag = "--" + (PREFIX * (fold(name) in taken) + name).replace("_", "-")
            parser.add_argument(flag, **settings)
        values = vars(parser.parse_intermixed_args())
        paths, free = values.pop("_paths"), [name for name in self._paths if values[name] is None]
        if len(paths) > len(free):
            parser.error(f'"{paths[-1]}" is one path too many')
        values.update(zip(free, paths, strict=False))
        for name, action in self._declared.items():
            if values[name] is None:
                parser.error(f"the argument {action.option_strings[0]} is missing")
        try:
            self._options, self._values = Options.split(values, self._declared)
        except PaparError as error:
            parser.error(str(error))
        return argparse.Namespace(**self._values)

    def read(self, path: str) -> Data:
        """The records of a file, a folder or an earlier output."""
        data = Data(f"$input{len(self._inputs)}")
        self._inputs[data.name] = path
        return data

    def job(
        self,
        id: str,
        operator: Operator,
        *inputs: Data,
        addons: Sequence[AddOn] = (),
        shapes: Sequence[FormatOperator | None] = (),
        reads: Sequence[str] = (),
    ) -> list[Data]:
        """The outputs of ``operator``. ``reads`` adds to the fields that it says it needs."""
        place = f"{sys.argv[0]}: job {id}"
        uses = tuple(Use(field, place) for field in reads)
        names = [f"{id}/{number}" for number in range(operator.outputs())]
        self._jobs.append(
            LogicalJob(
                id,
                Part(operator, place, uses),
                tuple(Part(addon, place) for addon in addons),
                tuple(data.name for data in inputs),
                dict(zip(names, shapes or [None] * len(names), strict=True)),
            )
        )
        return [Data(name) for name in names]

    def write(
        self,
        path: str,
        formats: Mapping[str, Format],
        output_format: tuple[str, Format] | None = None,
        measures: Sequence[Measure] = (),
        observers: Sequence[Observer] = (),
    ) -> None:
        """Run the jobs and publish the last one's records; on an error, exit on every rank.

        The input has the first of ``formats`` that recognises it, or else the first.
        """
        choice = FormatChoice(formats, output=output_format)

        def run(backend: Backend, listener: Listener | None = None) -> Manifest:
            options, output = self._options, locate(path)
            with Spool(options.work_dir, partial(check_output, force=options.force)) as spool:
                inputs = {
                    name: [spool.locate(str(each), output)] for name, each in self._inputs.items()
                }
                about = self._name, self._values, self._jobs, inputs, output, choice, measures
                plan = assemble(*about, options.keep_attributes)
                plan = replace(plan, observers=tuple(observers), import_paths=self._import_paths)
                with Run(plan, options, backend, listener) as opened:
                    return opened.carry_out()

        if done := _on_engine(self._engine, run) if self._engine else _on_ranks(run):
            figures = f"{done.records:,} records, imbalance {done.imbalance:.4f}"
            print(f"{path}: {figures}", file=sys.stderr)


def _on_ranks(run: Callable[[Backend], Manifest]) -> Manifest | None:
    from mpi4py import MPI

    _require_connected((comm := MPI.COMM_WORLD).size)
    try:
        return lead(comm, run)
    except PaparError as error:
        if comm.rank == 0:
            _complain(error)
        comm.Barrier()
        sys.exit(error.exit_status)


def _on_engine(engine: Backend, run: Callable[[Backend, Listener], Manifest]) -> Manifest:
    from papar_flows.report.terminal import Terminal

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Terminal() as terminal, as_papar_error():
            return run(engine, terminal)
    except PaparError as error:
        _complain(error)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        _complain("interrupted")
        sys.exit(128 + signal.SIGINT)


def _complain(cause: object) -> None:
    print(f"{os.path.basename(sys.argv[0])}: {cause}", file=sys.stderr, flush=True)


def _require_connected(ranks: int) -> None:
    """Exit if srun has started copies of this program, each of which takes itself for rank 0."""
    if (task := slurm.lone_task(ranks)) is None:
        return
    if task == 0:
        _complain(f"srun started ranks that do not see each other: {slurm.ADVICE}")
    else:
        time.sleep(1)  # srun may end all tasks as soon as one fails, the one that says why too
    sys.exit(ConfigError.exit_status)


class _Parser(argparse.ArgumentParser):
    def _print_message(self, message: str, file: Any = None) -> None:
        from mpi4py import MPI

        if MPI.COMM_WORLD.rank == 0:
            super()._print_message(message, file)


def _converter(
    kind: type, many: bool, least: float | None, most: float | None
) -> Callable[[str], Any]:
    def one(text: str) -> Any:
        if kind is bool:
            return bool(("false", "true", "no", "yes", "0", "1").index(text.lower()) % 2)
        value: Any = text if kind is Path else kind(text)
        if least is not None and value < least:
            raise argparse.ArgumentTypeError(f"it must be at least {least:,}")
        if most is not None and value > most:
            raise argparse.ArgumentTypeError(f"it may be {most:,} at most")
        return value

    def convert(text: str) -> Any:
        return tuple(one(part.strip()) for part in text.split(",")) if many else one(text)

    convert.__name__ = kind.__name__  # for argparse's message
    return convert
