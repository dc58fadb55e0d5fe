"""What a program from ``papar generate`` runs on: MPI and the engine, without Prefect or XML."""

import argparse
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mpi4py import MPI

from papar_flows import compression
from papar_flows.api import AddOn, Format, FormatOperator, Measure, Observer, Operator, PaparError
from papar_flows.api.devices import DEVICES
from papar_flows.engine import blame
from papar_flows.engine.core import MpiEngine
from papar_flows.engine.execution import Execution
from papar_flows.engine.writing import Destination
from papar_flows.plan import load_plan
from papar_flows.planning.analysis import Part, Stage, Use
from papar_flows.planning.assembly import FormatChoice, assemble
from papar_flows.runner.manifest import Manifest
from papar_flows.runner.options import Options
from papar_flows.runner.run import Run

__all__ = ["Program"]


@dataclass(frozen=True)
class Data:
    """Records that will exist once the program runs."""

    name: str


class Program:
    """Declare the arguments, ``parse`` them, ``read``, add each ``job``, and ``write``.

    Nothing is read until ``write``, when it is known which fields are needed.
    """

    def __init__(self, name: str, description: str = "") -> None:
        self._name = name
        self._parser = _Parser(description=description)
        self._declared: dict[str, argparse.Action] = {}
        self._paths: list[str] = []
        self._inputs: dict[str, Path] = {}
        self._stages: list[Stage] = []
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
        parser.add_argument("--memory", metavar="SIZE", help="Budget for all ranks on a host.")
        parser.add_argument("--compress", choices=compression.WRITABLE, help="Compress the output.")
        parser.add_argument("--device", choices=DEVICES, help="Where CUDA operators run.")
        parser.add_argument("--work-dir", metavar="DIR", help="Where to unpack and spill.")
        parser.add_argument("--force", action="store_true", help="Replace an earlier output.")
        given = vars(parser.parse_intermixed_args())
        paths, free = given.pop("_paths"), [name for name in self._paths if given[name] is None]
        if len(paths) > len(free):
            parser.error(f'"{paths[-1]}" is one path too many')
        given.update(zip(free, paths, strict=False))
        for name, action in self._declared.items():
            if given[name] is None:
                parser.error(f"the argument {action.option_strings[0]} is missing")
        try:
            self._options, self._values = Options.split(given)
        except PaparError as error:
            parser.error(str(error))
        return argparse.Namespace(**self._values)

    def read(self, path: str) -> Data:
        """The records of a file, a folder or an earlier output."""
        data = Data(f"$input{len(self._inputs)}")
        self._inputs[data.name] = Path(path)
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
        self._stages.append(
            Stage(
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
        choice, comm = FormatChoice(formats, output=output_format), MPI.COMM_WORLD

        def begin() -> Run:
            described = (self._name, self._values, self._stages, self._inputs)
            plan = assemble(*described, Path(path), choice, measures)
            return Run(replace(plan, observers=tuple(observers)), self._options)

        try:
            if done := run_on_ranks(comm, begin, self._options):
                figures = f"{done['records']:,} records, imbalance {done['imbalance']:.4f}"
                print(f"{path}: {figures}", file=sys.stderr)
        except PaparError as error:
            if comm.rank == 0:
                print(f"{os.path.basename(sys.argv[0])}: {error}", file=sys.stderr, flush=True)
            comm.Barrier()
            sys.exit(error.exit_status)


def run_on_ranks(
    comm: MPI.Intracomm, begin: Callable[[], Run], options: Options
) -> Manifest | None:
    """Collective. Carry out the run that rank 0 begins; that rank gets the manifest."""
    engine = MpiEngine(comm, options.memory_bytes(), Path(), device=options.device)
    with ExitStack() as stack, engine.failing_together(), blame.explained(comm.rank):
        stack.callback(engine.store.close)
        run = stack.enter_context(begin()) if comm.rank == 0 else None
        shared: Any = run and (run.plan.to_json(), run.work, run.draft())
        text, work, draft = engine.gather(shared)[0]
        plan, engine.scratch = load_plan(text), work
        destination = Destination(draft, plan.output, options.compress)
        reports = Execution(engine, plan, work, destination).run(plan.jobs)
        for job in plan.jobs:
            if run:
                run.job_started(job)
            report = next(reports)
            if run:
                run.job_finished(job, report)
        return run.publish() if run else None


class _Parser(argparse.ArgumentParser):
    def _print_message(self, message: str, file: Any = None) -> None:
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
