"""Writes the two kernels around a user's ``map`` or ``reduce``.

A position ``at`` is a tuple: the number of pairs, and the bytes in each of their string fields.
In the arrays ``out``, a field *k* is ``v{k}``, and a string field has its offsets in ``s{k}`` too.
"""

from collections.abc import Sequence
from types import FunctionType
from typing import Any

from papar_flows.api import Array, Kernel, kernel, simd
from papar_mars.rewriting import nth, parameters_of, rewritten
from papar_mars.slots import Slot, Strings

FAULTS = (
    "calls append before it has yielded a pair",
    "yielded something else when it was called again with the same input",
    "yielded a vector of another width than it declares",
)
"""What each place in ``faults`` says of the function."""
_TOO_EARLY, _DIFFERED, _WRONG_WIDTH = range(len(FAULTS))


def count_and_emit(
    function: FunctionType, inputs: Sequence[Slot], outputs: Sequence[Slot], grouped: bool
) -> tuple[Kernel[..., None], Kernel[..., None]]:
    """``count(i, context, inputs, sizes, faults)`` and ``emit(i, context, inputs, starts, first, out)``.

    ``starts`` is the prefix sum of ``sizes``, and ``out`` begins at the item ``first``. If the items
    are ``grouped``, the first of ``inputs`` has a value for each, and ``inputs.offsets`` cuts the others.
    """
    arguments = ", ".join(
        ["context", *(_argument(slot, k, grouped) for k, slot in enumerate(inputs))]
    )
    strings = [k for k, slot in enumerate(outputs) if slot.is_bytes]
    places = range(1 + len(strings))
    names = zip(parameters_of(function), inputs, strict=True)
    lists = [name for k, (name, slot) in enumerate(names) if grouped and k and slot.is_bytes]

    def around(writes: bool, *lines: str) -> Kernel[..., None]:
        bound = {"_emit": _emitter(outputs, writes), **_appender(outputs, writes)}
        return _kernel_from_source(
            lines, user=rewritten(function, [s.name for s in outputs], lists, bound)
        )

    def row(expression: str) -> str:
        return f"({''.join(expression.format(j=j) + ', ' for j in places)})"

    count = around(
        False,
        "def count(i, context, inputs, sizes, faults):",
        f" at = user({arguments}, sizes, {row('i - i')}, {row('i')})",
        *(f" sizes[i, {j}] = at[{j}]" for j in places),
        f" if at[0] < 0: faults[{_TOO_EARLY}] = 1",
    )
    emit = around(
        True,
        "def emit(i, context, inputs, starts, first, out):",
        f" end = {row('starts[i + 1, {j}] - starts[first, {j}]')}",
        f" at = user({arguments}, out, {row('starts[i, {j}] - starts[first, {j}]')}, end)",
        f" if {' or '.join(f'at[{j}] != end[{j}]' for j in places)}: out.faults[{_DIFFERED}] = 1",
        *(
            f" if end[0] == len(out.s{k}) - 1: out.s{k}[end[0]] = end[{j}]"
            for j, k in enumerate(strings, 1)
        ),
    )
    return count, emit


def _argument(slot: Slot, k: int, grouped: bool) -> str:
    if not (grouped and k):
        return nth(f"inputs.v{k}", "i") if slot.is_bytes else f"inputs.v{k}[i]"
    run = "[inputs.offsets[i] : inputs.offsets[i + 1]]"
    if slot.is_bytes:
        return f"Strings(inputs.v{k}.starts{run}, inputs.v{k}.ends{run}, inputs.v{k}.data)"
    return f"inputs.v{k}{run}"


def _emitter(outputs: Sequence[Slot], writes: bool) -> Kernel[..., Any]:
    """Whatever the count pass said, nothing is written past the space counted for an item."""
    after, stores = ["at[0] + 1"], []
    for k, slot in enumerate(outputs):
        if slot.is_bytes:
            j = len(after)
            after.append(f"at[{j}] + len(v{k})")
            stores += [f"out.s{k}[at[0]] = at[{j}]", f"_copy(out.v{k}, at[{j}], end[{j}], v{k})"]
        elif slot.is_vector:
            stores += [
                f"if len(v{k}) != {len(slot.fields)}: out.faults[{_WRONG_WIDTH}] = 1",
                "else:",
                f" for j in range({len(slot.fields)}): out.v{k}[at[0], j] = {_exact(slot, f'v{k}[j]')}",
            ]
        else:
            stores.append(f"out.v{k}[at[0]] = {_exact(slot, f'v{k}')}")
    body = [" if at[0] < end[0]:", *(f"  {store}" for store in stores)] if writes else []
    values = ", ".join(f"v{k}" for k in range(len(outputs)))
    return _kernel_from_source(
        [f"def pair(out, at, end, {values}):", *body, f" return ({', '.join(after)},)"]
    )


def _appender(outputs: Sequence[Slot], writes: bool) -> dict[str, Kernel[..., Any]]:
    strings = [k for k, slot in enumerate(outputs) if slot.is_bytes]
    if not strings:
        return {}
    j = len(strings)
    # Before an item's first pair, the bytes would lengthen another item's. A negative count says so.
    early = f" if at[0] == 0: return ({'at[0] - (1 << 62), ' * (j + 1)})"
    body = [f" _copy(out.v{strings[-1]}, at[{j}], end[{j}], more)"] if writes else [early]
    after = "".join(f"at[{i}], " for i in range(j)) + f"at[{j}] + len(more)"
    return {
        "_append": _kernel_from_source(
            ["def more(out, at, end, more):", *body, f" return ({after})"]
        )
    }


def _exact(slot: Slot, value: str) -> str:
    """A float where an integer is declared must not compile, or it would be cut short."""
    return f"{value} | 0" if slot.dtype == "i8" else value


def _kernel_from_source(lines: Sequence[str], **more: Any) -> Kernel[..., Any]:
    scope = {"_copy": _copy, "Strings": Strings, "__name__": __name__, **more}
    defined: dict[str, Any] = {}
    exec("\n".join(lines), scope, defined)
    return Kernel(*defined.values())


@kernel
def _copy(target: Array, at: int, end: int, source: Array) -> None:
    if simd.PRESENT and (len(source) <= 16) & (at + 16 <= end) & simd.has_slack(source):
        simd.copy_bytes(target, at, source, 0, 16)
    elif at + len(source) <= end:
        for j in range(len(source)):
            target[at + j] = source[j] | 0
