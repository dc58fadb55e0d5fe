"""Tells the kinds of graph file apart, and refuses by name those that are not read."""

import codecs
import re
from importlib import import_module

from papar_flows.api import ConfigError, Format, InputError, Sample
from papar_graph.formats import signatures
from papar_graph.formats.graph_text import GraphText

# Each is imported when a file needs it, since every rank pays for every import.
_READERS = {
    "matrix_market": "MatrixMarket",
    "metis": "Metis",
    "dimacs": "Dimacs",
    "adjacency": "Adjacency",
}
KINDS = ("edges", *_READERS)

_LOOK = 1 << 16
_METIS_SUFFIXES = ("graph", "metis", "mgraph")
_ADJACENCY_SUFFIXES = ("adj", "adjlist")
_NETWORKX_LIST = rb"#[^\n]*\n# GMT [^\n]*\n"
_NOT_READ = {
    "GraphML": rb"\s*<[^\0]*?<?graphml\b",
    "GEXF": rb"\s*<[^\0]*?<?gexf\b",
    "XML": rb"\s*<\?xml",
    "GML": rb"(?:\s*+(?:#|creator\s|version\s)[^\n]*+)*+\s*+graph\s*\[",
    "Pajek": rb"(?:\s*+%[^\n]*+)*+\s*+\*(?:vertices|network|arcs|edges)\b",
    "Graphviz": rb"(?:\s*+//[^\n]*+)*+\s*+(?:strict\s+)?(?:di)?graph(?:\s+(?:\w+|\"[^\"]*\"))?\s*\{",
    "JSON": rb"\s*(?:\[\s*)?\{\s*\"",
    "NetworkX's multi-line adjacency list": _NETWORKX_LIST + rb"#[^\n]*\n[^\n]*\n[^\n]* \{",
    "Ligra's AdjacencyGraph": rb"(?:Weighted)?AdjacencyGraph\s",
}


def is_marked(sample: Sample) -> bool:
    """Whether the file's first lines or its name leave no doubt that it is a graph."""
    return _marked_kind(sample) is not None


def reader_for(format: GraphText, sample: Sample) -> Format | None:
    """The inspected format for this file, unless it is an edge list."""
    from papar_operators import Parquet

    if Parquet().recognises(sample):
        from papar_graph.formats.edge_table import EdgeTable

        return EdgeTable.of(format, sample)
    kind, changes = format.kind or _marked_kind(sample), {}
    if sample.suffix.lower() == "sif" and kind in (None, "adjacency") and not format.target_column:
        cause = "Cytoscape's SIF is read only if each line has one target"
        raise InputError(f"{sample.path}:1: {cause}; then give graph_edge:source=1,target=3")
    if not kind:
        for name, pattern in _NOT_READ.items():
            if re.match(pattern, _top(sample), re.IGNORECASE):
                raise _refusal(sample, name)
        is_described = format.source_column or format.target_column or format.weight_column
        if is_described or format.has_header is not None or format.skip is not None:
            return None
        if signatures.fits_metis(sample, sample.suffix.lower() in _METIS_SUFFIXES):
            kind = "metis"
        elif not format.isolated and signatures.fits_adjacency(sample):
            kind, changes = "adjacency", {"is_guessed": True}
    if kind not in _READERS:
        return None
    if format.source_column or format.target_column:
        raise ConfigError(
            f"graph_edge: {kind} has no columns to choose as the source or the target"
        )
    reader: type[GraphText] = getattr(import_module(f"papar_graph.formats.{kind}"), _READERS[kind])
    return format.turned_into(reader, kind=kind, **changes).inspect(sample)


def _marked_kind(sample: Sample) -> str | None:
    top = _top(sample)
    if signatures.MATRIX_MARKET_BANNER.match(top):
        return "matrix_market"
    if signatures.DIMACS_PROBLEM.match(top):
        return "dimacs"
    is_list = sample.suffix.lower() in _ADJACENCY_SUFFIXES or re.match(_NETWORKX_LIST, top)
    return "adjacency" if is_list and not _has_edge_data(top) else None


def _has_edge_data(top: bytes) -> bool:
    """Whether lines have attributes or fractions, or begin alike, as adjacency lists do not."""
    firsts = re.findall(rb'(?m)^((?>"[^"\n]*":?|[^#%\s]\S*))[ \t]', top)
    is_weighted = re.search(rb"(?m)^\d+[ \t]\d+[ \t]-?\d+\.\d", top)
    return b" {" in top or bool(is_weighted) or len(set(firsts)) < len(firsts)


def _top(sample: Sample) -> bytes:
    return sample.head[:_LOOK].removeprefix(codecs.BOM_UTF8)


def _refusal(sample: Sample, name: str) -> InputError:
    return InputError(
        f"{sample.path}:1: this is {name}, which is not read; save the graph as an edge list"
    )
