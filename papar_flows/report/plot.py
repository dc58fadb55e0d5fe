"""Axes and marks in SVG, with no script.

Across, all is in percent, and down in pixels. So a chart fits any width, and its text keeps its size.
"""

import math
import textwrap
from collections.abc import Sequence
from html import escape

from papar_flows.base.frozen import frozen
from papar_flows.base.printing import printable
from papar_flows.report import theme
from papar_flows.report.distribution import round_step
from papar_flows.report.figures import short

GUTTER, MARGIN = 48, 20
"""The pixels for the labels on the left of a plot, and for those that overhang its right."""

_HEIGHT, _TOP, _BOTTOM = 210, 10, 26
_LEAST_HEIGHT = 2.5
_CHARACTER, _LABEL_GAP = 8, 10
_PLOT_WIDTHS = {"narrow": 220, "wide": 600}  # the least, on either side of the page's breakpoint
# A viewer shrinks an image with its text, so it is drawn for a phone and enlarged.
_DRAWN_WIDTH, _IMAGE_WIDTH = 400, 860
_LINE, _PADDING = 16, 8


@frozen
class Chart:
    """Marks, and the plain text that explains them."""

    caption: str
    height: int
    marks: Sequence[str]
    has_axes: bool = True
    legend: Sequence[str] = ()
    """Colours of the theme, whose names say what they stand for."""

    def figure(self) -> str:
        """HTML, for a page that has the theme's style."""
        keys = "".join(
            f' <span><i style="background:var(--{name})"></i>{name}</span>' for name in self.legend
        )
        return (
            f"<figure><figcaption>{escape(self.caption)}{keys}</figcaption>"
            f'<svg class="{"axes" if self.has_axes else "plain"}" height="{self.height}" role="img" '
            f'aria-label="{escape(self.caption)}">{"".join(self.marks)}</svg></figure>'
        )

    def image(self) -> str:
        """An SVG file. It has its own background, so it can be read on any other."""
        caption = printable(self.caption)
        lines = _wrapped(caption, _DRAWN_WIDTH - 2 * _PADDING)
        top = _LINE * len(lines) + _PADDING
        height, indent = top + self.height, 100 * _PADDING / _DRAWN_WIDTH
        heading = (text(indent, _LINE * n + 2, line, "start") for n, line in enumerate(lines, 1))
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_DRAWN_WIDTH} {height}" '
            f'width="{_IMAGE_WIDTH}" height="{height * _IMAGE_WIDTH / _DRAWN_WIDTH:.0f}" '
            f'role="img" aria-label="{escape(caption)}">'
            f"<style>{theme.style()}.wide{{display:none}}</style>"
            f"{box(0, 0, 100, height, 'paper')}{''.join(heading)}"
            f'<svg x="{GUTTER + _PADDING}" y="{top}" height="{self.height}" overflow="visible" '
            f'width="{_DRAWN_WIDTH - GUTTER - MARGIN - 2 * _PADDING}">{"".join(self.marks)}</svg></svg>'
        )


class Plot:
    """Columns side by side, over a vertical scale that includes zero."""

    def __init__(
        self, labels: Sequence[str], low: float, high: float, origin: int = 0, whole: bool = False
    ) -> None:
        """The column ``origin`` always shows its label. A ``whole`` scale has no fractions."""
        self._step = 100 / len(labels)
        low, high = min(low, 0), max(high, 0)
        tick = round_step(max((high - low) / 4, whole) or 1)
        first = math.floor(low / tick)
        last = max(math.ceil(high / tick), first + 1)
        self._low, self._high = first * tick, last * tick
        self._marks: list[str] = []
        for value in (n * tick for n in range(first, last + 1)):
            self.rule(value, "grid")
            self._marks.append(text(-1.5, self._y(value) + 4, short(value), "end"))
        self._label(labels, origin)

    def rule(self, value: float, colour: str) -> None:
        """Draw a line across."""
        self._marks.append(box(0, self._y(value) - 0.5, 100, 1, colour))

    def bar(
        self, column: int, low: float, high: float, colour: str, tip: str, share: float = 0.76
    ) -> None:
        """Draw from one value to another, in ``share`` of a column's width."""
        width, bottom = min(self._step, 12) * share, self._y(low)
        height = max(bottom - self._y(high), _LEAST_HEIGHT)
        self._marks.append(
            box(self._x(column) - width / 2, bottom - height, width, height, colour, tip)
        )

    def chart(self, caption: str) -> Chart:
        """All that has been drawn."""
        return Chart(caption, _HEIGHT, tuple(self._marks))

    def _label(self, labels: Sequence[str], origin: int) -> None:
        needed = (_CHARACTER * max(map(len, labels)) + _LABEL_GAP) * len(labels)
        for screen, width in _PLOT_WIDTHS.items():
            stride = round(round_step(max(needed / width, 1)))
            shown = range(origin % stride, len(labels), stride)
            marks = "".join(text(self._x(n), _HEIGHT - 8, labels[n], "middle") for n in shown)
            self._marks.append(f'<g class="{screen}">{marks}</g>')

    def _x(self, column: int) -> float:
        return (column + 0.5) * self._step

    def _y(self, value: float) -> float:
        share = (value - self._low) / (self._high - self._low)
        return _TOP + (1 - share) * (_HEIGHT - _TOP - _BOTTOM)


def box(x: float, y: float, width: float, height: float, colour: str, tip: str = "") -> str:
    """A rectangle in a colour of the theme."""
    title = f"<title>{escape(tip)}</title>" if tip else ""
    return (
        f'<rect x="{x:.2f}%" y="{y:.1f}" width="{width:.2f}%" height="{height:.1f}" '
        f'class="{colour}">{title}</rect>'
    )


def text(x: float, y: float, content: str, anchor: str) -> str:
    """A label, whose ``anchor`` is its start, middle or end."""
    return f'<text x="{x:.2f}%" y="{y:.1f}" text-anchor="{anchor}">{escape(content)}</text>'


def _wrapped(caption: str, width: int) -> list[str]:
    """SVG breaks no lines. Capitals and other scripts are taken to be as wide as the font is high."""

    def fits(line: str) -> bool:
        return (
            sum(12 if c.isupper() or c in "mw@%" or not c.isascii() else 6.5 for c in line) <= width
        )

    attempts = (textwrap.wrap(caption, n, break_on_hyphens=False) for n in range(width // 6, 0, -1))
    return next(lines for lines in attempts if all(map(fits, lines)))
