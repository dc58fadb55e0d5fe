"""One self-contained HTML page. Every value is escaped, and its policy allows no script anyway."""

from collections.abc import Iterator
from html import escape

from papar_flows.outputs.manifest import Manifest
from papar_flows.report import charts, tables, theme
from papar_flows.report.distribution import FEW
from papar_flows.report.plot import GUTTER, MARGIN

_MOST_ROWS = 1000
_STYLE = """
html { color-scheme: light dark; -webkit-text-size-adjust: 100%; text-size-adjust: 100% }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
       max-width: 860px; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin: 0; line-height: 1.25 } h2 { margin: 1.8rem 0 .3rem; font-size: 1.15rem }
p { color: var(--muted); margin: .2rem 0 }
figure { margin: 0 0 .8rem } figcaption { color: var(--muted); font-size: .85rem; margin-bottom: .3rem }
figcaption span { white-space: nowrap; margin-right: .4rem }
figcaption i { display: inline-block; width: .7rem; height: .7rem; margin-right: .3rem;
               print-color-adjust: exact }
svg { display: block; width: 100%; overflow: visible } .narrow { display: none }
dl { display: flex; flex-wrap: wrap; gap: .6rem; margin: 1.2rem 0 }
dl div { background: var(--card); border-radius: 8px; padding: .5rem .8rem; flex: auto }
dt { color: var(--muted); font-size: .8rem } dd { margin: 0; font-size: 1.2rem; font-weight: 600 }
table { border-spacing: 0; width: 100%; font-variant-numeric: tabular-nums; font-size: .9rem }
th, td { text-align: right; padding: .2rem .5rem; border-bottom: 1px solid var(--grid) }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
summary { cursor: pointer; color: var(--link); padding: .4rem 0 }
.figures { overflow-x: auto; overflow-wrap: normal } .figures td { white-space: nowrap }
.figures tr > :first-child { position: sticky; left: 0; background: var(--paper);
                             max-width: 40vw; overflow: hidden; text-overflow: ellipsis }
.figures + figure { margin-top: 1.2rem } .words table { table-layout: fixed }
@media (max-width: 720px) {
  body { margin: 1rem auto } h1 { font-size: 1.5rem }
  table { font-size: .8rem } th, td { padding: .2rem .3rem }
  .wide { display: none } .narrow { display: inline }
}
"""
_AXES = f".axes {{ margin-left: {GUTTER}px; width: calc(100% - {GUTTER + MARGIN}px) }}"


def page(manifest: Manifest, name: str) -> str:
    """The report on the output called ``name``."""
    cards = zip(*tables.headline(manifest), strict=True)
    about = f"{manifest.workflow}, {manifest.input_format} to {manifest.format}"
    arguments = [
        ["argument", "value"],
        *([key, str(value)] for key, value in manifest.arguments.items()),
    ]
    keys = charts.keys(manifest)
    body = [
        f"<h1>{escape(name)}</h1><p>{escape(about)}</p><p>{escape(manifest.created)}</p>",
        *(f"<p>Warning: {escape(text)}</p>" for text in manifest.warnings),
        "<dl>"
        + "".join(f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in cards)
        + "</dl>",
        "<h2>Weight by partition</h2>",
        *_weights(manifest),
        "<h2>Keys by partition</h2>",
        keys.figure() if keys else "<p>The workflow has no numeric key.</p>",
        "<h2>Where the time went</h2>",
        charts.times(manifest).figure(),
        _table("Jobs", tables.jobs(manifest)),
        *_growth(manifest),
        "<h2>Arguments</h2>",
        _table("Arguments", arguments, "words"),
    ]
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(name)}: PaPar Flows</title><style>{theme.style()}{_STYLE}{_AXES}</style>\n"
        + "\n".join(body)
        + "\n</html>\n"
    )


def _weights(manifest: Manifest) -> Iterator[str]:
    if len(manifest.partitions) > FEW:
        yield charts.weight_histogram(manifest).figure()
        yield _table("Percentiles", tables.weight_percentiles(manifest))
    yield charts.weights(manifest).figure()
    is_whole = len(manifest.partitions) <= _MOST_ROWS
    half = _MOST_ROWS // 2
    title = "Partitions" if is_whole else f"The {half} heaviest and the {half} lightest"
    yield _collapsible(title, tables.partitions(manifest, _MOST_ROWS))


def _growth(manifest: Manifest) -> Iterator[str]:
    if manifest.history:
        yield "<h2>Growth</h2>"
        yield charts.growth(manifest.history).figure()
        if len(manifest.history) > FEW:
            yield _table("Refreshes", tables.history_extremes(manifest))
        yield _collapsible("Generations", tables.history(manifest))


def _table(title: str, table: tables.Table, kind: str = "figures") -> str:
    """Figures that are too wide scroll beside their first column, by keyboard too. Words wrap."""

    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    rows = row(table[0], "th") + "".join(row(cells, "td") for cells in table[1:])
    return f'<div class="{kind}" role="region" aria-label="{title}" tabindex="0"><table>{rows}</table></div>'


def _collapsible(title: str, table: tables.Table) -> str:
    return f"<details><summary>{title}</summary>{_table(title, table)}</details>"
