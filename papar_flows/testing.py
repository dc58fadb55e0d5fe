"""The contract that a plugin's tests call. A breach is an ``AssertionError``.

Each check runs real MPI ranks, and requires that no record is lost or doubled, that the result is
the same on any number of ranks and within a tiny memory budget, and that empty input works.
"""

import copy
import os
import random
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar
from xml.sax.saxutils import quoteattr

import numpy as np

import papar_flows
from papar_flows.api import SIZE, START, Kernel, Operator, Records
from papar_flows.orchestration.request import RunRequest
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import standalone_spec
from papar_flows.runner.options import PREFIX

__all__ = [
    "check_addon",
    "check_backend",
    "check_format",
    "check_format_operator",
    "check_kernel",
    "check_measure",
    "check_operator",
    "check_policy",
    "check_runs_no_program",
    "check_split_policy",
    "check_workflow",
]

Rows = list[dict[str, Any]]
Plugins = Sequence[str | os.PathLike[str]]

# The sample records: a serial number, a key with repeats, a positive weight, and a word.
_FIELDS = {"id": "long", "key": "long", "weight": "long", "name": "String"}
_SCHEMA = {"id": "integer", "key": "integer", "weight": "integer", "name": "string"}
_RUNS: list[dict[str, Any]] = [{"ranks": 1}, {"ranks": 2, "memory": "64K"}, {"ranks": 3}]


def check_policy(
    name: str, /, partitions: int = 4, plugins: Plugins = (), **params: Any
) -> list[Rows]:
    """Check a distribution policy on sample records. Returns the records of each partition."""
    return _check(
        plugins, _operator("Distribute", {"policy": name, "numPartitions": partitions, **params})
    )


def check_split_policy(
    name: str, /, outputs: int = 2, plugins: Plugins = (), **params: Any
) -> list[Rows]:
    """Check a split policy, on ``key`` unless another is given. Returns each output's records."""
    targets = ",".join(f"$output_path/{number}" for number in range(outputs))
    return _check(
        plugins, _operator("Split", {"policy": name, "key": "key", "outputPath": targets, **params})
    )


def check_operator(name: str, /, plugins: Plugins = (), **params: Any) -> list[Rows]:
    """Check a basic operator, and that each field it adds can be sorted by. Returns each partition."""
    partitions = _check(plugins, _operator(name, params))
    with _sample(_operator(name, params), 0) as (_, workflow, _, _):
        operator = _run_on_nothing(workflow, plugins)[0]
    added = [field for field in operator.fields(_SCHEMA) if field not in _SCHEMA]
    for field in added if operator.outputs() == 1 else ():
        first = _operator(name, {**params, "outputPath": "added"}, id="first")
        _check(plugins, first + _operator("Sort", {"inputPath": "added", "key": field}))
    return partitions


def check_addon(name: str, /, attr: str = "result", plugins: Plugins = (), **params: Any) -> Rows:
    """Check an add-on. Returns the records in order, with ``attr``."""
    addon = f"<addon operator={quoteattr(name)}>{_params({'attr': attr, **params})}</addon>"
    return _check(plugins, _operator("Sort", {"key": "id"}, addon), attr)[0]


def check_format_operator(name: str, /, plugins: Plugins = ()) -> list[Rows]:
    """Check a format operator after a Group by ``key``. Returns the partitions of a cyclic deal."""
    group = _operator("Group", {"key": "key", "outputPath": "shaped", "outputFormat": name})
    return _check(plugins, group + _deal(4, "shaped"))


def check_format(name: str, sample: str | os.PathLike[str], /, plugins: Plugins = ()) -> int:
    """Check a format on a file of it. Returns the number of records."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, options = Path(scratch), {"plugins": plugins, "input_format": name}
        whole = _agreed(_workflow(folder, _deal(1, policy="block")), sample, folder, options)
        count: int = papar_flows.read_manifest(whole)["records"]
        # More partitions than records, so that some files that are read again are empty.
        cut = _agreed(
            _workflow(folder, _deal(min(count + 2, 200), policy="block")), sample, folder, options
        )
        again = _agreed(_workflow(folder, _deal(1, policy="block")), cut, folder, options)
        _require(
            _files(again) == _files(whole), f"{name} does not read back the records that it wrote"
        )
        return count


def check_workflow(
    workflow: str | os.PathLike[str], sample: str | os.PathLike[str], /, **arguments: Any
) -> list[bytes]:
    """Check a workflow with an ``input_path`` and an ``output_path``. Returns its files' content."""
    with tempfile.TemporaryDirectory() as scratch:
        return _files(_agreed(workflow, sample, Path(scratch), arguments))


def check_measure(name: str, /, plugins: Plugins = ()) -> dict[str, Any]:
    """Check a measure that reads the sample's fields. Returns the figures of a cyclic deal."""
    with _breaches("while planning"):
        measure = standalone_spec(Registry(plugins), "measure", name, [], "check_measure").build()
    readable = {*_FIELDS, START, SIZE}.issuperset(measure.reads())
    _require(readable, f"{name} would not run; it may read only {', '.join(_FIELDS)}")
    with _sample(_deal(4), 1000) as (folder, workflow, formats, _):
        outputs = _outputs(workflow, folder / "sample", folder, {"plugins": plugins, **formats})
        manifests = map(papar_flows.read_manifest, outputs)
        figures = [{key: each[key] for key in each["measures"]} for each in manifests]
    _require(bool(figures[0]), f"{name} gave no figure")
    _require(all(_close(each, figures[0]) for each in figures), "the figures depend on the ranks")
    return figures[0]


def check_backend(name: str, /, plugins: Plugins = (), **options: Any) -> None:
    """Check that a back end gives the default one's bytes, and the ranks' error for bad input."""
    sort = _operator("Sort", {"key": "key", "outputPath": "sorted"})
    with _sample(sort + _deal(3, "sorted"), 1000) as (folder, workflow, formats, _):
        common = {"input_path": folder / "sample", "plugins": plugins, "direct": True, **formats}
        with _breaches(f"with the back end {name}"):
            papar_flows.run(workflow, output_path=folder / "expected", **common)
            papar_flows.run(workflow, output_path=folder / "out", engine=name, **common | options)
        same = _files(folder / "out") == _files(folder / "expected")
        _require(same, f"the result with {name} differs from that with the default")
        (folder / "sample").write_text("1\tx\t2\tw\n")
        with _breaches("on bad input"), suppress(papar_flows.InputError):
            papar_flows.run(workflow, output_path=folder / "bad", engine=name, **common | options)
        _require(not (folder / "bad").exists(), "an output was published from bad input")


def check_kernel(compiled: Kernel[..., Any], /, *args: Any) -> Any:
    """Check that a kernel returns, and leaves in its arrays, what plain Python does. Returns that."""
    plain_args, compiled_args = copy.deepcopy(args), copy.deepcopy(args)
    with np.errstate(over="ignore"):
        expected = compiled.py_func(*plain_args)
    with _breaches("while compiling"):
        result = compiled(*compiled_args)
    _require(_close(result or 0, expected or 0), f"it returned {result}, but Python {expected}")
    _require(_close(compiled_args, plain_args), "it left other values in its arrays than Python")
    return result


def check_runs_no_program(name: str, /, plugins: Plugins = (), **params: Any) -> None:
    """Check that no text or path parameter of an operator lets a workflow choose a program to run."""
    with _breaches("while planning"):
        descriptor = Registry(plugins).require("operator", name, "check_runs_no_program")
    for parameter in descriptor.parameters:
        if parameter.type.python is not str or parameter.type.role not in ("", "path"):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            # Under the name of the usual value, in case only that is checked.
            usual = params.get(parameter.name, parameter.default)
            canary = Path(scratch, "bin", os.path.basename(str(usual)) or "program")
            canary.parent.mkdir()
            canary.write_text('#!/bin/sh\n: > "${0%/*}/../ran"\n')
            canary.chmod(0o700)
            operator = _operator(name, {**params, parameter.name: canary})
            with (
                _sample(operator, 2) as (folder, flow, formats, _),
                suppress(papar_flows.PaparError),
            ):
                paths: Any = {"input_path": folder / "sample", "output_path": folder / "out"}
                papar_flows.run(flow, direct=True, plugins=plugins, **paths | formats)
            ran = Path(scratch, "ran").exists()
        _require(not ran, f'{name} ran the program that "{parameter.name}" named')


def _check(plugins: Plugins, operators: str, attr: str | None = None) -> list[Rows]:
    written = _FIELDS | ({attr: "String"} if attr else {})
    for count in (2, 1000):  # the first leaves a rank without records
        with _sample(operators, count, written) as (folder, workflow, formats, rows):
            if count == 2:
                _run_on_nothing(workflow, plugins)
            output = _agreed(workflow, folder / "sample", folder, {"plugins": plugins, **formats})
            files = _files(output)
        partitions = [[_row(written, line) for line in f.decode().splitlines()] for f in files]
        kept = Counter(tuple(row[name] for name in _FIELDS) for part in partitions for row in part)
        _require(kept == Counter(rows), "records were lost, doubled or changed")
    return partitions


def _run_on_nothing(workflow: Path, plugins: Plugins) -> list[Operator]:
    """The operators. In memory, since a file without records is refused before any component sees it."""
    from mpi4py import MPI

    from papar_flows.engine.core import open_engine
    from papar_flows.orchestration.repartition import InMemory, analyse_in_memory, run_in_memory

    class NoRecords(InMemory):
        copies_bytes: ClassVar[bool] = True  # so that a component may ask for them

    with _breaches("on empty input"), open_engine(MPI.COMM_SELF, None, workflow.parent) as engine:
        request = RunRequest.of(workflow, {"plugins": plugins})
        analysis = analyse_in_memory(request, NoRecords(types=_SCHEMA), 1)
        count = len(run_in_memory(engine, analysis, Records({}, 0)))
    _require(not count, "records came out of empty input")
    return [job.operator for job in analysis.jobs]


@contextmanager
def _sample(
    operators: str, count: int, written: Mapping[str, str] = _FIELDS
) -> Iterator[tuple[Path, Path, dict[str, Any], list[tuple[Any, ...]]]]:
    """A folder with the file ``sample``; the workflow; the options for the formats; the records."""
    draw = random.Random(count)
    rows = [
        (i, draw.randrange(40), draw.randint(1, 500), f"w{draw.randrange(99)}")
        for i in range(count)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "sample").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        formats = {
            "input_format": _layout(folder, "given", _FIELDS),
            "output_format": _layout(folder, "written", written),
        }
        yield folder, _workflow(folder, operators), formats, rows


def _agreed(workflow: Any, sample: Any, folder: Path, arguments: Mapping[str, Any]) -> Path:
    return _outputs(workflow, sample, folder, arguments)[0]


def _outputs(workflow: Any, sample: Any, folder: Path, arguments: Mapping[str, Any]) -> list[Path]:
    """One for each of ``_RUNS``, all with the same partitions."""
    outputs = [Path(tempfile.mkdtemp(dir=folder)) for _ in _RUNS]
    for output, run in zip(outputs, _RUNS, strict=True):
        # With the prefix, they are options even if the workflow has arguments of their names.
        options: dict[str, Any] = {PREFIX + k: v for k, v in {**run, "direct": True}.items()}
        with _breaches(f"with {run}"):
            papar_flows.run(workflow, input_path=sample, output_path=output, **options, **arguments)
        _require(
            _files(output) == _files(outputs[0]),
            f"the result with {run} differs from that on one rank",
        )
    return outputs


@contextmanager
def _breaches(when: str) -> Iterator[None]:
    try:
        yield
    except papar_flows.PaparError as error:
        raise AssertionError(f"{when}: {error}") from None


def _close(one: Any, other: Any) -> bool:
    """Equal; floats as nearly as adding in another order, or in single precision, allows."""
    if isinstance(one, dict) and isinstance(other, dict):
        return list(one) == list(other) and _close([*one.values()], [*other.values()])
    if isinstance(one, tuple | list) and isinstance(other, tuple | list):
        return len(one) == len(other) and all(map(_close, one, other))
    kinds = {np.asarray(value).dtype.kind for value in (one, other)}
    if "f" in kinds and kinds <= set("biuf"):
        return bool(np.allclose(one, other, rtol=1e-6, atol=0, equal_nan=True))
    return bool(np.array_equal(one, other))


def _require(holds: bool, breach: str) -> None:
    if not holds:
        raise AssertionError(breach)


def _files(output: Path) -> list[bytes]:
    return [path.read_bytes() for path in sorted(output.glob("part-*"))]


def _row(fields: Mapping[str, str], line: str) -> dict[str, Any]:
    def value(text: str) -> Any:
        for kind in (int, float):
            try:
                return kind(text)
            except ValueError:
                continue
        return text

    return dict(zip(fields, map(value, line.split("\t")), strict=True))


def _params(params: Mapping[str, Any]) -> str:
    return "".join(
        f"<param name={quoteattr(k)} value={quoteattr(str(v))}/>" for k, v in params.items()
    )


def _operator(name: str, params: Mapping[str, Any], addon: str = "", id: str = "") -> str:
    params = {"inputPath": "$input_path", "outputPath": "$output_path", **params}
    return f"<operator id={quoteattr(id or name)} operator={quoteattr(name)}>{_params(params)}{addon}</operator>"


def _deal(partitions: int, source: str = "$input_path", policy: str = "cyclic") -> str:
    return _operator(
        "Distribute", {"inputPath": source, "policy": policy, "numPartitions": partitions}
    )


def _workflow(folder: Path, operators: str) -> Path:
    paths = '<param name="input_path" type="path"/><param name="output_path" type="path"/>'
    text = f'<workflow id="check"><arguments>{paths}</arguments><operators>{operators}</operators></workflow>'
    (folder / "check.xml").write_text(text)
    return folder / "check.xml"


def _layout(folder: Path, id: str, fields: Mapping[str, str]) -> Path:
    values = '<delimiter value="\\t"/>'.join(
        f'<value name={quoteattr(n)} type="{t}"/>' for n, t in fields.items()
    )
    text = f'<input id="{id}"><input_format>text</input_format><element>{values}</element></input>'
    (folder / f"{id}.xml").write_text(text)
    return folder / f"{id}.xml"
