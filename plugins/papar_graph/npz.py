"""Writes NumPy's ``.npz`` from start to end, in pieces. The same arrays give the same bytes."""

import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from papar_flows.api import Array


@dataclass(frozen=True, eq=False)
class Pieces:
    """An array, whose values come in C's order."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    values: Iterable[Array]


def whole(array: Array) -> Pieces:
    """One that is in memory."""
    return Pieces(array.shape, array.dtype, [array])


def write_npz(file: Any, arrays: Mapping[str, Pieces]) -> None:
    """``file`` needs only ``write``."""
    with zipfile.ZipFile(_Stream(file), "w") as archive:  # type: ignore[call-overload]
        for name, array in arrays.items():
            kind = np.lib.format.dtype_to_descr(array.dtype)
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                header = {"descr": kind, "fortran_order": False, "shape": array.shape}
                np.lib.format.write_array_header_1_0(member, header)
                for piece in array.values:
                    member.write(np.ascontiguousarray(piece, array.dtype).reshape(-1).view("u1"))


@dataclass
class _Stream:
    file: Any

    def write(self, data: Any) -> int:
        self.file.write(data)
        return len(data)

    def flush(self) -> None:
        pass
