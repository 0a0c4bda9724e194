"""One section's light as a value, and a builder of such values."""

from __future__ import annotations

import abc
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import pack_light, unpack_light
from jaxcore.light.types import FULL_LEVEL, FULL_SKY, Channel
from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.lighting.dirty import CHANGE_IDS

Light = int | np.ndarray

_CELLS = SIDE**3
_CHILDREN, _DEPTH = 8, 5
_MOST_LIGHT = 0xFFFF


class _Getters(abc.ABC):
    """The ways to read a section's light."""

    @abc.abstractmethod
    def _at(self, index: np.ndarray) -> np.ndarray: ...

    def raw(self, *cell: ArrayLike) -> Light:
        """Reads a cell's packed light.

        Args:
            *cell: An index, `y * 1024 + z * 32 + x`, or x, y and z. They may be arrays.

        Returns:
            Red in bits 0-3, green in 4-7, blue in 8-11 and sky in 12-15.
        """
        light = self._at(_index_of(cell))
        return light if np.ndim(light) else int(light)

    def level(self, *cell: ArrayLike, channel: int) -> Light:
        """Reads one channel of a cell's light.

        Args:
            *cell: An index, `y * 1024 + z * 32 + x`, or x, y and z. They may be arrays.
            channel: A `Channel`, or its number from 0 to 3.

        Returns:
            A level from 0 to 15.
        """
        return self.raw(*cell) >> _shift_of(channel) & FULL_LEVEL

    def red(self, *cell: ArrayLike) -> Light:
        """Reads a cell's red light.

        Args:
            *cell: An index, `y * 1024 + z * 32 + x`, or x, y and z. They may be arrays.

        Returns:
            A level from 0 to 15.
        """
        return self.level(*cell, channel=Channel.RED)

    def green(self, *cell: ArrayLike) -> Light:
        """Reads a cell's green light.

        Args:
            *cell: An index, `y * 1024 + z * 32 + x`, or x, y and z. They may be arrays.

        Returns:
            A level from 0 to 15.
        """
        return self.level(*cell, channel=Channel.GREEN)

    def blue(self, *cell: ArrayLike) -> Light:
        """Reads a cell's blue light.

        Args:
            *cell: An index, `y * 1024 + z * 32 + x`, or x, y and z. They may be arrays.

        Returns:
            A level from 0 to 15.
        """
        return self.level(*cell, channel=Channel.BLUE)

    def sky(self, *cell: ArrayLike) -> Light:
        """Reads a cell's sky light.

        Args:
            *cell: An index, `y * 1024 + z * 32 + x`, or x, y and z. They may be arrays.

        Returns:
            A level from 0 to 15.
        """
        return self.level(*cell, channel=Channel.SKY)

    def block_light(self, *cell: ArrayLike) -> Light:
        """Reads a cell's packed light without its sky.

        Args:
            *cell: An index, `y * 1024 + z * 32 + x`, or x, y and z. They may be arrays.

        Returns:
            Red in bits 0-3, green in 4-7 and blue in 8-11.
        """
        return self.raw(*cell) & _MOST_LIGHT - FULL_SKY

    def intensity(self, *cell: ArrayLike) -> Light:
        """Reads the highest of a cell's red, green and blue.

        Args:
            *cell: An index, `y * 1024 + z * 32 + x`, or x, y and z. They may be arrays.

        Returns:
            A level from 0 to 15.
        """
        level = np.max(unpack_light(np.asarray(self.raw(*cell)))[: Channel.SKY], axis=0)
        return level if np.ndim(level) else int(level)

    def to_array(self) -> NDArray[np.uint16]:
        """Reads the packed light of all cells.

        Returns:
            A new array, indexed `[x, y, z]`.
        """
        return np.asarray(self.raw(*np.indices(SECTION_SHAPE, sparse=True)))


class SectionLight(_Getters):
    """The immutable light of a section, kept as a tree of 17 bytes a node.

    A node cuts its cells, in the order of their indices, into eight runs. It has the value of each
    run that is uniform, and a node for each other one.

    Args:
        light: Packed light, indexed `[x, y, z]`, or the one value of all cells.
        change_id: The section's counter when the calculation of this light began.
    """

    def __init__(self, light: ArrayLike = 0, change_id: int = 0) -> None:
        self._change_id = int(_checked(change_id, "a change id", CHANGE_IDS - 1))
        self._branches, self._children = _grow_tree(_in_index_order(light))

    @property
    def change_id(self) -> int:
        """The section's counter when the calculation of this light began."""
        return self._change_id

    @property
    def nbytes(self) -> int:
        """The size of the tree."""
        return len(self._branches) + len(self._children)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SectionLight) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._change_id, self._branches, self._children))

    def __repr__(self) -> str:
        return f"<SectionLight of {self.nbytes:,} bytes, change id {self._change_id}>"

    def _at(self, index: np.ndarray) -> np.ndarray:
        branches = np.frombuffer(self._branches, np.uint8)
        children = np.frombuffer(self._children, np.uint16).reshape(-1, _CHILDREN)
        found, is_node = np.zeros(np.shape(index), np.uint16), np.ones(np.shape(index), bool)
        for depth in reversed(range(_DEPTH)):
            node, child = found * is_node, index >> 3 * depth & _CHILDREN - 1
            found = np.where(is_node, children[node, child], found)
            is_node = is_node & (branches[node] >> child & 1 == 1)
        return found


class SectionLightBuilder(_Getters):
    """Mutable light, from which `build` makes a `SectionLight`.

    Each setter takes the cell as the getters do, and then the value.

    Args:
        light: What it starts from: a `SectionLight`, or anything that makes one.
        change_id: Of what it builds. The default is that of `light`, or 0.
    """

    def __init__(self, light: SectionLight | ArrayLike = 0, change_id: int | None = None) -> None:
        start = light if isinstance(light, SectionLight) else SectionLight(light)
        self.change_id = start.change_id if change_id is None else change_id
        self._cells = _in_index_order(start.to_array())

    def build(self) -> SectionLight:
        """Freezes the light as it is now.

        Returns:
            A value that later changes to the builder do not reach.
        """
        return SectionLight(self.to_array(), self.change_id)

    def set_raw(self, *cell_and_light: ArrayLike) -> Self:
        """Sets all four channels of a cell.

        Args:
            *cell_and_light: The cell, as for `raw`, and then the packed light.

        Returns:
            This builder.
        """
        return self._set(cell_and_light, 0, _MOST_LIGHT)

    def set_level(self, *cell_and_level: ArrayLike, channel: int) -> Self:
        """Sets one channel of a cell's light.

        Args:
            *cell_and_level: The cell, as for `raw`, and then a level from 0 to 15.
            channel: A `Channel`, or its number from 0 to 3.

        Returns:
            This builder.
        """
        return self._set(cell_and_level, _shift_of(channel), FULL_LEVEL)

    def set_red(self, *cell_and_level: ArrayLike) -> Self:
        """Sets a cell's red light.

        Args:
            *cell_and_level: The cell, as for `raw`, and then a level from 0 to 15.

        Returns:
            This builder.
        """
        return self.set_level(*cell_and_level, channel=Channel.RED)

    def set_green(self, *cell_and_level: ArrayLike) -> Self:
        """Sets a cell's green light.

        Args:
            *cell_and_level: The cell, as for `raw`, and then a level from 0 to 15.

        Returns:
            This builder.
        """
        return self.set_level(*cell_and_level, channel=Channel.GREEN)

    def set_blue(self, *cell_and_level: ArrayLike) -> Self:
        """Sets a cell's blue light.

        Args:
            *cell_and_level: The cell, as for `raw`, and then a level from 0 to 15.

        Returns:
            This builder.
        """
        return self.set_level(*cell_and_level, channel=Channel.BLUE)

    def set_sky(self, *cell_and_level: ArrayLike) -> Self:
        """Sets a cell's sky light.

        Args:
            *cell_and_level: The cell, as for `raw`, and then a level from 0 to 15.

        Returns:
            This builder.
        """
        return self.set_level(*cell_and_level, channel=Channel.SKY)

    def set_block_light(self, *cell_and_light: ArrayLike) -> Self:
        """Sets a cell's red, green and blue, and keeps its sky.

        Args:
            *cell_and_light: The cell, as for `raw`, and then the packed light. So four numbers are
                always x, y, z and packed light. `set_rgb` takes three levels.

        Returns:
            This builder.
        """
        return self._set(cell_and_light, 0, _MOST_LIGHT - FULL_SKY)

    def set_rgb(self, *cell: ArrayLike, red: ArrayLike, green: ArrayLike, blue: ArrayLike) -> Self:
        """Sets a cell's block light from three levels, and keeps its sky.

        Args:
            *cell: An index, `y * 1024 + z * 32 + x`, or x, y and z. They may be arrays.
            red: From 0 to 15. The levels go by name, so that none is taken for a coordinate.
            green: From 0 to 15.
            blue: From 0 to 15.

        Returns:
            This builder.

        Examples:
            >>> builder = vx.SectionLightBuilder().set_rgb(7, red=15, green=9, blue=2)
            >>> builder.level(7, 0, 0, channel=vx.Channel.GREEN)
            9
        """
        given = {"red": red, "green": green, "blue": blue}
        r, g, b = (_checked(level, name, FULL_LEVEL) for name, level in given.items())
        return self.set_block_light(*cell, pack_light(r, g, b, np.zeros_like(r)))

    def _at(self, index: np.ndarray) -> np.ndarray:
        return self._cells[index]

    def _set(self, arguments: tuple[ArrayLike, ...], shift: int, most: int) -> Self:
        index, value = _index_of(arguments[:-1]), _checked(arguments[-1], "the value", most)
        self._cells[index] = self._cells[index] & (_MOST_LIGHT ^ most << shift) | value << shift
        return self


def _checked(value: ArrayLike, name: str, most: int) -> NDArray[np.int64]:
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "iu" or np.any((numbers < 0) | (numbers > most)):
        raise ValueError(f"{name} must be a whole number from 0 to {most}, not {value!r}")
    return numbers.astype(np.int64)


def _shift_of(channel: int) -> int:
    return 4 * int(_checked(channel, "a channel", Channel.SKY.value))


def _index_of(cell: tuple[ArrayLike, ...]) -> np.ndarray:
    if len(cell) == 1:
        return _checked(cell[0], "an index", _CELLS - 1)
    if len(cell) != 3:
        raise TypeError(f"a cell is an index, or x, y and z, not {len(cell)} numbers")
    x, y, z = (_checked(part, name, SIDE - 1) for part, name in zip(cell, "xyz", strict=True))
    return (y * SIDE + z) * SIDE + x


def _in_index_order(light: ArrayLike) -> NDArray[np.uint16]:
    if np.shape(light) not in ((), SECTION_SHAPE):
        raise ValueError(f"light must have the shape {SECTION_SHAPE}, not {np.shape(light)}")
    cells = np.broadcast_to(_checked(light, "light", _MOST_LIGHT), SECTION_SHAPE)
    return cells.transpose(1, 2, 0).astype(np.uint16).ravel()


def _grow_tree(cells: NDArray[np.uint16]) -> tuple[bytes, bytes]:
    """Returns, level by level, each node's bits for its nested nodes, and its children."""
    branches, children, count = [], [], 1
    runs = cells[None]
    while len(runs):
        runs = runs.reshape(len(runs), _CHILDREN, -1)
        is_node = (runs != runs[:, :, :1]).any(axis=2)
        values = runs[:, :, 0].copy()
        runs = runs[is_node]
        values[is_node] = np.arange(count, count := count + len(runs))
        branches.append(np.packbits(is_node, bitorder="little").tobytes())
        children.append(values.tobytes())
    return b"".join(branches), b"".join(children)
