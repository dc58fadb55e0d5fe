"""The contract that a plugin's tests call. A breach is an ``AssertionError``.

Each check runs real MPI ranks, and requires that no record is lost or doubled, that the result is
the same on any number of ranks and within a tiny memory budget, and that empty input works.
"""

import os
import random
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np

import papar_flows

__all__ = [
    "check_addon",
    "check_format",
    "check_format_operator",
    "check_operator",
    "check_policy",
    "check_split_policy",
    "check_workflow",
]

Rows = list[dict[str, Any]]
Plugins = Sequence[str | os.PathLike[str]]

# The sample records: a serial number, a key with repeats, a positive weight, and a word.
_FIELDS = {"id": "long", "key": "long", "weight": "long", "name": "String"}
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
    """Check a basic operator. Returns the records of each partition."""
    return _check(plugins, _operator(name, params))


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
        folder, given = Path(scratch), {"plugins": plugins, "input_format": name}
        whole = _agreed(_workflow(folder, _deal(1, policy="block")), sample, folder, given)
        count: int = papar_flows.read_manifest(whole)["records"]
        # More partitions than records, so that some files that are read again are empty.
        cut = _agreed(
            _workflow(folder, _deal(min(count + 2, 200), policy="block")), sample, folder, given
        )
        again = _agreed(_workflow(folder, _deal(1, policy="block")), cut, folder, given)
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


def _check(plugins: Plugins, operators: str, attr: str | None = None) -> list[Rows]:
    from mpi4py import MPI

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        workflow, written = (
            _workflow(folder, operators),
            _FIELDS | ({attr: "String"} if attr else {}),
        )
        formats = {
            "input_format": _layout(folder, "given", _FIELDS),
            "output_format": _layout(folder, "written", written),
        }
        nothing = np.zeros(
            0, [(name, "S9" if kind == "String" else "i8") for name, kind in _FIELDS.items()]
        )
        try:
            made = papar_flows.repartition(nothing, workflow, MPI.COMM_SELF, plugins=plugins)
        except papar_flows.PaparError as error:
            raise AssertionError(f"on empty input: {error}") from None
        _require(not len(made), "records came out of empty input")
        for count in (2, 1000):  # the first leaves a rank without records
            draw = random.Random(count)
            rows = [
                (i, draw.randrange(40), draw.randint(1, 500), f"w{draw.randrange(99)}")
                for i in range(count)
            ]
            (folder / "sample").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
            files = _files(
                _agreed(workflow, folder / "sample", folder, {"plugins": plugins, **formats})
            )
            found = [[_row(written, line) for line in file.decode().splitlines()] for file in files]
            kept = Counter(tuple(row[name] for name in _FIELDS) for part in found for row in part)
            _require(kept == Counter(rows), "records were lost, doubled or changed")
        return found


def _agreed(workflow: Any, sample: Any, folder: Path, arguments: Mapping[str, Any]) -> Path:
    outputs = [Path(tempfile.mkdtemp(dir=folder)) for _ in _RUNS]
    for output, run in zip(outputs, _RUNS, strict=True):
        try:
            papar_flows.run(
                workflow, input_path=sample, output_path=output, direct=True, **run, **arguments
            )
        except papar_flows.PaparError as error:
            raise AssertionError(f"with {run}: {error}") from None
        _require(
            _files(output) == _files(outputs[0]),
            f"the result with {run} differs from that on one rank",
        )
    return outputs[0]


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


def _operator(name: str, params: Mapping[str, Any], addon: str = "") -> str:
    params = {"inputPath": "$input_path", "outputPath": "$output_path", **params}
    return f"<operator id={quoteattr(name)} operator={quoteattr(name)}>{_params(params)}{addon}</operator>"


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
