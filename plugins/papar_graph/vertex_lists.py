"""Text with a vertex on each line, and its weight or its label. The first line may be a header."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from papar_flows.api import Array, Column, Engine, InputError, columns, text
from papar_flows.api.internal import read_lines, stamps, warn
from papar_graph import vertex_tables
from papar_graph.vertex_ids import UNKNOWN, Lookup

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_WHOLE_FLOAT = r"^[0-9]+\.[0-9]+(?:e\+[0-9]{2})?$"
_WEIGHTED = r'^(?P<id>"[^"]*"|[^{0}]+)[{0}]+(?P<weight>.*)$'
_LABELLED = r'^(?P<id>"[^"]*"|[^{0}]+)[{0}]+(?P<label>"[^"]*"|[^{0}]*)$'
_SWAPPED = r'(?i)^"?(label|class|weight)"?[\s,;]+"?(vertex|node|id)'
_HEADER = r'(?i)^"?(vertex|node|id)\w*"?[\s,;]+"?(label|class)\w*"?$'
_PLAIN = r'^\s*(?:"([^"]*)"|(.*?))\s*$'


@dataclass(frozen=True, eq=False)
class Labels:
    """Those of one file."""

    path: str
    vertices: Any
    names: Any
    """The distinct labels, as they first appear."""
    codes: Array
    doubtful: int
    """How many of the first rows may yet be a header."""

    def of(self, ids: Column) -> Array:
        """For each id, its label's place among the ``names``, or ``UNKNOWN``."""
        numbers = _numbers(Lookup(ids), self.vertices)
        if not (is_known := numbers != UNKNOWN).any():
            raise InputError(f"{self.path}: it gives no vertex of the graph a label")
        vertex_tables.mark_once(self.path, ids, numbers[is_known], np.zeros(len(ids), bool))
        if unknown := int((~is_known[self.doubtful :]).sum()):
            warn(vertex_tables.of_unknown(self.path, unknown))
        codes = np.full(len(ids), UNKNOWN, np.int8)
        codes[numbers[is_known]] = self.codes[is_known]
        return codes


def read_labels(path: str) -> Labels:
    """A line with an empty label says nothing."""
    vertex_tables.kind_of(path)  # which names a file that is not there
    return _labels(path, str(stamps([Path(path)])))


@lru_cache(maxsize=1)
def _labels(path: str, stamp: str) -> Labels:
    import pyarrow.compute as pc

    lines, places = _rows(path)
    headers = pc.match_substring_regex(lines[:1], _HEADER).true_count
    lines, places = lines[headers:], places[headers:]
    pairs = pc.extract_regex(lines, _LABELLED.format(_separator(lines)))
    if pairs.null_count:
        shown = text.shown(lines[at := pairs.is_null().index(True).as_py()].as_py())
        raise InputError(f"{path}:{places[at] + 1}: {shown} is not a vertex and a label")
    vertices, labels = map(_plain, pairs.flatten())
    is_given = pc.not_equal(labels, b"")
    coded = labels.filter(is_given).dictionary_encode()
    if not len(coded):
        raise InputError(f"{path}: it has no labels")
    codes = columns.from_arrow(coded.indices)
    return Labels(path, vertices.filter(is_given), coded.dictionary, codes, 1 - headers)


def read_weights(engine: Engine, path: str, ids: Column) -> Array:
    """One for each of ``ids``: 1 if its line has none, and 0 without a line."""
    import pyarrow.compute as pc

    (lines, places), lookup = _rows(path), Lookup(ids)
    numbers, given = _numbers(lookup, lines), np.ones(len(lines))
    pairs = pc.extract_regex(lines, _WEIGHTED.format(_separator(lines)))
    rows = np.flatnonzero((numbers == UNKNOWN) & pairs.is_valid().to_numpy(False))
    names, cells = pairs.take(rows).flatten()
    numbers[rows] = _numbers(lookup, names)
    cells, rows = _plain(cells).filter(numbers[rows] != UNKNOWN), rows[numbers[rows] != UNKNOWN]
    for word, digit in (("true", "1"), ("false", "0")):
        cells = pc.replace_substring_regex(cells, f"^(?i:{word})$", digit)
    for at in np.flatnonzero(~pc.match_substring_regex(cells, f"^{_NUMBER}$").to_numpy(False))[:1]:
        shown = text.shown(cells[at].as_py())
        raise InputError(f"{path}:{places[rows[at]] + 1}: the weight {shown} is not a number")
    given[rows] = columns.from_arrow(cells.cast("large_string").cast("float64"))
    is_known, is_lost = numbers != UNKNOWN, numbers == UNKNOWN
    vertex_tables.mark_once(path, ids, numbers[is_known], np.zeros(len(ids), bool))
    is_lost[:1] &= pc.match_substring_regex(lines[:1], f"{_NUMBER}$").to_numpy(False)
    if is_known.any() and is_lost.any():
        engine.warn(vertex_tables.of_unknown(path, int(is_lost.sum())))
    return np.bincount(numbers[is_known], given[is_known], len(ids))


def _numbers(lookup: Lookup, cells: Any) -> Array:
    """NumPy's ``savetxt`` and pandas write an integer as a float too."""
    import pyarrow.compute as pc

    numbers = lookup.numbers(cells := _plain(cells))
    is_float = pc.match_substring_regex(cells, _WHOLE_FLOAT).to_numpy(False)
    rows = np.flatnonzero((numbers == UNKNOWN) & is_float)
    floats = columns.from_arrow(cells.take(rows).cast("large_string").cast("float64"))
    is_exact = (floats < 1 << 53) & (floats == np.floor(floats))
    numbers[rows[is_exact]] = lookup.numbers(floats[is_exact].astype(np.int64))
    return numbers


def _separator(lines: Any) -> str:
    """That of the first line which has one."""
    import pyarrow.compute as pc

    first = lines.filter(pc.match_substring_regex(lines, "[\t,;]"))[:1].to_pylist() or [b""]
    return next((mark for mark in "\t,;" if mark.encode() in first[0]), " ")


def _rows(path: str) -> tuple[Any, Array]:
    """The lines that are neither blank nor comments, and their numbers from 0."""
    import pyarrow as pa
    import pyarrow.compute as pc

    lines = pc.split_pattern(pa.array([read_lines(Path(path))], pa.large_binary()), "\n").flatten()
    if lines[0].as_py()[:1] in (b",", b"\t", b";"):
        raise InputError(
            f"{path}:1: the first column has no name, like an index; save it without one"
        )
    places = np.flatnonzero(
        ~pc.match_substring_regex(lines, r"^(\s*[#%]|[\s,;]*$)").to_numpy(False)
    )
    lines = pc.replace_substring_regex(lines.take(places), "^ +|[ \r]+$", "")
    if pc.all(pc.match_substring_regex(lines, "[\t,;]$")).as_py():
        lines = pc.replace_substring_regex(lines, ".$", "")
    if pc.any(pc.match_substring_regex(lines[:1], _SWAPPED)).as_py():
        raise InputError(f"{path}:{places[0] + 1}: the vertices must be in the first column")
    return lines, places


def _plain(cells: Any) -> Any:
    """Without blanks or quotes around them."""
    import pyarrow.compute as pc

    return pc.replace_substring_regex(cells, _PLAIN, r"\1\2")
