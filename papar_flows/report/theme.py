"""The colours of the page and its charts, light and dark.

Against ``paper``, text has a contrast of 4.5 or more and a mark of 3 or more, as WCAG asks.
"""

_COLOURS = {
    "paper": ("#ffffff", "#0d1117"),
    "card": ("#f3f6f9", "#1a212b"),
    "grid": ("#dde1e6", "#30363d"),
    "ink": ("#24292f", "#e6edf3"),
    "muted": ("#57606a", "#a3adb8"),
    "link": ("#00629b", "#79c0ff"),
    "bar": ("#4a97c9", "#3b7fb0"),
    "strong": ("#083d61", "#cbe8fb"),
    "heaviest": ("#c2410c", "#ff9254"),
    "reading": ("#4a97c9", "#3b7fb0"),
    "exchanging": ("#b87800", "#e69f00"),
    "computing": ("#083d61", "#cbe8fb"),
    "writing": ("#00875f", "#1fb88a"),
}


def style() -> str:
    """CSS with a variable for each colour, and a class that fills a mark with it."""
    light, dark = (
        ";".join(f"--{name}:{pair[scheme]}" for name, pair in _COLOURS.items()) for scheme in (0, 1)
    )
    fills = "".join(f".{name}{{fill:var(--{name})}}" for name in _COLOURS)
    return (
        f":root{{{light}}}@media screen and (prefers-color-scheme:dark){{:root{{{dark}}}}}{fills}"
        "text{font:12px sans-serif;fill:var(--muted)}"
    )
