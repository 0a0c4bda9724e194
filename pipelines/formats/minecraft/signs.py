"""Translates the lines of a sign to a newer version of the game."""

import json
from collections.abc import Callable, Iterator, Sequence

from pipelines.formats.minecraft import nbt, versions
from pipelines.formats.minecraft.nbt import Splice, Tag
from pipelines.formats.minecraft.outline import COMPOUND, LIST, STRING
from pipelines.formats.minecraft.versions import Crossing, UntranslatableError
from pipelines.support.errors import FormatError

TYPES = ("sign", "hanging_sign")

_LINES = tuple(f"Text{number}" for number in range(1, 5))
_FILTERED_LINES = tuple(f"Filtered{name}" for name in _LINES)
_ONE_SIDED_TAGS = (*_LINES, *_FILTERED_LINES, "Color", "GlowingText")
_SIDES = ("front_text", "back_text")
_BLANK_LINE = '{"text":""}'
_EVENTS = (b"clickEvent", b"hoverEvent")


def translate(encoded: bytes, crossing: Crossing) -> bytes:
    """Returns a sign's tags after all the steps that lie between two versions."""
    if not crossing.is_upwards:
        crossing.refuse([*_STEPS, *versions.TEXT_STEPS], "signs")
    if any(event in encoded for event in _EVENTS):
        crossing.refuse(versions.TEXT_STEPS, "lines that can be clicked or hovered over")
    for version, step in _STEPS.items():
        if crossing.passes(version):
            root = nbt.read_compound(encoded)
            try:
                encoded = nbt.edited_compound(root, list(step(root)))
            except (FormatError, RecursionError) as error:
                raise UntranslatableError("its lines are not of the game's form") from error
    return encoded


def _drop_filtered_lines(root: Tag) -> Iterator[Splice]:
    yield from (root.with_child(name, b"") for name in _FILTERED_LINES)


def _make_two_sided(root: Tag) -> Iterator[Splice]:
    lines = [root.field(name, str, _BLANK_LINE) for name in _LINES]
    front = _side(lines, root.field("Color", str, "black"), root.field("GlowingText", int, 0))
    for name, side in zip(_SIDES, (front, _side([_BLANK_LINE] * 4, "black", 0)), strict=True):
        yield root.with_child(name, nbt.named(COMPOUND, name, side))
    yield root.with_child("is_waxed", nbt.byte_tag("is_waxed", 0))
    yield from _drop_leftovers(root)


def _side(lines: Sequence[str], colour: str, glows: int) -> bytes:
    messages = nbt.named(LIST, "messages", nbt.list_of(STRING, list(map(nbt.text, lines))))
    glow = nbt.byte_tag("has_glowing_text", bool(glows))
    return nbt.compound([messages, nbt.string_tag("color", colour), glow])


def _drop_leftovers(root: Tag) -> Iterator[Splice]:
    yield from (root.with_child(name, b"") for name in _ONE_SIDED_TAGS)


def _parse_lines(root: Tag) -> Iterator[Splice]:
    """Turns each line from a string of JSON into NBT of the same structure."""
    for side in filter(None, (root.find(name, dict) for name in _SIDES)):
        for name in ("messages", "filtered_messages"):
            if lines := side.field(name, list, None):
                components = [_component(_parsed(str(line))) for line in lines]
                yield side.with_child(name, nbt.tag_of(name, _of_one_kind(components)))


def _parsed(line: str) -> object:
    try:
        parsed = json.loads(line)
    except ValueError:
        return line
    return parsed if isinstance(parsed, str | dict | list) else "" if parsed is None else line


def _component(parsed: object) -> object:
    """Returns a text as a string or a mapping. A list is its first part, with the rest after it."""
    if isinstance(parsed, dict):
        return {key: _field(value) for key, value in parsed.items() if value is not None}
    if not isinstance(parsed, list):
        return parsed if isinstance(parsed, str) else json.dumps(parsed)
    first, *rest = parsed or [""]
    head = _as_mapping(_component(first))
    extra = head.get("extra", [])
    following = [*(extra if isinstance(extra, list) else [extra]), *map(_component, rest)]
    return head | {"extra": _of_one_kind(following)} if following else head


def _field(value: object) -> object:
    if not isinstance(value, list):
        return _component(value) if isinstance(value, dict) else value
    if value and all(isinstance(item, float) for item in value):  # a colour
        return value
    return _of_one_kind(list(map(_component, value)))


def _of_one_kind(components: list[object]) -> list[object]:
    """Wraps plain strings if a mapping is among them, since an NBT list holds one kind."""
    if all(isinstance(each, str) for each in components):
        return components
    return [_as_mapping(each) for each in components]


def _as_mapping(component: object) -> dict[str, object]:
    return component if isinstance(component, dict) else {"text": component}


def _allow_commands(root: Tag) -> Iterator[Splice]:
    yield root.with_child("allow_op_features", nbt.byte_tag("allow_op_features", 1))


_STEPS: dict[int, Callable[[Tag], Iterator[Splice]]] = {
    3097: _drop_filtered_lines,
    3439: _make_two_sided,
    3564: _drop_leftovers,
    4290: _parse_lines,
    5002: _allow_commands,
}
