"""Finds where the tags of an NBT document lie, without decoding them.

The NBT libraries will not do for files that may be damaged: given a wrong length or deep nesting,
rapidnbt crashes the process and nbtlib hangs.
"""

import functools
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from pipelines.errors import FormatError
from pipelines.formats.native import library

END, BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, BYTE_ARRAY = range(8)
STRING, LIST, COMPOUND, INT_ARRAY, LONG_ARRAY = range(8, 13)
UNNAMED = -1

Row = Sequence[int]
"""A tag's parent row, its place among the wanted names, its type, where its type and name start,
and where its value starts and ends. Parents come before their children."""

_ROW = struct.Struct("6i")
_SKIPPED = -2
_DEEPEST = 512  # as in the game
_MOST_ITEMS = 1 << 20  # of all lists together, and wanted tags
_NUMBER_SIZES = {BYTE: 1, SHORT: 2, INT: 4, LONG: 8, FLOAT: 4, DOUBLE: 8}
_ELEMENT_SIZES = {BYTE_ARRAY: 1, INT_ARRAY: 4, LONG_ARRAY: 8}
_FAULTS = _CUT_SHORT, _TOO_DEEP, _TOO_MANY, _UNKNOWN_KIND = (
    "its NBT is cut short",
    "its NBT is nested too deeply",
    f"its NBT lists more than {_MOST_ITEMS:,} items",
    "its NBT has a tag of an unknown type",
)


def find_tags(data: bytes, names: tuple[str, ...] | None) -> Iterator[Row]:
    """Returns the root, and all that can be reached from it by these names and by list items.

    With None for the names it returns every tag.
    """
    native = library.load()
    if native is None or names is None:
        return iter(_Walker(data, names).walk())
    rows = np.empty((1024, 6), np.int32)
    while True:
        found = native.voxjax_find_tags(
            data, len(data), _packed(names), len(names), rows.ctypes.data, len(rows)
        )
        if found < 0:
            raise FormatError(_FAULTS[~found])
        if found <= len(rows):
            return _ROW.iter_unpack(rows[:found].data.cast("B"))
        rows = np.empty((found, 6), np.int32)


@functools.cache
def _packed(names: tuple[str, ...]) -> bytes:
    return b"".join(bytes([len(name)]) + name.encode() for name in names)


class _Walker:
    def __init__(self, data: bytes, names: tuple[str, ...] | None) -> None:
        self._data = data
        self._names = {name.encode(): place for place, name in enumerate(names or ())}
        self._other_names = UNNAMED if names is None else _SKIPPED
        self._rows: list[Row] = []
        self._place = self._items = 0

    def walk(self) -> list[Row]:
        kind = self._number(1)
        self._take(self._number(2))
        try:
            self._visit(-1, UNNAMED, kind, 0, 0)
        except RecursionError as error:
            raise FormatError(_TOO_DEEP) from error
        return self._rows

    def _take(self, count: int) -> bytes:
        self._place += count
        if self._place > len(self._data):
            raise FormatError(_CUT_SHORT)
        return self._data[self._place - count : self._place]

    def _number(self, size: int) -> int:
        return int.from_bytes(self._take(size))

    def _count_items(self, count: int) -> None:
        self._items += count
        if self._items > _MOST_ITEMS:
            raise FormatError(_TOO_MANY)

    def _visit(self, parent: int, name: int, kind: int, head: int, depth: int) -> None:
        if depth > _DEEPEST:
            raise FormatError(_TOO_DEEP)
        row, own = [parent, name, kind, head, self._place], _SKIPPED
        if name != _SKIPPED:
            own = len(self._rows)
            self._rows.append(row)
        if kind == COMPOUND:
            self._pass_compound(own, depth)
        elif kind == LIST:
            self._pass_list(own, depth)
        else:
            self._take(self._size_of(kind))
        row.append(self._place)

    def _size_of(self, kind: int) -> int:
        if kind == STRING:
            return self._number(2)
        if kind in _ELEMENT_SIZES:
            return _ELEMENT_SIZES[kind] * self._number(4)
        if kind not in _NUMBER_SIZES:
            raise FormatError(_UNKNOWN_KIND)
        return _NUMBER_SIZES[kind]

    def _pass_compound(self, own: int, depth: int) -> None:
        while (kind := self._number(1)) != END:
            head = self._place - 1
            text = self._take(self._number(2))
            name = _SKIPPED if own == _SKIPPED else self._names.get(text, self._other_names)
            self._count_items(name != _SKIPPED)
            self._visit(own, name, kind, head, depth + 1)

    def _pass_list(self, own: int, depth: int) -> None:
        kind, count = self._number(1), self._number(4)
        self._count_items(count)
        name = _SKIPPED if own == _SKIPPED else UNNAMED
        for _ in range(count):
            self._visit(own, name, kind, self._place, depth + 1)
