"""NBT as a tree of tags that know their place in its bytes, so that a change touches no other."""

import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pipelines.errors import FormatError
from pipelines.formats.minecraft import outline
from pipelines.formats.minecraft.outline import COMPOUND, END, LIST, STRING

_NUMBERS = {kind: struct.Struct(f">{layout}") for kind, layout in enumerate("bhiqfd", outline.BYTE)}
_ARRAYS: dict[int, np.dtype[Any]] = {
    outline.BYTE_ARRAY: np.dtype("u1"),
    outline.INT_ARRAY: np.dtype(">i4"),
    outline.LONG_ARRAY: np.dtype(">u8"),
}
_TYPES: dict[int, type] = {
    **dict.fromkeys((outline.BYTE, outline.SHORT, outline.INT, outline.LONG), int),
    **dict.fromkeys((outline.FLOAT, outline.DOUBLE), float),
    **dict.fromkeys(_ARRAYS, np.ndarray),
    STRING: str,
    LIST: list,
    COMPOUND: dict,
}
_LIST_HEAD = struct.Struct(">BI")
_REQUIRED = object()


class Edit(NamedTuple):
    """Bytes to put in place of those from `start` up to `end`."""

    start: int
    end: int
    data: bytes


class Tag:
    """A tag whose type and name start at `head`, and whose value lies from `start` up to `end`.

    Attributes:
        children: Of a compound, by name, or of a list. Only the wanted ones are there.
    """

    __slots__ = ("children", "data", "end", "head", "kind", "start")

    def __init__(self, data: bytes, kind: int, head: int, start: int, end: int) -> None:
        self.data, self.kind, self.head, self.start, self.end = data, kind, head, start, end
        self.children: Any = {} if kind == COMPOUND else [] if kind == LIST else None

    @property
    def item_kind(self) -> int:
        return self.data[self.start]

    def find(self, name: str, kind: type) -> "Tag | None":
        """Returns a compound's child, if it has one. Its value must be a `kind`."""
        if self.kind != COMPOUND:
            found = _TYPES[self.kind].__name__
            raise FormatError(f"expected a mapping with the key {name}, not {found}")
        child: Tag | None = self.children.get(name)
        if child is not None and _TYPES[child.kind] is not kind:
            found = _TYPES[child.kind].__name__
            raise FormatError(f"{name} must be of type {kind.__name__}, not {found}")
        return child

    def field(self, name: str, kind: type, default: Any = _REQUIRED) -> Any:
        """Returns the value of a compound's child."""
        child = self.find(name, kind)
        if child is None and default is _REQUIRED:
            raise FormatError(f"{name} is missing")
        return default if child is None else child.value()

    def value(self) -> Any:
        """Returns dicts, lists, numbers, strings and arrays. Bytes and longs are unsigned."""
        if self.kind in _NUMBERS:
            return _NUMBERS[self.kind].unpack_from(self.data, self.start)[0]
        if self.kind in _ARRAYS:
            return np.frombuffer(self.data[self.start + 4 : self.end], _ARRAYS[self.kind])
        if self.kind == STRING:
            return self.data[self.start + 2 : self.end].decode(errors="replace")
        if self.kind == LIST:
            return [child.value() for child in self.children]
        return {name: child.value() for name, child in self.children.items()}

    def with_child(self, name: str, encoded: bytes) -> Edit:
        """Replaces a compound's child by a whole named tag, adds it, or removes it by b""."""
        child = self.children.get(name)
        if child is None:
            return Edit(self.end - 1, self.end - 1, encoded)
        return Edit(child.head, child.end, encoded)

    def with_length(self, count: int) -> Edit:
        """Makes a list one of this many compounds."""
        return Edit(self.start, self.start + _LIST_HEAD.size, _LIST_HEAD.pack(COMPOUND, count))


def read_tags(
    data: bytes, names: tuple[str, ...] | None = None, undecoded: tuple[str, ...] = ()
) -> Tag:
    """Returns the root.

    Args:
        data: A whole named tag.
        names: The children that compounds keep. By default they keep all.
        undecoded: Names of lists whose children are to be their items' bytes.
    """
    rows = outline.find_tags(data, names)
    tags: list[Any] = [Tag(data, *next(rows)[2:])]  # None for what is within undecoded items
    byte_lists = set()
    for parent, name, kind, head, start, end in rows:
        holder, tag = tags[parent], None
        if parent in byte_lists:
            holder.children.append(data[start:end])
        elif holder and head == start:
            holder.children.append(tag := Tag(data, kind, head, start, end))
        elif holder:
            key = names[name] if names else data[head + 3 : start].decode(errors="replace")
            holder.children[key] = tag = Tag(data, kind, head, start, end)
            if kind == LIST and key in undecoded:
                byte_lists.add(len(tags))
        tags.append(tag)
    return tags[0]


def read_tree(data: bytes) -> Any:
    """Returns the whole value of a named tag."""
    try:
        return read_tags(data).value()
    except RecursionError as error:
        raise FormatError("its NBT is nested too deeply") from error


def apply_edits(data: bytes, edits: Iterable[Edit]) -> bytes:
    """Insertions at one place keep their order."""
    parts, place = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        parts += [data[place:start], replacement]
        place = end
    return b"".join([*parts, data[place:]])


def named(kind: int, name: str, value: bytes) -> bytes:
    return struct.pack(">BH", kind, len(name)) + name.encode() + value


def compound(children: Iterable[bytes]) -> bytes:
    return b"".join([*children, bytes([END])])


def list_of_compounds(items: list[bytes]) -> bytes:
    return _LIST_HEAD.pack(COMPOUND, len(items)) + b"".join(items)
