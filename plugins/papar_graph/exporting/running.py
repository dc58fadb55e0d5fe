"""``papar_graph.export``."""

import os
from pathlib import Path
from typing import Any

import papar_flows


def export(
    cut: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    hops: int = 1,
    features: str | os.PathLike[str] | None = None,
    key: str | None = None,
    undirected: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Write ``part-NNNNN.npz`` for each partition of a cut; return the manifest.

    ``options`` are those of ``papar_flows.run``.
    """
    return papar_flows.run(
        Path(__file__).with_name("graph_export.xml"),
        cut=cut, output=output, hops=hops, features=features, key=key, undirected=undirected,
        **options,
    )  # fmt: skip
