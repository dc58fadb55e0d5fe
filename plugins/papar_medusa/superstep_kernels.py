"""The steps of a superstep, each for one item, around the user's functions."""

from typing import Any, NamedTuple

import numpy as np

from papar_flows.api import Array, kernel
from papar_flows.api.atomics import compare_and_swap, fetch_add

SHARES_PER_ITEM = 256
"""How many vertices' shares one item adds up."""
TOUCHED, ACTIVE, CHANGED, TOUCHED_REPLICAS = COUNTERS = range(4)
"""The places in ``State.counters``."""
_VERTICES_PER_CALL = 1 << 20


class Vertex(NamedTuple):
    """A vertex, as the user's functions see it."""

    number: int
    """Its place among the vertices, in the order of their ids."""
    degree: int
    """Its out-edges."""


class IdentifiedVertex(NamedTuple):
    """What they see instead, if any asks for the ``id``."""

    number: int
    degree: int
    id: int


class Edge(NamedTuple):
    """An edge, with the numbers of its ends."""

    source: int
    target: int
    weight: float


class State(NamedTuple):
    """An entry for each of a rank's vertices: those that it is master of, then its replicas."""

    numbers: Array
    degrees: Array
    ids: Array
    values: Array
    messages: Array
    combined: Array
    """These three have the words of a ``Layout``, which a GPU can swap atomically."""
    flags: Array
    touched: Array
    """The masters that have a message; and from the place ``masters`` on, the replicas."""
    active: Array
    counters: Array
    masters: int


class Links(NamedTuple):
    """Edges in rows. A row's vertex is their target, or with the queue their source."""

    rows: Array
    offsets: Array
    others: Array
    weights: Array


# What ``Functions.bound`` fills in.
_UNBOUND: Any = None
_start = _message = _edge = _combine = _vertex = _share = _Value = _Message = _UNBOUND
_value_in = _put_value = _has_changed = _message_in = _put_message = _differs = _UNBOUND
_Total = _put_total = _plus = _NO_TOTAL = _IS_WIDE = _SEES_IDS = _UNBOUND
_Context = _NOTHING = _QUEUED = _WEIGHTED = _CHANGES_MESSAGES = _UNBOUND


@kernel
def start(slot: int, context: Any, state: State) -> None:
    """Give a vertex its first value."""
    _put_value(state.values, slot, _start(context, _vertex_at(state, slot)))


@kernel
def send(i: int, context: Any, state: State) -> None:
    """Make a vertex's message."""
    slot = state.active[i] if _QUEUED else i
    value = _value_in(state.values, slot)
    _put_message(state.messages, slot, _message(context, _vertex_at(state, slot), value))


@kernel
def pull(row: int, context: Any, state: State, links: Links) -> None:
    """Combine what arrives along a row of in-edges."""
    target, at, stop = links.rows[row], links.offsets[row], links.offsets[row + 1]
    # Two chains, so that the processor need not wait for each result.
    even = odd = _NOTHING
    while at + 1 < stop:
        even = _with_edge(context, state, links, at, target, even)
        odd = _with_edge(context, state, links, at + 1, target, odd)
        at += 2
    if at < stop:
        even = _with_edge(context, state, links, at, target, even)
    _combine_into(context, state, target, _Message(_combine(context, even, odd)))


@kernel
def push(i: int, context: Any, state: State, links: Links) -> None:
    """Send an active vertex's message along its out-edges."""
    source = state.active[i]
    message = _message_in(state.messages, source)
    if _differs(message, _NOTHING):
        for at in range(links.offsets[source], links.offsets[source + 1]):
            target = links.others[at]
            _combine_into(
                context,
                state,
                target,
                _arriving(context, state, links, at, source, target, message),
            )


@kernel
def clear_message(i: int, state: State) -> None:
    """Clear the message of a vertex that was active."""
    _put_message(state.messages, state.active[i], _NOTHING)


@kernel
def update(i: int, context: Any, state: State) -> None:
    """Give a vertex its next value."""
    slot = state.touched[i] if _QUEUED else i
    before, combined = _value_in(state.values, slot), _message_in(state.combined, slot)
    value = _Value(_vertex(context, _vertex_at(state, slot), before, combined))
    _put_value(state.values, slot, value)
    _put_message(state.combined, slot, _NOTHING)
    if _QUEUED:
        state.flags[slot] = 0
    if _has_changed(value, before) and slot < state.masters:
        state.counters[CHANGED] = 1
        if _QUEUED:
            state.active[fetch_add(state.counters, ACTIVE, 1)] = slot


@kernel
def run_alone(limit: int, context: Any, state: State, links: Links) -> int:
    """Whole supersteps with the queue, on a core that has all the graph. Returns the next one's number.

    It stops at ``limit``, when nothing is active, and now and then so that progress can be shown.
    """
    superstep: int = context.superstep
    visited, counters = 0, state.counters
    while superstep < limit and counters[ACTIVE] and visited < _VERTICES_PER_CALL:
        now = _Context(*context[:-2], superstep, context.total)
        active = counters[ACTIVE]
        counters[:] = 0
        for i in range(active):
            send(i, now, state)
            push(i, now, state, links)
            clear_message(i, state)
        for i in range(counters[TOUCHED]):
            update(i, now, state)
        superstep, visited = superstep + 1, visited + active
    return superstep


@kernel
def add_shares(i: int, context: Any, state: State, sums: Array) -> None:
    """Add up some masters' shares."""
    total = _NO_TOTAL
    for slot in range(i * SHARES_PER_ITEM, min((i + 1) * SHARES_PER_ITEM, state.masters)):
        share = _share(context, _vertex_at(state, slot), _value_in(state.values, slot))
        total = _plus(total, _Total(share))
    _put_total(sums, i, total)


@kernel
def copy_out(i: int, slots: Array, words: Array, buffer: Array, width: int) -> None:
    """Fetch a message or a value for a replica."""
    for j in range(width):
        buffer[i * width + j] = words[np.int64(slots[i]) * width + j]


@kernel
def copy_in(i: int, slots: Array, words: Array, buffer: Array, width: int) -> None:
    """Give a replica its value."""
    for j in range(width):
        words[np.int64(slots[i]) * width + j] = buffer[i * width + j]


@kernel
def deliver(i: int, slots: Array, state: State, buffer: Array) -> None:
    """Give a replica its message."""
    message = _message_in(buffer, i)
    _put_message(state.messages, slots[i], message)
    if _QUEUED and _differs(message, _NOTHING):
        state.active[fetch_add(state.counters, ACTIVE, 1)] = slots[i]


@kernel
def export_combined(i: int, slots: Array, state: State, buffer: Array) -> None:
    """Move a replica's combined message into the send buffer."""
    _put_message(buffer, i, _message_in(state.combined, slots[i]))
    _put_message(state.combined, slots[i], _NOTHING)
    if _QUEUED:
        state.flags[slots[i]] = 0


@kernel
def import_combined(i: int, slots: Array, context: Any, state: State, buffer: Array) -> None:
    """Combine a replica's combined message into its parent's."""
    _combine_into(context, state, slots[i], _message_in(buffer, i))


@kernel
def _vertex_at(state: State, slot: int) -> Any:
    pair: Any = np.int64(state.numbers[slot]), np.int64(state.degrees[slot])
    if _SEES_IDS:
        return IdentifiedVertex(pair[0], pair[1], state.ids[slot])
    return Vertex(pair[0], pair[1])


@kernel
def _arriving(
    context: Any, state: State, links: Links, at: int, source: int, target: int, message: Any
) -> Any:
    numbers: Any = np.int64(state.numbers[source]), np.int64(state.numbers[target])
    weight = links.weights[at] if _WEIGHTED else 1.0
    return _Message(_edge(context, Edge(numbers[0], numbers[1], weight), message))


@kernel
def _with_edge(
    context: Any, state: State, links: Links, at: int, target: int, combined: Any
) -> Any:
    source = links.others[np.uint64(at)]
    message = _message_in(state.messages, source)
    if _CHANGES_MESSAGES and _differs(message, _NOTHING):
        message = _arriving(context, state, links, at, source, target, message)
    return _Message(_combine(context, combined, message))


@kernel
def _combine_into(context: Any, state: State, slot: int, message: Any) -> None:
    if _differs(message, _NOTHING):
        if _IS_WIDE:  # no other thread has this slot; see Supersteps
            before = _message_in(state.combined, slot)
            _put_message(state.combined, slot, _combine(context, before, message))
        else:
            _swap_in(context, state, slot, message)
        if _QUEUED and not state.flags[slot] and not fetch_add(state.flags, slot, 1):
            if slot < state.masters:
                state.touched[fetch_add(state.counters, TOUCHED, 1)] = slot
            else:
                state.touched[state.masters + fetch_add(state.counters, TOUCHED_REPLICAS, 1)] = slot


@kernel
def _swap_in(context: Any, state: State, slot: int, message: Any) -> None:
    seen = np.int64(state.combined[slot])
    while True:
        word = _Message(_combine(context, np.int64(seen).view(_Message), message)).view(np.int64)
        expected = seen
        if word != expected:
            seen = np.int64(compare_and_swap(state.combined, slot, expected, word))
        if seen == expected:
            break
