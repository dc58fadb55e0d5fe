"""Chooses the volumes that a refresh writes again: to be rid of dead sequences, or of many files."""

from collections.abc import Sequence

from papar_blast.formats.volumes import MAX_VOLUMES
from papar_flows.api.internal import frozen

_MAX_DEAD = 0.24
# A volume costs four times what it frees from here on.
_WORTH_COMPACTING = 0.2
_WEEKLY_SHARE = 0.08
_NEARLY, _CROWDED = 0.75, 0.92
_FEWEST_SMALL, _MOST_SMALL = 3, 8


@frozen
class Volume:
    """A volume that could be kept, in residues."""

    partition: int
    live: int
    dead: int

    @property
    def dead_share(self) -> float:
        return self.dead / max(self.live + self.dead, 1)


def choose(
    volumes: Sequence[Volume], incoming: Sequence[int], full: int, room: int | None = None
) -> set[int]:
    """The indices of the volumes to write again, each together with what else its partition gets.

    ``incoming`` is that for each partition, ``full`` is what a volume holds, and ``room`` what a
    partition may have, live or dead. What no limit forces is spread over the weeks.
    """
    plan = _Plan(volumes, list(incoming), full)
    deadest_first = sorted(range(len(volumes)), key=lambda i: -volumes[i].dead_share)
    for i in (i for i in deadest_first if volumes[i].dead):
        fill = plan.size(volumes[i].partition) / room if room else 0
        is_due = volumes[i].dead_share >= _WORTH_COMPACTING or fill > _CROWDED
        is_forced = fill > 1 or plan.dead > _MAX_DEAD * (plan.live + plan.dead)
        if is_forced or (is_due and plan.affords(i)):
            plan.take(i)
    for partition in sorted(range(len(incoming)), key=lambda n: -plan.count(n)):
        _merge_small(plan, partition)
    return plan.taken


def _merge_small(plan: "_Plan", partition: int) -> None:
    """As in a size-tiered log: the smallest volumes, and then each that is no larger than they."""
    small = [i for i in plan.kept[partition] if plan.volumes[i].live < _NEARLY * plan.full]
    needed = max(plan.live // len(plan.kept) // plan.full, 1)
    allowed = min(max(MAX_VOLUMES // len(plan.kept), needed + _FEWEST_SMALL), needed + _MOST_SMALL)
    # Partitions fill up in step, so those that the week can afford go first.
    is_early = plan.count(partition) == allowed and allowed - needed > _FEWEST_SMALL
    if not (plan.count(partition) > allowed or is_early):
        return
    for i in sorted(small, key=lambda i: plan.volumes[i].live):
        count = plan.count(partition)
        is_forced = count > max(allowed, plan.counts_before[partition])
        is_useful = count > allowed - is_early or plan.volumes[i].live <= plan.incoming[partition]
        if not (is_forced or (is_useful and plan.affords(i))):
            return
        plan.take(i)


class _Plan:
    def __init__(self, volumes: Sequence[Volume], incoming: list[int], full: int) -> None:
        self.volumes, self.incoming, self.full = volumes, incoming, max(full, 1)
        self.kept: list[list[int]] = [[] for _ in incoming]
        for i, volume in enumerate(volumes):
            self.kept[volume.partition].append(i)
        self.counts_before = [len(kept) for kept in self.kept]
        self.live = sum(incoming) + sum(volume.live for volume in volumes)
        self.dead = sum(volume.dead for volume in volumes)
        self.taken: set[int] = set()
        self._spent = 0

    def affords(self, i: int) -> bool:
        return not self.taken or self._spent + self.volumes[i].live <= _WEEKLY_SHARE * self.live

    def take(self, i: int) -> None:
        volume = self.volumes[i]
        self.taken.add(i)
        self.kept[volume.partition].remove(i)
        self.incoming[volume.partition] += volume.live
        self.dead -= volume.dead
        self._spent += volume.live

    def count(self, partition: int) -> int:
        return len(self.kept[partition]) + -(-self.incoming[partition] // self.full)

    def size(self, partition: int) -> int:
        kept = (self.volumes[i] for i in self.kept[partition])
        return self.incoming[partition] + sum(volume.live + volume.dead for volume in kept)
