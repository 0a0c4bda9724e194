"""Turns and mirrors Minecraft's block states, by their properties."""

import dataclasses
import functools
import re

import numpy as np

from pipelines.formats.minecraft import states
from pipelines.formats.minecraft.boxes import COMPASS, YAWS
from pipelines.formats.minecraft.legal import in_full
from pipelines.formats.minecraft.spelling import Properties, State, make_state
from pipelines.formats.minecraft.upgrades import modernised
from pipelines.voxels.block import Block, collider_of
from pipelines.voxels.shape import Shape, rotation_matrix
from pipelines.voxels.turning import Turn, Turned, cover_alike, turn_by_rotation

_DIRECTED = ("facing", "orientation", "shape")
_HANDED = ("shape", "hinge", "type", "side_chain")
_OTHER_HAND = {"left": "right", "right": "left"}
_OTHER_AXIS = {"x": "z", "z": "x"}
_RAIL_ORDER = ("north", "south", "east", "west")  # in which a rail's two ends are spelled
_HINT_OF_A_DIRECTION = re.compile(r"north|south|east|west|^[xz]$")
_STEPS = 16  # of `rotation` in a whole turn; they go clockwise, against our yaw


def turn_state(block: Block, turn: Turn) -> Turned:
    """Turns a block of a world under Minecraft's rules. Its light and colour stay its own."""
    given = make_state(block.name, block.properties)
    games = _games_block(given)
    defaults = dict(in_full(given).properties) if games else {}
    own = dict(modernised(given).properties) if games else {}
    implied = {key: value for key, value in defaults.items() if key not in own}
    new = _turned_properties({**implied, **block.properties}, turn)
    # What a state left to its default is spelled out only where it has changed.
    keys = [*block.properties, *(key for key in new if key not in block.properties)]
    properties = {
        key: new[key]
        for key in keys
        if key in new and (key in block.properties or new[key] != implied.get(key))
    }
    if games is None or states.geometry_of(games) != states.geometry_of(block):
        moved, is_exact = turn_by_rotation(block, turn)
        is_exact &= games is not None or _are_understood(block.properties)
        return Turned(dataclasses.replace(moved, properties=properties), is_exact)
    properties = dict(sorted(properties.items()))
    geometry = states.geometry_of(_games_block(make_state(block.name, properties)) or block)
    moved = dataclasses.replace(block, properties=properties, **geometry)
    return Turned(moved, _is_turned_shape(block, moved, turn))


@functools.lru_cache(maxsize=1 << 15)
def _games_block(state: State) -> Block | None:
    return (
        states.define(states.without_invalid_values(state))[0] if states.is_known(state) else None
    )


def turned_state(state: State, turn: Turn) -> State:
    """Turns a state that lies within a payload."""
    return make_state(state.name, _turned_properties(dict(state.properties), turn))


def _are_understood(properties: Properties) -> bool:
    """Returns whether a mod's block has no property that may hide a direction from us."""
    if "data" in properties:  # the number that stood for all properties before 1.13
        return False
    others = {key: value for key, value in properties.items() if key not in (*_DIRECTED, "axis")}
    words = (word for pair in others.items() for word in map(str, pair) if word not in YAWS)
    return not any(_HINT_OF_A_DIRECTION.search(word) for word in words)


def _turned_properties(properties: Properties, turn: Turn) -> dict[str, str]:
    """Returns a state's properties after a turn.

    The value of a side, such as `north`, moves to the side that it has become.
    """
    return {
        _turned_key(key, turn): _turned_value(key, value, turn) for key, value in properties.items()
    }


def _turned_key(key: str, turn: Turn) -> str:
    """Turns a side, or a corner such as the `north_east` that mods give to fences."""
    words = key.split("_")
    if not all(word in YAWS for word in words):
        return key
    return "_".join(sorted((_direction(word, turn) for word in words), key=_RAIL_ORDER.index))


def _turned_value(key: str, value: str, turn: Turn) -> str:
    if key == "axis":
        return _OTHER_AXIS.get(value, value) if turn.quarters % 2 else value
    if key == "rotation" and value.isdecimal():
        steps = -int(value) if turn.is_mirrored else int(value)
        return str((steps - turn.quarters * _STEPS // 4) % _STEPS)
    words = value.split("_")
    if key in _DIRECTED or value in YAWS:  # a mod may keep a direction under any key
        words = [_direction(word, turn) for word in words]
    if key in _HANDED and turn.is_mirrored:
        words = [_OTHER_HAND.get(word, word) for word in words]
    if key == "shape" and all(word in _RAIL_ORDER for word in words):
        words.sort(key=_RAIL_ORDER.index)
    return "_".join(words)


def _direction(word: str, turn: Turn) -> str:
    if word not in YAWS:
        return word
    return COMPASS[((-YAWS[word] if turn.is_mirrored else YAWS[word]) + turn.quarters) % 4]


def _is_turned_shape(block: Block, moved: Block, turn: Turn) -> bool:
    """Returns whether a state has just the shape that another has when it is turned.

    Cake, candles and eggs have no property that says which way they lie.
    """
    return all(
        _are_images(before, block.rotation, after, moved.rotation, turn)
        for before, after in ((block.shape, moved.shape), (collider_of(block), collider_of(moved)))
    )


@functools.lru_cache(maxsize=1 << 12)
def _are_images(shape: Shape, rotation: int, image: Shape, its_rotation: int, turn: Turn) -> bool:
    turned = _boxes_of(shape, turn.matrix @ rotation_matrix(rotation))
    return cover_alike(turned, _boxes_of(image, rotation_matrix(its_rotation)))


def _boxes_of(shape: Shape, matrix: np.ndarray) -> np.ndarray:
    corners = np.reshape([(part.low, part.high) for part in shape.parts], (-1, 2, 3))
    return ((corners - 0.5) @ matrix.T).round(4)
