"""What a search covers: the sequences that a filter leaves, and the totals for its statistics."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from papar_blast.searching import subsets
from papar_blast.searching.database import Database, Volume
from papar_blast.searching.filters import Filter
from papar_flows.api import Array, InputError
from papar_flows.api.internal import frozen

_STATISTICS = ("STATS_NSEQ", "STATS_TOTLEN")


@frozen
class Scope:
    """Of the whole database, whichever shards are searched."""

    sequences: int
    letters: int
    statistics: Mapping[str, int]
    shortest: int = 0
    """Under a filter: the least length, by which BLAST sets its thresholds, and that subject's number."""
    shortest_subject: int | None = None
    names_dead: bool = False
    """Whether a listed id is also that of a masked sequence, which BLAST might then take for it."""

    @classmethod
    def of(cls, database: Database) -> "Scope":
        """Without a filter."""
        volumes = database.volumes
        return cls(
            sum(v.records for v in volumes), sum(v.letters for v in volumes), database.statistics
        )

    @classmethod
    def filtered(
        cls, database: Database, by: Filter, environment: Mapping[str, str]
    ) -> tuple["Scope", "Selection"]:
        """With one; and what that leaves."""
        left, sequences, letters, shortest, names_dead = {}, 0, 0, [], False
        for volume, bits in zip(database.volumes, by.matches(database, environment), strict=True):
            named, live = _unpacked(bits, volume), volume.live()
            flags = live & (named != by.is_negative)
            names_dead |= not (by.is_by_taxid or by.is_negative) and bool((named & ~live).any())
            left[volume.key] = np.packbits(flags)
            if len(ordinals := np.flatnonzero(flags)):
                lengths = subsets.scanned_lengths(volume, ordinals)
                sequences, letters = sequences + len(ordinals), letters + int(lengths.sum())
                shortest.append(
                    (int(lengths.min()), int(volume.numbers(ordinals[lengths.argmin()])))
                )
        if not sequences:
            hint = "; before BLAST+ 2.15, a taxid does not cover those below it" * by.is_by_taxid
            raise InputError(f"{database.folder}: the filter leaves no sequence to search{hint}")
        return cls(sequences, letters, database.statistics, *min(shortest), names_dead), Selection(
            left
        )

    @property
    def size(self) -> tuple[int, int]:
        """The sequences and letters that E-values go by."""
        stated = self.statistics
        return stated.get("STATS_NSEQ", self.sequences), stated.get("STATS_TOTLEN", self.letters)

    def alias(self, shown: "Scope | None" = None) -> dict[str, int]:
        """The lines of an alias with these statistics. A report has the size of ``shown`` instead."""
        lines = {"NSEQ": (shown or self).sequences, "LENGTH": (shown or self).letters}
        if self.shortest_subject is not None:
            lines["MIN_SEQ_LENGTH"] = self.shortest
            lines |= dict(zip(_STATISTICS, self.size, strict=True))
        return {**lines, **self.statistics}


@frozen
class Selection:
    """Packed flags by the keys of volumes. Nothing is selected of one that is left out."""

    bits: Mapping[str, Array]

    @classmethod
    def load(cls, path: Path) -> "Selection":
        """Each volume's flags are read when they are asked for."""
        return cls(np.load(path))

    def save(self, path: Path) -> None:
        """Under a name that ends in ``.npz``."""
        np.savez(path, allow_pickle=False, **self.bits)

    def flags(self, volume: Volume) -> Array:
        """One for each stored sequence."""
        if volume.key not in self.bits:
            return np.zeros(volume.stored, bool)
        return _unpacked(self.bits[volume.key], volume)


def _unpacked(bits: Array, volume: Volume) -> Array:
    return np.unpackbits(bits, count=volume.stored).view(bool)
