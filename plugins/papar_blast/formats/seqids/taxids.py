"""Gives each def-line its taxid: from a map, or from UniProt's ``OX=`` in its title."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from papar_blast.formats.seqids import TAXIDS_IN_TITLES, rendering, taxid_map
from papar_blast.formats.seqids.deflines import FastaDeflines
from papar_blast.formats.seqids.items import LINE, decimal
from papar_flows.api import Array, Engine, Payload, kernel, simd
from papar_flows.api.text import SPACE

NONE = -1

_TABLE = "taxid-map"
_PERIOD = ord(".")
_MARK = int.from_bytes(b" OX=", "little")


def prepare(engine: Engine, source: str) -> None:
    """Collective. Index the map ``source``, unless an earlier job of the run has."""
    if (
        engine.rank == 0
        and source not in ("", TAXIDS_IN_TITLES)
        and not (engine.scratch / _TABLE).exists()
    ):
        with tempfile.TemporaryDirectory(dir=engine.scratch) as scratch:
            taxid_map.build(Path(source), engine.scratch / _TABLE, Path(scratch))
    engine.barrier()


class Taxids:
    """Those of ``source``, which was prepared in the run's folder ``scratch``."""

    def __init__(self, source: str, scratch: Path) -> None:
        self._in_titles = source == TAXIDS_IN_TITLES
        has_map = source and not self._in_titles
        self._table = taxid_map.TaxidTable(scratch / _TABLE) if has_map else None

    def of(self, deflines: FastaDeflines, ids: Array) -> Array:
        """Each def-line's taxid, or ``NONE``. The first of its ids that is in the map decides."""
        taxids, titles = np.full(len(deflines.records), NONE), deflines.titles
        if self._in_titles:
            _read_marks(titles.data, titles.starts, titles.sizes, taxids)
        elif self._table:
            keys = rendering.rendered(deflines.text, ids, rendering.as_map_key)
            found = self._table.find(keys)
            # A local id may have a version that the map leaves out.
            missing = np.flatnonzero(found == NONE)
            stems = _stems(Payload(keys.data, keys.starts[missing], keys.sizes[missing]))
            found[missing] = self._table.find(stems)
            rows = np.flatnonzero(found != NONE)[::-1]
            taxids[ids[rows, LINE]] = found[rows]
        return taxids


def _stems(keys: Payload) -> Payload:
    """Each key up to its first period."""
    periods = np.append(np.flatnonzero(keys.data == _PERIOD), len(keys.data))
    ends = periods[np.searchsorted(periods, keys.starts)]
    return replace(keys, sizes=np.minimum(keys.sizes, ends - keys.starts))


@kernel
def _read_marks(text: Array, starts: Array, sizes: Array, taxids: Array) -> None:
    for line in range(len(starts)):
        stop = starts[line] + sizes[line]
        for at in range(starts[line] - 1, stop - 4):  # a blank lies before every title
            if simd.load_word(text, at) & np.uint64(0xFFFFFFFF) == _MARK:
                end = at + 4
                while end < stop and text[end] != SPACE:
                    end += 1
                taxids[line] = decimal(text, at + 4, end)
                if taxids[line] != NONE:
                    break
