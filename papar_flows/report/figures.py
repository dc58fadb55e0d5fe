"""How counts, sizes and measures are written, wherever they are shown."""

import json
from typing import Any

from papar_flows.base.printing import printable
from papar_flows.outputs.manifest import Manifest

PHASES = ("reading", "exchanging", "computing", "writing")


def count(number: int, noun: str) -> str:
    """``1 rank``, ``2 ranks``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def part(number: int) -> str:
    """A partition's name."""
    return f"part-{number:05d}"


def short(value: float) -> str:
    """A number in three digits at most."""
    value = float(f"{value:.3g}")
    for unit, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if unit <= abs(value) < 1000 * unit:
            return f"{value / unit:.3g}{suffix}"
    return f"{value:.3g}"


def size(number: float) -> str:
    """Bytes in decimal units."""
    for unit in ("B", "kB", "MB", "GB"):
        if number < 999.5:
            return f"{number:.3g} {unit}"
        number /= 1000
    return f"{number:,.2f} TB"


def measures(manifest: Manifest) -> dict[str, str]:
    """Each measure's name in words, and its value, which may be of any of JSON's types."""
    return {
        name.replace("_", " "): _shown(name, value) for name, value in manifest.measures.items()
    }


def _shown(name: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return printable(text)
    if name.startswith("bytes"):
        return size(value)
    return f"{value:,.3f}" if isinstance(value, float) else f"{value:,}"
