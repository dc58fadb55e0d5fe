"""Files mapped into memory without holding a descriptor, so that thousands can be open at once."""

import ctypes
import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from papar_flows.base.host import read_words

Bytes = NDArray[np.uint8]

ANY_PAGE = 1 << 16
"""A multiple of every host's page size."""
HUGE_PAGE = 2 << 20
"""A file at a multiple of this can be mapped in large pages, which spares a gather TLB misses."""

_PROT_NONE = 0
_MAP_FIXED = 0x10
_MAP_NORESERVE = 0x4000
_MADV_POPULATE_READ = 22

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
_is_exiting = threading.Event()


class Region:
    """A range of addresses that read as zeros until files are placed in it.

    It is unmapped when the last array that views it is gone.
    """

    def __init__(self, size: int, writable: bool = False) -> None:
        self._access = mmap.PROT_READ | mmap.PROT_WRITE * writable
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
        reserved = _map(None, size + HUGE_PAGE, mmap.PROT_READ, flags, -1, 0)
        self._address = reserved + -reserved % HUGE_PAGE
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (self._address, not writable),
        }
        weakref.finalize(self, _unmap, reserved, size + HUGE_PAGE).atexit = False

    def array(self) -> Bytes:
        """All of the region."""
        return np.asarray(self)

    def place(self, at: int, descriptor: int, size: int) -> None:
        """Show a file's first ``size`` bytes at ``at``, a multiple of the page size."""
        if size:
            flags = mmap.MAP_SHARED | _MAP_FIXED
            _map(self._address + at, size, self._access, flags, descriptor, 0)

    def withdraw(self, at: int, size: int) -> None:
        """Let go of the files in some whole pages. A read there then faults, and never gives zeros."""
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE | _MAP_FIXED
        _map(self._address + at, size, _PROT_NONE, flags, -1, 0)

    def append(self, end: int, extra: bytes) -> None:
        """Make ``extra`` appear at ``end``, where a file ends. The file stays as it is."""
        page = self._address + end - end % mmap.PAGESIZE
        content = ctypes.string_at(page, end % mmap.PAGESIZE) + extra
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
        _map(page, len(content), mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0)
        ctypes.memmove(page, content, len(content))


def leave_to_exit() -> None:
    """Unmap no more regions. That takes 30 ms for a gigabyte, which nobody need wait for."""
    _is_exiting.set()


def _unmap(address: int, size: int) -> None:
    if not _is_exiting.is_set():
        _libc.munmap(address, size)


def place_file(region: Region, at: int, path: Path, size: int) -> bool:
    """Show a file in ``region``, if it has ``size`` bytes."""
    with path.open("rb") as file:
        if fits := os.fstat(file.fileno()).st_size == size:
            region.place(at, file.fileno(), size)
    return fits


def map_zeros(folder: Path, size: int) -> Bytes:
    """Writable zeros in a nameless file, whose disk space returns when they are dropped."""
    with tempfile.TemporaryFile(dir=folder) as file:
        os.posix_fallocate(file.fileno(), 0, size)  # or a full disk would be a SIGBUS
        region = Region(size, writable=True)
        region.place(0, file.fileno(), size)
    return region.array()


def map_temporary(folder: Path, size: int) -> tuple[IO[bytes], Bytes]:
    """A nameless file to write up to ``size`` bytes to, and a view of what is written."""
    file = tempfile.TemporaryFile(dir=folder, prefix="spill-")  # noqa: SIM115
    region = Region(size)
    region.place(0, file.fileno(), size)
    return file, region.array()


def map_file(path: Path) -> Bytes:
    """A whole file, read-only."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        region = Region(max(size, 1))
        region.place(0, file.fileno(), size)
    return region.array()[:size]


def populate(data: Bytes) -> None:
    """Map all pages of ``data`` in one call rather than one fault at a time, where Linux can."""
    _advise(data, _MADV_POPULATE_READ)


def fetch(data: Bytes) -> None:
    """Start to read the few pages of ``data``, and none around them."""
    _advise(data, mmap.MADV_WILLNEED)


def _advise(data: Bytes, advice: int) -> None:
    start = data.ctypes.data
    slack = start % mmap.PAGESIZE
    _libc.madvise(start - slack, len(data) + slack, advice)


def read_ahead(parts: Iterable[Bytes]) -> Iterator[Bytes]:
    """Each of some mapped ``parts`` once it is in memory. A thread reads the next one meanwhile."""

    def begin(part: Bytes) -> tuple[Bytes, threading.Thread]:
        (reader := threading.Thread(target=populate, args=[part], daemon=True)).start()
        return part, reader

    readers = map(begin, parts)
    coming = next(readers, None)
    while coming:
        part, reader = coming
        reader.join()
        coming = next(readers, None)
        yield part


def most_mapped_files() -> int:
    """How many input files a rank can map. Each takes two mappings, and the libraries some."""
    return (int((read_words(Path("/proc/sys/vm/max_map_count")) or ["65530"])[0]) - 4000) // 2


def _map(at: int | None, size: int, access: int, flags: int, descriptor: int, offset: int) -> int:
    address: int = _libc.mmap(at, size, access, flags, descriptor, offset)
    if address == -1:
        code = ctypes.get_errno()
        raise OSError(code, f"cannot map {size:,} bytes: {os.strerror(code)}")
    return address
