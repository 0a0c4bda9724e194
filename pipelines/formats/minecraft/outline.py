"""Finds where the tags of an NBT document lie, without decoding them.

The NBT libraries will not do for files that may be damaged: given a wrong length or deep nesting,
rapidnbt crashes the process and nbtlib hangs.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.native import library
from pipelines.support.errors import FormatError, UnsupportedError

END, BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, BYTE_ARRAY = range(8)
STRING, LIST, COMPOUND, INT_ARRAY, LONG_ARRAY = range(8, 13)
UNNAMED = -1

MOST_TAGS = 1 << 20
"""The usual limit on the tags that are kept. Those that are passed over cost nothing."""

_SKIPPED = -2
_DEEPEST = 512  # as in the game
_ROW_LENGTH, _USUAL_ROWS = 6, 512
_NUMBER_SIZES = {BYTE: 1, SHORT: 2, INT: 4, LONG: 8, FLOAT: 4, DOUBLE: 8}
_ELEMENT_SIZES = {BYTE_ARRAY: 1, INT_ARRAY: 4, LONG_ARRAY: 8}
_CUT_SHORT, _TOO_DEEP, _TOO_MANY, _UNKNOWN_KIND = range(1, 5)


def find_tags(
    data: bytes,
    names: tuple[str, ...],
    *,
    opaque: tuple[str, ...] = (),
    open_depth: int = 0,
    most: int = MOST_TAGS,
) -> NDArray[np.int32]:
    """Finds the root, and all that can be reached from it by these names and by list items.

    Args:
        data: A whole named tag.
        names: The children that compounds keep.
        opaque: More names, after those. What lies within these children is passed over.
        open_depth: Down to this depth, children are kept whatever their names.
        most: The limit on the number of tags kept.

    Returns:
        A row for each tag: its parent's row, its place among the names or `UNNAMED`, its type,
        where its type and name start, and where its value starts and ends. Parents come first.
    """
    native, every = library.load(), names + opaque
    if native is None:
        return np.array(_Walker(data, every, len(names), open_depth, most).walk(), np.int32)
    room, wanted = _USUAL_ROWS, (_packed(every), len(every), len(names), open_depth, most)
    while True:
        rows = np.empty((room, _ROW_LENGTH), np.int32)
        found = native.voxjax_find_tags(data, len(data), *wanted, rows.ctypes.data, room)
        if found < 0:
            raise _error(-found, most)
        if found <= room:
            return rows[:found]
        room = found


def _error(fault: int, most: int) -> FormatError:
    if fault == _TOO_MANY:
        return UnsupportedError(f"its NBT lists more than {most:,} items")
    causes = {_CUT_SHORT: "is cut short", _TOO_DEEP: "is nested too deeply"}
    return FormatError(f"its NBT {causes.get(fault, 'has a tag of an unknown type')}")


@functools.lru_cache(maxsize=256)
def _packed(names: tuple[str, ...]) -> bytes:
    encoded = (name.encode(errors="replace")[:255] for name in names)
    return b"".join(bytes([len(name)]) + name for name in encoded)


class _Walker:
    def __init__(
        self, data: bytes, names: tuple[str, ...], first_opaque: int, open_depth: int, most: int
    ) -> None:
        self._data, self._first_opaque = data, first_opaque
        self._names = {name.encode(errors="replace"): place for place, name in enumerate(names)}
        self._open_depth, self._most = open_depth, most
        self._rows: list[list[int]] = []
        self._place = self._items = 0

    def walk(self) -> list[list[int]]:
        kind = self._number(1)
        self._take(self._number(2))
        try:
            self._visit(-1, UNNAMED, kind, 0, 0)
        except RecursionError as error:
            raise _error(_TOO_DEEP, self._most) from error
        return self._rows

    def _take(self, count: int) -> bytes:
        self._place += count
        if self._place > len(self._data):
            raise _error(_CUT_SHORT, self._most)
        return self._data[self._place - count : self._place]

    def _number(self, size: int) -> int:
        return int.from_bytes(self._take(size))

    def _count_items(self, count: int) -> None:
        self._items += count
        if self._items > self._most:
            raise _error(_TOO_MANY, self._most)

    def _visit(self, parent: int, name: int, kind: int, head: int, depth: int) -> None:
        if depth > _DEEPEST:
            raise _error(_TOO_DEEP, self._most)
        row, own = [parent, name, kind, head, self._place], _SKIPPED
        if name != _SKIPPED:
            own = len(self._rows) if name < self._first_opaque else _SKIPPED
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
            raise _error(_UNKNOWN_KIND, self._most)
        return _NUMBER_SIZES[kind]

    def _pass_compound(self, own: int, depth: int) -> None:
        while (kind := self._number(1)) != END:
            head = self._place - 1
            text = self._take(self._number(2))
            otherwise = UNNAMED if depth < self._open_depth else _SKIPPED
            name = _SKIPPED if own == _SKIPPED else self._names.get(text, otherwise)
            self._count_items(name != _SKIPPED)
            self._visit(own, name, kind, head, depth + 1)

    def _pass_list(self, own: int, depth: int) -> None:
        kind, count = self._number(1), self._number(4)
        name = _SKIPPED if own == _SKIPPED else UNNAMED
        self._count_items(0 if name == _SKIPPED else count)
        for _ in range(count):
            self._visit(own, name, kind, self._place, depth + 1)
