"""NBT as a tree of tags that know their place in its bytes, so that a change touches no other."""

import struct
from collections.abc import Iterable
from typing import NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.minecraft import outline
from pipelines.formats.minecraft.outline import COMPOUND, END, LIST, STRING
from pipelines.formats.trees import Tree
from pipelines.support.errors import FormatError

_NUMBERS = {kind: struct.Struct(f">{layout}") for kind, layout in enumerate("bhiqfd", outline.BYTE)}
_ARRAYS: dict[int, np.dtype] = {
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
_EVERY_DEPTH = 1 << 30

Value = TypeVar("Value")
Default = TypeVar("Default")


class Edit(NamedTuple):
    """Bytes to put in place of those from `start` up to `end`."""

    start: int
    end: int
    data: bytes


class Tag:
    """A tag whose type and name start at `head`, and whose value lies from `start` up to `end`.

    Attributes:
        children: Of a compound, the wanted ones by name.
        items: Of a list.
        undecoded_items: Of a list that was read as `undecoded`, the bytes of each value instead.
    """

    __slots__ = ("children", "data", "end", "head", "items", "kind", "start", "undecoded_items")

    def __init__(self, data: bytes, kind: int, head: int, start: int, end: int) -> None:
        self.data, self.kind, self.head, self.start, self.end = data, kind, head, start, end
        if kind == COMPOUND:
            self.children: dict[str, Tag] = {}
        elif kind == LIST:
            self.items: list[Tag] = []
            self.undecoded_items: list[bytes] = []

    @property
    def item_kind(self) -> int:
        return self.data[self.start]

    @property
    def encoded(self) -> bytes:
        """The whole tag as it is stored: with its type and name, unless it is a list's item."""
        return self.data[self.head : self.end]

    def find(self, name: str, kind: type) -> "Tag | None":
        """Returns a compound's child, if it has one. Its value must be a `kind`."""
        if self.kind != COMPOUND:
            found = _TYPES[self.kind].__name__
            raise FormatError(f"expected a mapping with the key {name}, not {found}")
        child = self.children.get(name)
        if child is not None and _TYPES[child.kind] is not kind:
            found = _TYPES[child.kind].__name__
            raise FormatError(f"{name} must be of type {kind.__name__}, not {found}")
        return child

    def child(self, name: str, kind: type) -> "Tag":
        """Returns a child that a compound must have."""
        child = self.find(name, kind)
        if child is None:
            raise FormatError(f"{name} is missing")
        return child

    @overload
    def field(self, name: str, kind: type[Value]) -> Value: ...
    @overload
    def field(self, name: str, kind: type[Value], default: Default) -> Value | Default: ...
    def field(self, name: str, kind: type, default: object = _REQUIRED) -> object:
        """Returns the value of a compound's child."""
        child = self.find(name, kind)
        if child is None and default is _REQUIRED:
            raise FormatError(f"{name} is missing")
        return default if child is None else child.value()

    def byte_array(self, name: str, length: int | None = None) -> NDArray[np.uint8]:
        """Returns a compound's array of bytes, which may have to have a given length."""
        values = self.field(name, np.ndarray)
        if values.itemsize != 1:
            raise FormatError(f"{name} must be an array of 1-byte numbers")
        if length not in (None, len(values)):
            raise FormatError(f"{name} has {len(values):,} bytes instead of {length:,}")
        return values

    def value(self) -> object:
        """Returns dicts, lists, numbers, strings and arrays. Bytes and longs are unsigned."""
        if self.kind in _NUMBERS:
            return _NUMBERS[self.kind].unpack_from(self.data, self.start)[0]
        if self.kind in _ARRAYS:
            return np.frombuffer(self.data[self.start + 4 : self.end], _ARRAYS[self.kind])
        if self.kind == STRING:
            return self.data[self.start + 2 : self.end].decode(errors="replace")
        if self.kind == LIST:
            return [item.value() for item in self.items]
        return {name: child.value() for name, child in self.children.items()}

    def as_tree(self) -> Tree:
        """Returns a compound's value."""
        tree = _whole_value(self)
        if not isinstance(tree, dict):
            raise FormatError("its NBT does not start with a compound")
        return tree

    def with_every_child(
        self, names: tuple[str, ...] = (), undecoded: tuple[str, ...] = ()
    ) -> "Tag":
        """Reads a compound again, with all its children and the wanted tags within those."""
        return read_tags(self.data[self.head : self.end], names, undecoded, open_depth=1)

    def undecoded_list_at(self, place: int) -> "Tag":
        """Returns an item of an undecoded list of lists, as an undecoded list."""
        item = named(self.item_kind, "item", self.undecoded_items[place])
        holder = read_tags(named(COMPOUND, "", compound([item])), ("item",), undecoded=("item",))
        return holder.child("item", list)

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
    data: bytes, names: tuple[str, ...], undecoded: tuple[str, ...] = (), open_depth: int = 0
) -> Tag:
    """Returns the root.

    Args:
        data: A whole named tag.
        names: The children that compounds keep.
        undecoded: Names of lists that get `undecoded_items` in place of `items`.
        open_depth: Down to this depth, children are kept whatever their names.
    """
    (_, _, *root_row), *rows = outline.find_tags(data, names, open_depth=open_depth).tolist()
    root = Tag(data, *root_row)
    holders = {0: root}  # by row, the compounds and lists whose contents are decoded
    byte_lists: dict[int, list[bytes]] = {}
    for row, (parent, name, kind, head, start, end) in enumerate(rows, 1):
        if parent in holders:
            tag, key = Tag(data, kind, head, start, end), None
            if head == start:
                holders[parent].items.append(tag)
            else:
                key = names[name] if name >= 0 else data[head + 3 : start].decode(errors="replace")
                holders[parent].children[key] = tag
            if kind == LIST and key in undecoded:
                byte_lists[row] = tag.undecoded_items
            elif kind in (LIST, COMPOUND):
                holders[row] = tag
        elif parent in byte_lists:
            byte_lists[parent].append(data[start:end])
    return root


def read_tree(data: bytes) -> object:
    """Returns the whole value of a named tag."""
    return _whole_value(read_tags(data, (), open_depth=_EVERY_DEPTH))


def _whole_value(tag: Tag) -> object:
    try:
        return tag.value()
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
    return bytes([kind]) + _text(name) + value


def byte_tag(name: str, value: int) -> bytes:
    return named(outline.BYTE, name, struct.pack("b", value))


def int_tag(name: str, value: int) -> bytes:
    return named(outline.INT, name, struct.pack(">i", value))


def string_tag(name: str, value: str) -> bytes:
    return named(STRING, name, _text(value))


def _text(text: str) -> bytes:
    encoded = text.encode()
    return len(encoded).to_bytes(2) + encoded


def compound(children: Iterable[bytes]) -> bytes:
    return b"".join([*children, bytes([END])])


def list_of_compounds(items: list[bytes]) -> bytes:
    return _LIST_HEAD.pack(COMPOUND, len(items)) + b"".join(items)
