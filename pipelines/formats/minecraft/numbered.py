"""Gives states to the numbered blocks that chunks and MCEdit's schematics had before 1.13.

The table in `numbered.json` comes from the minecraft-data package, by way of
`scripts/minecraft_table.py`.
"""

import functools
import importlib.resources
import json
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.minecraft.spelling import State, make_state, parse_state
from pipelines.formats.trees import Tree

Codes = NDArray[np.unsignedinteger]

UNNAMED_PREFIX = "legacy:"
"""Begins the name of a mod's block of which only the number is known."""

# A code is a block's number times 16, plus its data.
_DATA_BITS, _DATA_MASK = 4, 15
_UPPER_HALF = 8  # in the data

_DOORS = (64, 71, 193, 194, 195, 196, 197)
_TALL_PLANT = 175


def block_codes(
    numbers: NDArray[np.uint8], data: NDArray[np.uint8], high_bits: NDArray[np.uint8] | None
) -> Codes:
    """Joins each cell's block number, its data, and the high bits that mods add to the number."""
    codes = numbers.astype(np.uint16) << _DATA_BITS | data & _DATA_MASK
    if high_bits is not None:
        codes |= high_bits.astype(np.uint16) << 8 + _DATA_BITS
    return codes.astype(np.uint16, copy=False)


def ids_of_codes(
    codes: Codes, id_of: Callable[[State], int], names: Mapping[int, str] = {}
) -> NDArray[np.uint16]:
    """Returns the id of each cell of an `[x, y, z]` array of `block_codes`.

    Args:
        codes: The cells.
        id_of: Numbers a state.
        names: The names of 1.12 that the file gives to some of its block numbers.
    """
    used, places = _distinct(codes)
    found = [_look_up(code, names.get(code >> _DATA_BITS)) for code in used.tolist()]
    ids = np.array([id_of(state) for _, state in found], np.uint16)[places]
    games_codes = np.array([code for code, _ in found], codes.dtype)
    if np.isin(games_codes >> _DATA_BITS, (*_DOORS, _TALL_PLANT)).any():
        _join_halves(games_codes[places], ids, id_of)
    return ids


def _distinct(codes: Codes) -> tuple[Codes, NDArray[np.integer]]:
    """Does `np.unique` with its inverse, and without sorting where the codes have 16 bits."""
    if codes.itemsize > 2:
        return np.unique(codes, return_inverse=True)
    is_used = np.zeros(1 << 16, bool)
    is_used[codes] = True
    return np.flatnonzero(is_used).astype(np.uint16), (np.cumsum(is_used) - 1).astype("u2")[codes]


def _look_up(code: int, name: str | None) -> tuple[int, State]:
    """Returns the game's own code for a block, or 0 for a mod's that has a name, and its state."""
    data = code & _DATA_MASK
    if name is not None:
        number = _table()["numbers"].get(name.removeprefix("minecraft:"))
        if number is None and not name.startswith("minecraft:"):
            return 0, make_state(name, {"data": str(data)})
        code = code if number is None else number << _DATA_BITS | data
    return code, _state_of(code)


def _join_halves(codes: Codes, ids: NDArray[np.uint16], id_of: Callable[[State], int]) -> None:
    """Corrects doors and tall plants, whose two cells each stored a part of the state."""
    lower, upper = codes[:, :-1], codes[:, 1:]
    is_pair = (lower ^ upper) >> 3 == 1  # they differ in the bit of the half, and not in number
    is_pair &= (upper & _UPPER_HALF > 0) & np.isin(lower >> _DATA_BITS, (*_DOORS, _TALL_PLANT))
    for x, y, z in np.argwhere(is_pair).tolist():
        halves = _whole_states(int(codes[x, y, z]), int(codes[x, y + 1, z]))
        ids[x, y : y + 2, z] = list(map(id_of, halves))


@functools.cache
def _whole_states(lower_code: int, upper_code: int) -> tuple[State, State]:
    lower, upper = _state_of(lower_code), dict(_state_of(upper_code).properties)
    shared = dict(lower.properties) | {
        key: upper[key] for key in ("hinge", "powered") if key in upper
    }
    return make_state(lower.name, shared), make_state(lower.name, shared | {"half": "upper"})


@functools.lru_cache(maxsize=1 << 16)
def _state_of(code: int) -> State:
    number, data = code >> _DATA_BITS, code & _DATA_MASK
    listed = _table()["blocks"].get(str(number))
    if listed is None:  # a mod's
        return make_state(f"{UNNAMED_PREFIX}{number}", {"data": str(data)})
    # The game takes the first state for data that the block does not have.
    return parse_state(listed.get(str(data)) or next(iter(listed.values())))


@functools.cache
def _table() -> Tree:
    path = importlib.resources.files("pipelines.formats.minecraft") / "numbered.json"
    return json.loads(path.read_bytes())
