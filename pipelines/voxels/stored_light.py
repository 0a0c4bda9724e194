"""The light that was saved with a world."""

from __future__ import annotations

import abc
import enum
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipelines.voxels.boxes import CellBox, Key, Section, as_box, read_box


class Validity(enum.Enum):
    """What a game says of the light that it stored for a section."""

    VALID = enum.auto()
    NEVER_LIT = enum.auto()
    OUTDATED = enum.auto()


class StoredLight(abc.ABC):
    """The light in a world's files. It is decoded when it is asked for, and is never an input.

    Attributes:
        side: The side of the game's own sections, in cells.
    """

    side: int
    _channels: tuple[tuple[str, int], ...] = (("red", 0), ("green", 4), ("blue", 8), ("sky", 12))

    def light(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.uint16]:
        """Reads the stored light in a box as a dense array.

        Args:
            low: The box's lowest cell.
            high: The corner opposite, which is just outside the box.

        Returns:
            `[x, y, z]` light, packed as by `World.light`; 0 where there is none.
        """
        return self._read(as_box(low, high))

    def _read(self, box: CellBox) -> NDArray[np.uint16]:
        return read_box(box, self._section, self.side)

    def _has_sky(self, key: Key) -> bool | None:
        """Returns whether the game keeps sky light in this section, or None if it was not read."""
        return True

    def _as_kept(self, key: Key, light: NDArray[np.uint16]) -> NDArray[np.uint16]:
        """Returns what the game could keep of some light in this section."""
        return light

    def _chunk_count(self) -> int:
        return len({(x, z) for (x, _, z), _ in self._validities()})

    def _count_with_local_light(self) -> int:
        return sum(validity is Validity.VALID for _, validity in self._validities())

    @abc.abstractmethod
    def _validities(self) -> Iterator[tuple[Key, Validity]]:
        """Yields every section that was read."""

    @abc.abstractmethod
    def _span(self, x: int, z: int) -> range:
        """Returns the y of the sections that a chunk has in the game, read or not."""

    @abc.abstractmethod
    def _section(self, key: Key) -> Section:
        """Returns the light of any section, read or not."""
