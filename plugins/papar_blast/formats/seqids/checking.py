"""Checks the ids of the whole input once it is read, and makes them part of its identities."""

import numpy as np

from papar_blast.formats import fasta_text
from papar_blast.formats.identity import identities
from papar_blast.formats.seqids import TAXIDS_IN_TITLES, rendering, taxids
from papar_blast.formats.seqids.deflines import FastaDeflines
from papar_blast.formats.seqids.items import LINE, IdError
from papar_blast.formats.seqids.parsing import shown, uncertain
from papar_blast.formats.sequences import IDENTITY
from papar_flows.api import SIZE, START, Array, Dataset, Engine, InputError, Records, SortKey
from papar_flows.api.internal import slices

_PIECE_RECORDS = 1 << 13
# What the sequences are is only a guess so far, which the output's format may overrule.
_DBTYPES, _EITHER = ("prot", "nucl"), ""


def checked(engine: Engine, data: Dataset, source: str) -> Dataset:
    """Collective, drains. The same records, whose ``IDENTITY`` covers the taxids from ``source``.

    Raises unless every id is well formed and is there once, and some def-line has a taxid.
    """
    taxids.prepare(engine, source)
    finder, hashes = taxids.Taxids(source, engine.scratch), []
    lines = np.zeros(2, np.int64)  # all def-lines, and those with a taxid
    doubtful: list[str] = []

    def with_taxids(batch: Records) -> Records:
        digests = []
        for piece in slices(batch, _PIECE_RECORDS):
            deflines = _deflines(engine, piece)
            ids = deflines.ids(_EITHER)
            hashes.append(engine.hold_or_spill(_hashed_ids(piece, deflines, ids)))
            if not doubtful:
                doubtful.extend(shown(deflines.words, word) for word in uncertain(ids)[:1])
            if not (source or IDENTITY[0] in batch):
                continue
            found = [finder.of(deflines, deflines.ids(each)) for each in _DBTYPES]
            lines[:] += len(found[0]), int(np.sum(np.maximum(*found) != taxids.NONE))
            digests.append(identities(*(deflines.by_record(each.clip(0)) for each in found)))
        for name in IDENTITY if IDENTITY[0] in batch else ():
            batch = batch.add(name, batch[name] ^ np.concatenate([d[name] for d in digests]))
        return batch

    data = engine.dataset(map(with_taxids, data.drain()))
    ids = engine.dataset(hashes)
    hashes.clear()
    _require_distinct(engine, ids)
    if word := next(filter(None, engine.allgather(doubtful)), None):
        engine.warn(
            f"a bare accession such as {word[0]} gets the usual tag of its letters, such as emb|, "
            "where makeblastdb may know of an exception, such as tpe|; write the tag to settle it"
        )
    if source:
        _require_taxids(engine, source, *engine.allreduce(lines, np.add).tolist())
    return data


def _require_taxids(engine: Engine, source: str, lines: int, with_taxid: int) -> None:
    is_map = source != TAXIDS_IN_TITLES
    place = source if is_map else "--taxid-map OX="
    if lines and not with_taxid:
        cause = "none of its ids is in the input" if is_map else "no title has OX= and a taxid"
        raise InputError(f"{place}: {cause}")
    if with_taxid < lines:
        engine.warn(
            f"{place}: it has no taxid for {lines - with_taxid:,} of {lines:,} headers, which get 0"
        )


def _deflines(engine: Engine, records: Records) -> FastaDeflines:
    try:
        return FastaDeflines(fasta_text.split_records(engine.payload(records)).titles)
    except IdError as error:
        raise engine.error(records, error.record, error.cause) from None


def _hashed_ids(records: Records, deflines: FastaDeflines, ids: Array) -> Records:
    """A row for each id of a sequence with residues: its hash, and where its record lies."""
    ids = ids[records["seq_size"][deflines.records[ids[:, LINE]]] > 0]
    owners = records.select([START, SIZE]).take(deflines.records[ids[:, LINE]])
    return Records.of({**_hashes(deflines, ids).columns, **owners.columns})


def _require_distinct(engine: Engine, ids: Dataset) -> None:
    """Collective. Raise at the first record of the input that repeats an id."""
    ids = engine.sort(ids, [*map(SortKey, IDENTITY)])
    repeats = []
    for batch, is_first in zip(ids.batches, engine.group_starts(ids, IDENTITY), strict=True):
        if len(rows := np.flatnonzero(is_first == 0)):
            row = rows[batch[START][rows].argmin()]
            repeats.append([int(batch[name][row]) for name in (START, SIZE, *IDENTITY)])
    if not (earliest := [*filter(None, engine.allgather(min(repeats, default=None)))]):
        return
    start, size, *hashed = min(earliest)
    starts = [int(b[START][_has_hash(b, hashed)].min(initial=start)) for b in ids.batches]
    first = min(engine.allgather(min(starts, default=start)))
    both = Records.of({START: np.array([start, first]), SIZE: np.array([size, 0])})
    deflines = _deflines(engine, both.slice(0, 1))
    items = deflines.ids(_EITHER)
    line = items[_has_hash(_hashes(deflines, items), hashed).argmax(), LINE]
    earlier = str(engine.error(both, 1, "")).removesuffix(": ")
    raise engine.error(both, 0, f"{shown(deflines.words, line)} repeats an id of {earlier}")


def _hashes(deflines: FastaDeflines, ids: Array) -> Records:
    return Records.of(identities(rendering.rendered(deflines.text, ids, rendering.as_identity)))


def _has_hash(records: Records, hashed: list[int]) -> Array:
    high, low = (records[name] == half for name, half in zip(IDENTITY, hashed, strict=True))
    return np.asarray(high & low)
