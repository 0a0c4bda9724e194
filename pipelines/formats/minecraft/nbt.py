"""NBT as a tree of tags that know their place in its bytes, so that a change touches no other."""

import struct
from collections.abc import Iterable, Iterator, Sequence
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
_INTS, _LONGEST_TEXT = range(-(1 << 31), 1 << 31), 0xFFFF
_EVERY_DEPTH = 1 << 30

Value = TypeVar("Value")
Default = TypeVar("Default")


class Splice(NamedTuple):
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

    @property
    def length(self) -> int:
        """The number of a list's items, even if they were passed over."""
        return _LIST_HEAD.unpack_from(self.data, self.start)[1]

    def descendants(self) -> Iterator["Tag"]:
        """Yields this tag, and all that were read within it."""
        waiting = [self]
        while waiting:
            yield (tag := waiting.pop())
            if tag.kind in (COMPOUND, LIST):
                waiting += tag.children.values() if tag.kind == COMPOUND else tag.items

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
            return _decode_text(self.data[self.start + 2 : self.end])
        if self.kind == LIST:
            return [item.value() for item in self.items]
        return {name: child.value() for name, child in self.children.items()}

    def holds_anything(self) -> bool:
        value = self.value()
        return value.size > 0 if isinstance(value, np.ndarray) else bool(value)

    def as_tree(self) -> Tree:
        """Returns a compound's value."""
        tree = _whole_value(self)
        if not isinstance(tree, dict):
            raise FormatError("its NBT does not start with a compound")
        return tree

    def with_every_child(
        self,
        names: tuple[str, ...] = (),
        undecoded: tuple[str, ...] = (),
        opaque: tuple[str, ...] = (),
    ) -> "Tag":
        """Reads a compound again, with all its children and the wanted tags within those."""
        return read_tags(self.encoded, names, undecoded, open_depth=1, opaque=opaque)

    def undecoded_list_at(self, place: int) -> "Tag":
        """Returns an item of an undecoded list of lists, as an undecoded list."""
        item = named(self.item_kind, "item", self.undecoded_items[place])
        holder = read_tags(named(COMPOUND, "", compound([item])), ("item",), undecoded=("item",))
        return holder.child("item", list)

    def with_child(self, name: str, encoded: bytes) -> Splice:
        """Replaces a compound's child by a whole named tag, adds it, or removes it by b""."""
        child = self.children.get(name)
        if child is None:
            return Splice(self.end - 1, self.end - 1, encoded)
        return Splice(child.head, child.end, encoded)

    def with_length(self, count: int) -> Splice:
        """Makes a list one of this many compounds."""
        return Splice(self.start, self.start + _LIST_HEAD.size, _LIST_HEAD.pack(COMPOUND, count))


def read_tags(
    data: bytes,
    names: tuple[str, ...],
    undecoded: tuple[str, ...] = (),
    open_depth: int = 0,
    opaque: tuple[str, ...] = (),
) -> Tag:
    """Returns the root.

    Args:
        data: A whole named tag.
        names: The children that compounds keep.
        undecoded: Names of lists that get `undecoded_items` in place of `items`.
        open_depth: Down to this depth, children are kept whatever their names.
        opaque: Names of children that are kept for their `encoded` bytes alone.
    """
    found, names = (
        outline.find_tags(data, names, opaque=opaque, open_depth=open_depth),
        names + opaque,
    )
    (_, _, *root_row), *rows = found.tolist()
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


def read_compound(value: bytes, depth: int = _EVERY_DEPTH) -> Tag:
    """Reads a compound's value, with all of its children down to a depth."""
    return read_tags(named(COMPOUND, "", value), (), open_depth=depth)


def edited_compound(root: Tag, edits: Iterable[Splice]) -> bytes:
    """Returns the value of what `read_compound` gave, after some edits."""
    return apply_edits(root.data, edits)[root.start :]


def compounds_in(listed: bytes) -> list[bytes]:
    """Returns the values in a whole named list, or none if it is no list of compounds."""
    root, *items = outline.find_tags(listed, ()).tolist()
    is_list = root[2] == LIST
    return [
        listed[s:e] for up, _, kind, _, s, e in items if is_list and not up and kind == COMPOUND
    ]


def _decode_text(encoded: bytes) -> str:
    """Reads Java's UTF-8, which spells a zero in two bytes and an emoji as two surrogates."""
    try:
        halves = encoded.replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return encoded.decode(errors="replace")
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _whole_value(tag: Tag) -> object:
    try:
        return tag.value()
    except RecursionError as error:
        raise FormatError("its NBT is nested too deeply") from error


def apply_edits(data: bytes, edits: Iterable[Splice]) -> bytes:
    """Insertions at one place keep their order."""
    parts, place = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        parts += [data[place:start], replacement]
        place = end
    return b"".join([*parts, data[place:]])


def named(kind: int, name: str, value: bytes) -> bytes:
    return bytes([kind]) + text(name) + value


def byte_tag(name: str, value: int) -> bytes:
    return named(outline.BYTE, name, struct.pack("b", value))


def int_tag(name: str, value: int) -> bytes:
    return named(outline.INT, name, struct.pack(">i", value))


def int_array_tag(name: str, values: Sequence[int]) -> bytes:
    if not all(value in _INTS for value in values):
        raise ValueError(f"its {name} {tuple(values)} is too far from 0")
    return named(outline.INT_ARRAY, name, struct.pack(f">i{len(values)}i", len(values), *values))


def doubles_tag(name: str, values: Sequence[float]) -> bytes:
    return tag_of(name, list(map(float, values)))


def string_tag(name: str, value: str) -> bytes:
    return named(STRING, name, text(value))


def tag_of(name: str, value: object) -> bytes:
    """Encodes plain values, as JSON has them. A list's items must be of one kind."""
    kind, encoded = _encode(value)
    return named(kind, name, encoded)


def _encode(value: object) -> tuple[int, bytes]:
    if isinstance(value, dict):
        return COMPOUND, compound(tag_of(*pair) for pair in value.items())
    if isinstance(value, list):
        items = list(map(_encode, value))
        return LIST, list_of(items[0][0] if items else END, [encoded for _, encoded in items])
    if isinstance(value, bool):
        return outline.BYTE, bytes([value])
    if isinstance(value, int) and value in _INTS:
        return outline.INT, _NUMBERS[outline.INT].pack(value)
    if isinstance(value, float):
        return outline.DOUBLE, _NUMBERS[outline.DOUBLE].pack(value)
    return STRING, text(str(value))


def text(value: str) -> bytes:
    """Returns a string's value, in Java's UTF-8."""
    if not value.isascii():
        value = "".join(map(chr, np.frombuffer(value.encode("utf-16-le", "surrogatepass"), "<u2")))
    encoded = value.encode(errors="surrogatepass").replace(b"\0", b"\xc0\x80")
    if len(encoded) > _LONGEST_TEXT:
        raise FormatError(f"a text of {len(encoded):,} bytes is too long for NBT")
    return len(encoded).to_bytes(2) + encoded


def compound(children: Iterable[bytes]) -> bytes:
    return b"".join([*children, bytes([END])])


def list_of(kind: int, items: Sequence[bytes]) -> bytes:
    return _LIST_HEAD.pack(kind, len(items)) + b"".join(items)
