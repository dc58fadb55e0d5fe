"""One self-contained HTML page. Every value is escaped, and its policy allows no script anyway."""

from html import escape

from papar_flows.outputs.manifest import Manifest
from papar_flows.report import charts, tables

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #24292f; background: #fff; max-width: 860px;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin: 0 } h2 { margin: 1.8rem 0 .5rem; font-size: 1.15rem } p { color: #57606a; margin: .2rem 0 }
svg { max-width: 100%; height: auto }
dl { display: flex; flex-wrap: wrap; gap: .6rem; margin: 1.2rem 0 }
dl div { background: #f3f6f9; border-radius: 8px; padding: .5rem .8rem; flex: auto }
dt { color: #57606a; font-size: .8rem } dd { margin: 0; font-size: 1.2rem; font-weight: 600 }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; font-size: .9rem }
th, td { text-align: right; padding: .2rem .5rem; border-bottom: 1px solid #e1e4e8 }
th:first-child, td:first-child { text-align: left } summary { cursor: pointer; color: #0072b2 }
"""


def page(manifest: Manifest, name: str) -> str:
    """The report on the output called ``name``."""
    cards = zip(*tables.headline(manifest), strict=True)
    about = f"{manifest.workflow}, {manifest.input_format} to {manifest.format}, {manifest.created}"
    arguments = [
        ["argument", "value"],
        *([key, str(value)] for key, value in manifest.arguments.items()),
    ]
    body = [
        f"<h1>{escape(name)}</h1><p>{escape(about)}</p>",
        *(f"<p>Warning: {escape(text)}</p>" for text in manifest.warnings),
        "<dl>"
        + "".join(f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in cards)
        + "</dl>",
        "<h2>Weight by partition</h2>" + charts.weights(manifest),
        _collapsible("Partitions", tables.partitions(manifest, 1000)),
        "<h2>Keys by partition</h2>"
        + (charts.keys(manifest) or "<p>The workflow has no numeric key.</p>"),
        "<h2>Where the time went</h2>" + charts.times(manifest) + _table(tables.jobs(manifest)),
    ]
    if manifest.history:
        body += [
            "<h2>Growth</h2>",
            charts.growth(manifest.history),
            _collapsible("Generations", tables.history(manifest)),
        ]
    body.append("<h2>Arguments</h2>" + _table(arguments))
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(name)}: PaPar Flows</title><style>{_STYLE}</style>\n"
        + "\n".join(body)
        + "\n</html>\n"
    )


def _table(table: tables.Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{row(table[0], 'th')}{''.join(row(cells, 'td') for cells in table[1:])}</table>"


def _collapsible(title: str, table: tables.Table) -> str:
    return f"<details><summary>{title}</summary>{_table(table)}</details>"
