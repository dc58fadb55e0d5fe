"""Which rank holds which partition, and how the ranks lie in the machine tree."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from papar_flows.api import Array, Engine

_SITES = "papar_medusa.sites"


def readers(engine: Engine, manifest: Mapping[str, Any], at_random: bool) -> list[int]:
    """Collective. A rank for each partition, on its host if the manifest names one."""
    partitions = manifest["partitions"]
    chosen = np.arange(len(partitions)) * engine.ranks // len(partitions)
    if all("host" in partition for partition in partitions):
        branches = {partition["host"]: partition["branch"] for partition in partitions}
        hosts = [_match(host, branches) for host in engine.allgather(engine.host)]
        if missing := [host for host in branches if host not in hosts]:
            engine.warn(
                f'no rank runs on "{missing[0]}", so the ranks stand in for the hosts of the cut'
            )
            hosts = [[*branches][r * len(branches) // engine.ranks] for r in range(engine.ranks)]
        for host in set(hosts) & set(branches) if set(branches) <= set(hosts) else ():
            hosted = [i for i, partition in enumerate(partitions) if partition["host"] == host]
            ranks = np.array([rank for rank, name in enumerate(hosts) if name == host])
            chosen[hosted] = ranks[np.arange(len(hosted)) * len(ranks) // len(hosted)]
        engine.job.state[_SITES] = [{"host": h, "branch": branches.get(h, "")} for h in hosts]
    if at_random:
        np.random.default_rng(0).shuffle(chosen)
    engine.record(readers=chosen)
    return [int(rank) for rank in chosen]


def sites(engine: Engine) -> list[dict[str, str]]:
    """Collective. Each rank's host, and its turns from the root of the machine tree."""
    hosts = engine.allgather(engine.host)
    placed = engine.job.state.get(_SITES) or [{"host": host, "branch": ""} for host in hosts]
    engine.record(sites=placed)
    return placed


def levels(sites: list[dict[str, str]]) -> list[Array]:
    """Ever larger groups of ranks, as a label for each rank: from the hosts up to just below all."""
    depth = max(len(site["branch"]) for site in sites)
    names = [[site["host"] for site in sites]]
    names += [[site["branch"][:turns] for site in sites] for turns in range(depth - 1, 0, -1)]
    by_count = {len(set(level)): np.unique(level, return_inverse=True)[1] for level in names}
    return [labels for count, labels in by_count.items() if 1 < count < len(sites)]


def _match(host: str, known: Mapping[str, str]) -> str:
    """A host may go by its short name in one place, and by its full name in another."""
    one = f"{host.lower()}."
    for name in () if host in known else known:
        if one.startswith(other := f"{name.lower()}.") or other.startswith(one):
            return name
    return host
