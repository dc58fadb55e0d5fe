"""The machine graph: hosts, and the bandwidth between each two."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from papar_flows.api import Array, InputError, text
from papar_operators.sniffing import sniff
from papar_operators.sniffing.parameter_head import LinkHead, link_cells

# Measurements are noisy: of the cuts this near to the slowest, the most even one is taken.
_TOLERANCE = 1.5
_MAX_BYTES = 64 << 20


@dataclass(frozen=True, eq=False)
class Machines:
    """``bandwidths`` has a row and a column for each host."""

    hosts: tuple[str, ...]
    bandwidths: Array

    def halves(self) -> tuple["Machines", "Machines"]:
        """Two or more hosts, cut where the links are slowest on average."""
        weights, count = self.bandwidths, len(self.hosts)
        # Along the Fiedler vector, well-connected hosts lie side by side.
        vector = np.linalg.eigh(np.diag(weights.sum(axis=1)) - weights)[1][:, 1]
        order = np.argsort(np.round(vector, 9), kind="stable")
        ordered = weights[np.ix_(order, order)]
        across = {size: ordered[:size, size:].mean() for size in range(1, count)}
        slowest = min(across.values())
        near = (size for size, mean in across.items() if mean <= _TOLERANCE * slowest)
        size = min(near, key=lambda size: abs(count - 2 * size))
        first, second = sorted([sorted(order[:size]), sorted(order[size:])])
        return self._subgraph(first), self._subgraph(second)

    def _subgraph(self, indices: list[int]) -> "Machines":
        return Machines(
            tuple(self.hosts[i] for i in indices), self.bandwidths[np.ix_(indices, indices)]
        )


def read_machines(path: str) -> Machines:
    """Lines of two hosts and a bandwidth. A link that is given twice has the mean."""
    lines = text.small_file(Path(path), _MAX_BYTES).splitlines()
    dialect = sniff(LinkHead(lines))
    if not dialect.records:
        lone_hosts = tuple(row.cells[0] for row in dialect.titles if len(row.cells) == 1)
        if len(lone_hosts) != 1:
            raise InputError(f"{path}: there is no host; a line has two, and their bandwidth")
        return Machines(lone_hosts, np.zeros((1, 1)))
    links: dict[frozenset[str], list[float]] = {}
    hosts: dict[str, None] = {}
    for number, line in enumerate(lines[dialect.start :], dialect.start + 1):
        if not (cells := link_cells(line)):
            continue
        bandwidth = _number(cells[2]) if len(cells) == 3 else 0
        if not 0 < bandwidth < np.inf:
            raise InputError(
                f"{path}:{number}: {text.shown(line.encode())} is not two hosts and a "
                "bandwidth above zero, without a unit"
            )
        hosts.update(dict.fromkeys(cells[:2]))
        links.setdefault(frozenset(cells[:2]), []).append(bandwidth)
    bandwidths = np.zeros((len(hosts), len(hosts)))
    for (i, one), (j, other) in combinations(enumerate(hosts), 2):
        if not (measurements := links.get(frozenset((one, other)))):
            raise InputError(f'{path}: the bandwidth between "{one}" and "{other}" is missing')
        bandwidths[i, j] = bandwidths[j, i] = np.mean(measurements)
    return Machines(tuple(hosts), bandwidths)


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return 0
