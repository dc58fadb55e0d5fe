"""Thrift's compact protocol, as far as Parquet's footers and page headers use it."""

from typing import Any, NamedTuple

_TRUE, _FALSE, _BYTE, _I16, I32, _I64, _DOUBLE, _BINARY, LIST, _SET, _, STRUCT, _UUID = range(1, 14)
_FIXED_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8, _UUID: 16}


class Value(NamedTuple):
    """A field: an integer, bytes, a ``Struct``, or a list's kind of item with its items."""

    kind: int
    content: Any


Struct = dict[int, Value]
"""Fields by their ids. Those that we do not know are written again as they were read."""


def decode(data: bytes, last: int | None = None) -> tuple[Struct, int]:
    """The struct that ``data`` begins with, up to its field ``last``; and how many bytes that took.

    Damage raises ``IndexError`` or ``ValueError``.
    """
    decoder = _Decoder(data)
    return decoder.struct(last), decoder.at


def encode(struct: Struct) -> bytes:
    """A struct's bytes, of which the last says that it ends."""
    encoded, previous = bytearray(), 0
    for id, (kind, content) in sorted(struct.items()):
        if 0 < id - previous < 16:
            encoded.append((id - previous) << 4 | kind)
        else:
            encoded += bytes([kind]) + _encoded(_I16, id)
        encoded += b"" if kind in (_TRUE, _FALSE) else _encoded(kind, content)
        previous = id
    return bytes(encoded) + b"\0"


def items(struct: Struct, id: int) -> list[Any]:
    """The items of a field that is a list, which may be changed in place."""
    found: list[Any] = struct[id].content[1]
    return found


class _Decoder:
    def __init__(self, data: bytes) -> None:
        self._data, self.at = data, 0

    def struct(self, last: int | None = None) -> Struct:
        struct, id = {}, 0
        while id != last and (header := self._take(1)[0]):
            id, kind = id + (header >> 4) if header >> 4 else self._value(_I16), header & 15
            struct[id] = Value(kind, None if kind in (_TRUE, _FALSE) else self._value(kind))
        return struct

    def _value(self, kind: int) -> Any:
        if kind in (_I16, I32, _I64):
            zigzag = self._varint()
            return zigzag >> 1 ^ -(zigzag & 1)
        if kind == STRUCT:
            return self.struct()
        if kind == _BINARY:
            return self._take(self._varint())
        if kind in (LIST, _SET):
            count, item = divmod(self._take(1)[0], 16)
            return item, [
                self._value(item) for _ in range(self._varint() if count == 15 else count)
            ]
        if kind not in _FIXED_SIZES:
            raise ValueError(f"Thrift has no type {kind}")
        return self._take(_FIXED_SIZES[kind])

    def _varint(self) -> int:
        number = shift = 0
        while (byte := self._data[self.at]) > 127:
            number, shift, self.at = number | (byte & 127) << shift, shift + 7, self.at + 1
        self.at += 1
        return number | byte << shift

    def _take(self, size: int) -> bytes:
        self.at += size
        if self.at > len(self._data):
            raise IndexError("the Thrift data ends early")
        return self._data[self.at - size : self.at]


def _encoded(kind: int, content: Any) -> bytes:
    if kind in (_I16, I32, _I64):
        return _varint(content << 1 ^ content >> 63)
    if kind == STRUCT:
        return encode(content)
    if kind == _BINARY:
        return _varint(len(content)) + bytes(content)
    if kind in (LIST, _SET):
        item, values = content
        header = bytes([min(len(values), 15) << 4 | item])
        header += _varint(len(values)) if len(values) >= 15 else b""
        return header + b"".join(_encoded(item, value) for value in values)
    return bytes(content)


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])
