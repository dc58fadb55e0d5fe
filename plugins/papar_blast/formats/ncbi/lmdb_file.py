"""Writes an LMDB file from sorted keys, bottom up. That is many times faster than inserting them."""

import struct
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from papar_blast.formats.ncbi import lmdb_pages
from papar_blast.formats.ncbi.keys import VALUE, Keys
from papar_blast.formats.ncbi.lmdb_pages import HEADER_BYTES, OFFSET_BYTES, PAGE_BYTES
from papar_blast.formats.ncbi.sorted_keys import SortedKeys
from papar_blast.formats.ncbi.spool import Spool
from papar_flows.api import Array

_HEADER = struct.Struct("<Q4H")  # number, size of fixed values, flags, and the free space's bounds
_NODE = struct.Struct("<I2H")  # the value's size, flags, the key's size
_TREE = struct.Struct("<I2H4Qq")  # value size, flags, depth, three counts of pages, entries, root
_META = struct.Struct("<2I2Q48s48s2Q")
_MAGIC, _DATA_VERSION, _META_PAGES, _NO_PAGE = 0xBEEFC0DE, 1, 2, -1
_DUPSORT, _INTEGERKEY, _DUPFIXED, _NOSUBDIR = 0x04, 0x08, 0x10, 0x4000
_PAGES_AT_ONCE = 128


class LmdbFile:
    """Named tables, whose pages wait in the folder ``scratch``. Its bytes depend on theirs alone."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._pages = Spool(scratch)
        self._branches = 0
        self._tables: dict[bytes, bytes] = {}

    def add_single(self, name: bytes, value: bytes) -> None:
        """A table with integer keys, in which 0 has a short value."""
        self._tables[name] = self._small_tree({bytes(4): value}, _INTEGERKEY, 0)

    def add_sorted(self, name: bytes, keys: Keys, width: int) -> None:
        """A table in which a key may have several values: the first ``width`` bytes of each."""
        trees, row, before = Spool(self._scratch), 0, self._counts()
        while (first := lmdb_pages.next_crowded(keys, width, row)) >= 0:
            row = lmdb_pages.same_key_until(keys, first)
            tree = self._tree_of_values(keys.take(slice(first, row)), width)
            trees.write(np.frombuffer(tree, np.uint8))
        fill = partial(lmdb_pages.fill_leaves, keys, width, trees.array(np.uint8))
        leaves = self._level(keys, fill)
        self._tables[name] = self._tree(leaves, before, 0, _DUPSORT | _DUPFIXED, len(keys.starts))

    def pieces(self) -> Iterator[Any]:
        """The file. Nothing can be added after."""
        names = self._small_tree(self._tables, 0, lmdb_pages.HAS_TREE)
        free = _TREE.pack(PAGE_BYTES, _NOSUBDIR | _INTEGERKEY, 0, 0, 0, 0, 0, _NO_PAGE)
        count = self._next_page()
        for number in range(_META_PAGES):
            # Each is that of the transaction of its number, and readers take the later.
            meta = (_MAGIC, _DATA_VERSION, 0, count * PAGE_BYTES, free, names, count - 1, number)
            page = _HEADER.pack(number, 0, lmdb_pages.META, 0, 0) + _META.pack(*meta)
            yield page.ljust(PAGE_BYTES, b"\0")
        yield from self._pages.pieces()

    def _next_page(self) -> int:
        return _META_PAGES + self._pages.size // PAGE_BYTES

    def _counts(self) -> Array:
        """How many branches and leaves there are so far."""
        return np.array([self._branches, self._pages.size // PAGE_BYTES - self._branches])

    def _write_page(self, page: bytes) -> None:
        self._pages.write(np.frombuffer(page.ljust(PAGE_BYTES, b"\0"), np.uint8))

    def _small_tree(self, pairs: Mapping[bytes, bytes], flags: int, node_flags: int) -> bytes:
        """The description of a new tree that is one leaf."""
        number, nodes, offsets = self._next_page(), b"", []
        for key, value in sorted(pairs.items()):
            node = _NODE.pack(len(value), node_flags, len(key)) + key + value
            nodes = node + bytes(len(node) % 2) + nodes
            offsets.append(PAGE_BYTES - len(nodes))
        lower = HEADER_BYTES + OFFSET_BYTES * len(pairs)
        head = _HEADER.pack(number, 0, lmdb_pages.LEAF, lower, offsets[-1])
        head += np.array(offsets, "<u2").tobytes()
        self._write_page(head.ljust(offsets[-1], b"\0") + nodes)
        return _TREE.pack(0, flags, 1, 0, 1, 0, len(pairs), number)

    def _tree_of_values(self, keys: Keys, width: int) -> bytes:
        """The description of a new tree that has the values of one key."""
        before = self._counts()
        leaves, most = SortedKeys(self._scratch), (PAGE_BYTES - HEADER_BYTES) // width
        for first in range(0, len(keys.starts), most):
            values = keys.take(slice(first, first + most)).numbers(VALUE, f"<u{width}")
            number, lower = self._next_page(), HEADER_BYTES + OFFSET_BYTES * len(values)
            upper = PAGE_BYTES - (width - OFFSET_BYTES) * len(values)
            head = _HEADER.pack(number, width, lmdb_pages.FIXED_LEAF, lower, upper)
            self._write_page(head + values.tobytes())
            leaves.add(Keys.of(values[:1], np.array([number], "<u8")))
        return self._tree(leaves.sorted(), before, width, _DUPFIXED, len(keys.starts))

    def _level(self, keys: Keys, fill: Callable[[Array, int, Array, Array], int]) -> Keys:
        """Write one level of a tree, and return each page's first key with the page's number."""
        parents, done = SortedKeys(self._scratch), np.zeros(2, np.int64)
        firsts = np.empty(min(_PAGES_AT_ONCE, len(keys.starts)), np.int64)
        while done[0] < len(keys.starts):
            number, pages = self._next_page(), np.zeros(len(firsts) * PAGE_BYTES, np.uint8)
            count = fill(done, number, pages, firsts)
            self._pages.write(pages[: count * PAGE_BYTES])
            children = keys.take(firsts[:count]).gathered()
            children.set_values(np.arange(number, number + count))
            parents.add(children)
        return parents.sorted()

    def _tree(self, leaves: Keys, before: Array, width: int, flags: int, entries: int) -> bytes:
        """Write the branches above the leaves that were written last, and describe the tree.

        All pages since the counts were ``before`` are its own, or those of its keys' values.
        """
        level, depth, first_branch = leaves, 1 if entries else 0, self._next_page()
        while len(level.starts) > 1:
            level, depth = self._level(level, partial(lmdb_pages.fill_branches, level)), depth + 1
        self._branches += self._next_page() - first_branch
        root = self._next_page() - 1 if entries else _NO_PAGE
        return _TREE.pack(width, flags, depth, *(self._counts() - before), 0, entries, root)
