"""Changes the positions and directions within a block entity, as its block is moved or turned."""

import contextlib
import struct
from collections.abc import Callable, Iterator

import numpy as np

from pipelines.formats.minecraft import nbt
from pipelines.formats.minecraft.nbt import Splice, Tag
from pipelines.formats.minecraft.outline import COMPOUND, DOUBLE, LIST, STRING
from pipelines.formats.minecraft.spelling import State, make_state, parse_state
from pipelines.formats.minecraft.turning import turned_state
from pipelines.voxels.boxes import box_at
from pipelines.voxels.payloads import Move
from pipelines.voxels.turning import Turn

_POSITIONS = ("flower_pos", "exit_portal", "FlowerPos", "ExitPortal")
_CLOCKWISE = ("NONE", "CLOCKWISE_90", "CLOCKWISE_180", "COUNTERCLOCKWISE_90")  # by quarters
_MIRRORS = {"NONE": None, "FRONT_BACK": "x", "LEFT_RIGHT": "z"}
_PISTON_FACINGS = ("down", "up", "north", "south", "west", "east")
_PLAIN_SIDE = "minecraft:brick"


class _CannotTell(Exception):  # noqa: N818  (it never leaves this file)
    """A payload may hold a position or a direction that we cannot change."""


def move_tags(kind: str, encoded: bytes, move: Move) -> tuple[bytes, bool]:
    """Returns the tags of one of the game's entities after a move, and whether they are right."""
    edit = _MOVES.get(kind) or (_TURNS.get(kind) if move.turn != Turn() else None)
    if edit is None:
        return encoded, True
    with contextlib.suppress(_CannotTell, ValueError, LookupError):  # tags of an unknown form
        root = nbt.read_compound(encoded)
        return nbt.edited_compound(root, list(edit(root, move))), True
    return encoded, False


def _move_positions(root: Tag, move: Move) -> Iterator[Splice]:
    for name in root.children.keys() & _POSITIONS:
        tag = root.children[name]
        if tag.kind == COMPOUND:
            cell = move.cell(tuple(tag.field(axis, int) for axis in "XYZ"))
            yield from _set_ints(tag, ("X", "Y", "Z"), cell)
        else:
            cell = move.cell(tuple(root.field(name, np.ndarray).tolist()))
            yield root.with_child(name, nbt.int_array_tag(name, cell))


def _drop_vibrations(root: Tag, move: Move) -> Iterator[Splice]:
    """Drops sculk's signals and spreading charges that are under way at the old place."""
    yield from (root.with_child(name, b"") for name in ("listener", "cursors"))


def _move_mobs(root: Tag, move: Move) -> Iterator[Splice]:
    """Moves the `Pos` at which a spawner puts its mobs, wherever that lies within it."""
    for tag in root.descendants():
        position = tag.children.get("Pos") if tag.kind == COMPOUND else None
        if position and position.kind == LIST and position.item_kind == DOUBLE:
            point = move.point(tuple(tag.field("Pos", list)))
            yield tag.with_child("Pos", nbt.doubles_tag("Pos", point))


def _check_command(root: Tag, move: Move) -> Iterator[Splice]:
    if root.field("Command", str, ""):
        raise _CannotTell
    yield from ()


def _turn_structure_block(root: Tag, move: Move) -> Iterator[Splice]:
    """Yields the splices that turn a structure block's offset and size.

    One that loads places its structure about a corner, and any other marks out a box.
    """
    places, sizes = ([f"{name}{axis}" for axis in "XYZ"] for name in ("pos", "size"))
    corner, size = (tuple(root.field(name, int, 0) for name in each) for each in (places, sizes))
    if root.field("mode", str, "") == "LOAD":
        quarters = -_CLOCKWISE.index(root.field("rotation", str, "NONE"))
        own = Turn.of(quarters, _MIRRORS[root.field("mirror", str, "NONE")])
        rotation, mirror = _spell_turn(own.then(move.turn))
        yield root.with_child("rotation", nbt.string_tag("rotation", rotation))
        yield root.with_child("mirror", nbt.string_tag("mirror", mirror))
        yield from _set_ints(root, places, tuple((move.turn.matrix @ corner).tolist()))
    else:
        box = move.turn.box(box_at(corner, size))
        own_cell = move.turn.cells((0, 0, 0))  # offsets count from the block, which turns too
        yield from _set_ints(root, places, tuple((box.low - own_cell).tolist()))
        yield from _set_ints(root, sizes, box.shape)


def _spell_turn(turn: Turn) -> tuple[str, str]:
    return _CLOCKWISE[-turn.quarters % 4], "FRONT_BACK" if turn.is_mirrored else "NONE"


def _turn_test_instance(root: Tag, move: Move) -> Iterator[Splice]:
    if move.turn.is_mirrored:
        raise _CannotTell
    data, names = root.child("data", dict), [name.lower() for name in _CLOCKWISE]
    names[2] = "180"
    quarters = names.index(data.field("rotation", str, "none")) - move.turn.quarters
    yield data.with_child("rotation", nbt.string_tag("rotation", names[quarters % 4]))


def _turn_jigsaw(root: Tag, move: Move) -> Iterator[Splice]:
    if text := root.field("final_state", str, ""):
        state = parse_state(text)
        if (turned := turned_state(state, move.turn)) != state:
            yield root.with_child("final_state", nbt.string_tag("final_state", str(turned)))


def _turn_piston(root: Tag, move: Move) -> Iterator[Splice]:
    facing = make_state("piston", {"facing": _PISTON_FACINGS[root.field("facing", int, 0)]})
    ((_, direction),) = turned_state(facing, move.turn).properties
    yield from _set_ints(root, ["facing"], (_PISTON_FACINGS.index(direction),))
    carried = root.find("blockState", dict)
    for name in ("Properties", "properties"):
        if carried and (listed := carried.find(name, dict)):
            pairs = tuple((key, listed.field(key, str)) for key in listed.children)
            turned = turned_state(State("", pairs), move.turn).properties
            tags = nbt.compound(nbt.string_tag(*pair) for pair in turned)
            yield carried.with_child(name, nbt.named(COMPOUND, name, tags))


def _mirror_pot(root: Tag, move: Move) -> Iterator[Splice]:
    """Swaps the left and right sides, which are the second and third of four."""
    if move.turn.is_mirrored and (sherds := root.field("sherds", list, None)):
        back, left, right, front = [*map(str, sherds), *[_PLAIN_SIDE] * 3][:4]
        sides = nbt.list_of(STRING, [nbt.text(side) for side in (back, right, left, front)])
        yield root.with_child("sherds", nbt.named(LIST, "sherds", sides))


def _set_ints(
    tag: Tag, names: list[str] | tuple[str, ...], values: tuple[int, ...]
) -> list[Splice]:
    try:
        return [tag.with_child(n, nbt.int_tag(n, v)) for n, v in zip(names, values, strict=True)]
    except struct.error as error:
        raise _CannotTell from error


_Editor = Callable[[Tag, Move], Iterator[Splice]]
_SCULK = ("sculk_sensor", "calibrated_sculk_sensor", "sculk_shrieker", "sculk_catalyst")
_MOVES: dict[str, _Editor] = {
    "beehive": _move_positions,
    "end_gateway": _move_positions,
    **dict.fromkeys(_SCULK, _drop_vibrations),
    "mob_spawner": _move_mobs,
    "trial_spawner": _move_mobs,
    "command_block": _check_command,
}
_TURNS: dict[str, _Editor] = {
    "structure_block": _turn_structure_block,
    "test_instance_block": _turn_test_instance,
    "jigsaw": _turn_jigsaw,
    "piston": _turn_piston,
    "decorated_pot": _mirror_pot,
}
