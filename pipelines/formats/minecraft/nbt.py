"""Parses NBT into dicts, lists, numbers, strings and arrays.

The NBT libraries will not do for files that may be damaged: given a wrong length or deep nesting,
rapidnbt crashes the process and nbtlib hangs.
"""

import struct
from typing import Any

import numpy as np

from pipelines.errors import FormatError

_END, _STRING, _LIST, _COMPOUND = 0, 8, 9, 10
_NUMBERS = {kind: struct.Struct(f">{layout}") for kind, layout in enumerate("bhiqfd", 1)}
_ARRAYS: dict[int, np.dtype[Any]] = {7: np.dtype("u1"), 11: np.dtype(">i4"), 12: np.dtype(">u8")}
_LENGTH = struct.Struct(">I")

_MOST_LIST_ITEMS = 1 << 20  # in all lists together


def parse_nbt(data: bytes) -> dict[str, Any]:
    """Returns the root compound. Arrays of bytes and of longs are unsigned."""
    if data[:1] != bytes([_COMPOUND]):
        raise FormatError("its NBT does not start with a compound")
    parser = _Parser(data)
    try:
        parser.string()
        return parser.compound()
    except (IndexError, struct.error) as error:
        raise FormatError("its NBT is cut short") from error
    except RecursionError as error:
        raise FormatError("its NBT is nested too deeply") from error


class _Parser:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._place = 1
        self._list_items = 0

    def compound(self) -> dict[str, Any]:
        tags = {}
        while (kind := self._data[self._place]) != _END:
            self._place += 1
            name = self.string()
            tags[name] = self._value(kind)
        self._place += 1
        return tags

    def string(self) -> str:
        data, start = self._data, self._place + 2
        self._place = start + (data[start - 2] << 8 | data[start - 1])
        return data[start : self._place].decode(errors="replace")

    def _value(self, kind: int) -> Any:
        if kind == _STRING:
            return self.string()
        if kind == _COMPOUND:
            return self.compound()
        if kind in _NUMBERS:
            return self._number(_NUMBERS[kind])
        if kind == _LIST:
            return self._list()
        if kind in _ARRAYS:
            return self._array(_ARRAYS[kind])
        raise FormatError(f"its NBT has a tag of the unknown type {kind}")

    def _number(self, layout: struct.Struct) -> Any:
        self._place += layout.size
        return layout.unpack_from(self._data, self._place - layout.size)[0]

    def _list(self) -> list[Any]:
        kind, count = self._number(_NUMBERS[1]), self._number(_LENGTH)
        self._list_items += count
        if self._list_items > _MOST_LIST_ITEMS:
            raise FormatError(f"its NBT lists more than {_MOST_LIST_ITEMS:,} items")
        return [self._value(kind) for _ in range(count)]

    def _array(self, dtype: np.dtype[Any]) -> Any:
        count = self._number(_LENGTH)
        start = self._place
        self._place += count * dtype.itemsize
        if self._place > len(self._data):
            raise IndexError(self._place)
        return np.frombuffer(self._data, dtype, count, start)
