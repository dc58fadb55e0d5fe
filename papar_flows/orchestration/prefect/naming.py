"""The names of flows, runs and deployments, and entry points that hold their own flow's recipe."""

import base64
import json
import os
from collections.abc import Iterable
from typing import Any

from papar_flows.base.printing import printable, without_secrets

DEPLOYED = "papar_flows.deployed"
"""The module that makes a flow from a recipe, when it is asked for a name that holds one."""

_RECIPE = "flow_"


def flow_name(name: str) -> str:
    """A name without the characters that Prefect refuses."""
    return printable(name).translate(dict.fromkeys(map(ord, "/%&><"), "-"))


def run_name(places: Iterable[object]) -> str:
    """``in.fa to parts``, from the first two paths or addresses."""
    firsts = (place[0] if isinstance(place, list | tuple) else place for place in places if place)
    texts = [without_secrets(str(place)) for place in firsts][:2]
    return flow_name(" to ".join(os.path.basename(os.path.normpath(text)) for text in texts))


def name_of(recipe: dict[str, Any]) -> str:
    """An identifier from which ``recipe_in`` gets the recipe back."""
    return _RECIPE + base64.b32encode(json.dumps(recipe).encode()).decode().rstrip("=").lower()


def recipe_in(name: str) -> dict[str, Any] | None:
    """None for any other name."""
    code = name.removeprefix(_RECIPE).upper()
    try:
        recipe = json.loads(base64.b32decode(code + "=" * (-len(code) % 8)))
    except ValueError:
        return None
    return recipe if name.startswith(_RECIPE) and isinstance(recipe, dict) else None
