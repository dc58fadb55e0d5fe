"""Fills LMDB's pages from sorted keys: data version 1, as on a 64-bit little-endian host.

A page has a header, then the offsets of its nodes; the nodes themselves grow down from its end.
"""

import numpy as np

from papar_blast.formats.ncbi.keys import KEY, VALUE, Keys, compare_keys, key_size
from papar_flows.api import Array, kernel, simd

PAGE_BYTES, HEADER_BYTES, NODE_BYTES, OFFSET_BYTES, TREE_BYTES = 4096, 16, 8, 2, 48
LONGEST_KEY = 511
BRANCH, LEAF, META, FIXED_LEAF = 0x01, 0x02, 0x08, 0x22
"""A page's flags. A fixed leaf has values of one size, and no nodes."""
HAS_TREE, HAS_DUPLICATES = 0x02, 0x04
"""A node's flags."""

_LARGEST_NODE = (PAGE_BYTES - HEADER_BYTES) // 2 - OFFSET_BYTES
_IN_NODE = 0x50  # the flags of a page that lies in a node


@kernel
def _put_header(
    pages: Array, at: int, number: int, width: int, flags: int, count: int, upper: int
) -> None:
    lower = HEADER_BYTES + OFFSET_BYTES * count
    simd.store_word(pages, at, np.uint64(number))
    simd.store_word(pages, at + 8, np.uint64(width | flags << 16 | lower << 32 | upper << 48))


@kernel
def _put_offset(pages: Array, page: int, index: int, offset: int) -> None:
    at = page + HEADER_BYTES + OFFSET_BYTES * index
    pages[at], pages[at + 1] = offset & 255, offset >> 8


@kernel
def _most_in_node(size: int, width: int) -> int:
    """A key of ``size`` bytes with more values than this has a tree of them.

    It is all that LMDB allows, because BLAST+ 2.12 fails to look up an id that has a tree.
    """
    return (_LARGEST_NODE - NODE_BYTES - size - HEADER_BYTES) // width


@kernel
def same_key_until(keys: Keys, row: int) -> int:
    """The first row behind ``row`` that has another key."""
    stop = row + 1
    while stop < len(keys.starts) and not compare_keys(
        keys.data, keys.starts[row], keys.starts[stop]
    ):
        stop += 1
    return stop


@kernel
def next_crowded(keys: Keys, width: int, row: int) -> int:
    """The first row from ``row`` on whose key has too many values for a node, or -1."""
    data, starts = keys.data, keys.starts
    for first in range(row, len(starts)):
        beyond = first + _most_in_node(key_size(data, starts[first]), width)
        if beyond < len(starts) and not compare_keys(data, starts[first], starts[beyond]):
            return first
    return -1


@kernel
def fill_leaves(
    keys: Keys, width: int, trees: Array, done: Array, number: int, pages: Array, firsts: Array
) -> int:
    """Fill zeroed pages from ``number`` on, note the first row of each, and return how many.

    ``trees`` describes the tree of each crowded key. ``done`` counts the rows and the trees used.
    """
    data, starts, row, filled = keys.data, keys.starts, done[0], 0
    while row < len(starts) and filled < len(firsts):
        page, count, upper = filled * PAGE_BYTES, 0, PAGE_BYTES
        firsts[filled] = row
        while row < len(starts):
            values, size = same_key_until(keys, row) - row, key_size(data, starts[row])
            flags, stored = 0, width
            if values > _most_in_node(size, width):
                flags, stored = HAS_DUPLICATES | HAS_TREE, TREE_BYTES
            elif values > 1:
                flags, stored = HAS_DUPLICATES, HEADER_BYTES + width * values
            node = (upper - NODE_BYTES - size - stored) & -2
            if node < HEADER_BYTES + OFFSET_BYTES * (count + 1):
                break
            _put_offset(pages, page, count, node)
            simd.store_word(pages, page + node, np.uint64(stored | flags << 32 | size << 48))
            simd.copy_bytes(pages, page + node + NODE_BYTES, data, starts[row] + KEY, size)
            at = page + node + NODE_BYTES + size
            if flags & HAS_TREE:
                simd.copy_bytes(pages, at, trees, done[1] * TREE_BYTES, TREE_BYTES)
                done[1] += 1
            else:
                if flags:
                    full = HEADER_BYTES + OFFSET_BYTES * values
                    _put_header(
                        pages, at, number + filled, width, FIXED_LEAF | _IN_NODE, values, full
                    )
                    at += HEADER_BYTES
                for i in range(values):
                    simd.copy_bytes(pages, at + i * width, data, starts[row + i] + VALUE, width)
            row, count, upper = row + values, count + 1, node
        _put_header(pages, page, number + filled, 0, LEAF, count, upper)
        filled += 1
    done[0] = row
    return filled


@kernel
def fill_branches(children: Keys, done: Array, number: int, pages: Array, firsts: Array) -> int:
    """As ``fill_leaves``, from the first key of each child, whose value is the child's page."""
    data, starts, row, filled = children.data, children.starts, done[0], 0
    while row < len(starts) and filled < len(firsts):
        page, count, upper = filled * PAGE_BYTES, 0, PAGE_BYTES
        firsts[filled] = row
        while row < len(starts):
            size = key_size(data, starts[row]) if count else 0  # the first key is implied
            node = (upper - NODE_BYTES - size) & -2
            # LMDB insists on two children, so the last must not be left to a page of its own.
            room = NODE_BYTES + LONGEST_KEY + 1 + OFFSET_BYTES if row + 2 == len(starts) else 0
            if node - room < HEADER_BYTES + OFFSET_BYTES * (count + 1):
                break
            _put_offset(pages, page, count, node)
            child = simd.load_word(data, starts[row] + VALUE)
            simd.store_word(pages, page + node, child | np.uint64(size << 48))
            simd.copy_bytes(pages, page + node + NODE_BYTES, data, starts[row] + KEY, size)
            row, count, upper = row + 1, count + 1, node
        _put_header(pages, page, number + filled, 0, BRANCH, count, upper)
        filled += 1
    done[0] = row
    return filled
