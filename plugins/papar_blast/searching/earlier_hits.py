"""What an earlier result spares a search.

While E-values only rise, a sequence that a query did not hit stays unhit. So it is enough to search
what has been added, and the earlier subjects. A list that was cut is still right if it is full
before its frontier, since all that was left out lies behind that.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from papar_blast.searching.database import ORDINAL_BITS, ORDINAL_MASK, Database, Volume
from papar_blast.searching.description import Description
from papar_blast.searching.hit_lists import FRONTIER, HitList
from papar_blast.searching.record import Record
from papar_blast.searching.scope import Selection
from papar_flows.api import Array, InputError, columns

_MOST_COMPARED = 100_000_000  # about 8 GB


def obstacle(earlier: Description, now: Description, database: Database) -> str | None:
    """Why an earlier result of the same queries and options is of no use, if so."""
    lineage = {(line["generation"], line["created"]) for line in database.manifest.history}
    if (earlier.generation, earlier.created) not in lineage:
        return f"generation {now.generation} does not descend from that of the earlier hits"
    if earlier.filter_checksum != now.filter_checksum:
        return "the taxonomy below the given taxids has changed"
    if now.scope.shortest < earlier.scope.shortest:
        return "the filter leaves a shorter sequence than before, which lowers BLAST's thresholds"
    if sum(volume.records for volume in _written_since(earlier, database)) > _MOST_COMPARED:
        return "too many sequences have been written since to be compared in memory"
    return None


class Update:
    """From an earlier result to a later generation. Along a lineage, masks only hide more."""

    def __init__(self, earlier: Record, database: Database, left: Selection | None) -> None:
        """``left`` is what a filter leaves."""
        self.earlier = earlier
        by_key = {volume.key: volume for volume in database.present}
        self._kept = [by_key.get(key) for key in earlier.description.volumes]
        written = [
            (volume, left.flags(volume) if left else volume.live())
            for volume in _written_since(earlier.description, database)
        ]
        self._written = _Identities(written)
        moved = self._written.subjects_among(self._departed(database))
        self.added = Selection({v.key: np.packbits(f & ~v.flags(moved)) for v, f in written})
        self.count = len(self._written.identities) - len(moved)
        """How many sequences are ``added``."""

    def subjects(self, queries: Array) -> Array:
        """The numbers that the earlier subjects of these queries have now, sorted."""
        rows = self.earlier.rows_of(queries)
        rows = rows[rows["subject"] != FRONTIER]
        found = [self._written.subjects_among(rows["identity"])]
        for number in np.unique(rows["subject"] >> ORDINAL_BITS):
            if volume := self._kept[number]:
                ordinals = rows["subject"][rows["subject"] >> ORDINAL_BITS == number] & ORDINAL_MASK
                found.append(volume.numbers(ordinals[volume.live()[ordinals]]))
        return np.unique(np.concatenate(found))

    def frontiers(self, queries: Array) -> HitList:
        """Those of the earlier lists. They still hold."""
        rows = self.earlier.rows_of(queries)
        return HitList.without_lines(rows[rows["subject"] == FRONTIER])

    def unsure(self, queries: Array, rows: Array, limit: int | None) -> Array:
        """Those whose new lists, in ``rows``, may lack a subject that the earlier ones left out."""
        frontiers = self.frontiers(queries).rows
        rows = rows[(rows["subject"] != FRONTIER) & np.isin(rows["query"], frontiers["query"])]
        owners = np.searchsorted(frontiers["query"], rows["query"])
        bound = frontiers[owners]
        # A program may round its E-values, so that scores settle a tie only at 0.
        is_better = (rows["evalue"] < bound["evalue"]) | (
            (rows["evalue"] == 0) & (rows["score"] > bound["score"])
        )
        counts = np.bincount(owners[is_better], minlength=len(frontiers))
        return np.asarray(frontiers["query"][counts < (limit or 0)])

    def _departed(self, database: Database) -> Array:
        """The identities of the earlier generation's sequences that are no longer where they were.

        If that generation has been pruned, a sequence that has only moved is searched again.
        """
        then, departed = self.earlier.description, [np.zeros((0, 2), "<u8")]
        with suppress(InputError), Database.held(database.root, then.generation) as before:
            for old in before.present if before.digest == then.database_checksum else ():
                now = self._kept[old.number]
                if then.volumes[old.number] and not (now and now.mask == old.mask):
                    departed.append(
                        old.identities()[old.live() & ~now.live() if now else old.live()]
                    )
        return np.concatenate(departed)


def are_new(rows: Array, earlier: Array) -> Array:
    """Which of the rows have a query and a subject that the earlier result did not show."""

    def pairs(of: Array) -> Array:
        return np.column_stack([of["query"].view("<u8"), of["identity"]]).view("V24").ravel()

    return ~np.isin(pairs(rows), pairs(earlier[earlier["is_shown"]]))


def _written_since(earlier: Description, database: Database) -> list[Volume]:
    known = set(earlier.volumes)
    return [volume for volume in database.present if volume.key not in known]


class _Identities:
    def __init__(self, subset: Sequence[tuple[Volume, Array]]) -> None:
        identities = np.concatenate(
            [np.zeros((0, 2), "<u8"), *(v.identities()[f] for v, f in subset)]
        )
        numbers = np.concatenate(
            [np.zeros(0, np.int64), *(v.numbers(np.flatnonzero(f)) for v, f in subset)]
        )
        order = np.argsort(identities[:, 0])
        self.identities, self._numbers = identities[order], numbers[order]
        self._firsts = np.ascontiguousarray(self.identities[:, 0])

    def subjects_among(self, identities: Array) -> Array:
        """The sorted numbers of all that have one of these."""
        starts = np.searchsorted(self._firsts, identities[:, 0])
        counts = np.searchsorted(self._firsts, identities[:, 0], "right") - starts
        rows = columns.ranges(starts, counts)
        is_same = self.identities[rows, 1] == identities[:, 1].repeat(counts)
        return np.unique(self._numbers[rows[is_same]])
