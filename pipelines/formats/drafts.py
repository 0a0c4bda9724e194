"""What a format offers to a job that rewrites its files.

A job takes a region at a time. The format gives a `Draft` of the region, the job sends each of the
draft's tiles through its stages, and the draft then says which files have changed.
"""

import abc
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple, Protocol

from pipelines.formats.losses import Losses
from pipelines.formats.report import RelightReport
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import CellBox, Column, Key, Section
from pipelines.voxels.contents import Contents
from pipelines.voxels.payloads import Parsed
from pipelines.voxels.unread import Flags
from pipelines.voxels.world_light import WorldLight


class Lighter(Protocol):
    """Computes light. A format asks for the kind that its files keep."""

    def light(self, contents: Contents, floor: int | None = None) -> WorldLight:
        """Lights a part of a world whose lowest y is `floor`."""

    def light_in_two_phases(self, contents: Contents) -> WorldLight:
        """Lights a tile, with its local light and the heights as a server writes them."""


class Edited(NamedTuple):
    """A copy of the sections that a world has edited.

    Attributes:
        unread: Which of their cells are unread.
        payloads: Those in each of them.
        states_read: The first so many blocks were read from the save.
    """

    sections: Mapping[Key, Section]
    unread: Mapping[Key, Flags]
    payloads: Mapping[Key, Parsed]
    blocks: Sequence[Block]
    states_read: int


class Edits(NamedTuple):
    """What must change in a save for it to hold a world's edits.

    Attributes:
        chunks: The new bytes of each chunk that changes, not compressed and not yet lit.
        edited: Of those chunks, the ones in which a cell changes.
        other_files: New bytes for files that hold no blocks, but depend on them.
        cells: The number of cells that change.
        payloads: The number of payloads that are written.
        overwritten: The number of the save's payloads that held something, and go.
        losses: What cannot be written.
        damage: What could not be read, and is left as it was.
    """

    chunks: dict[Column, bytes]
    edited: set[Column]
    other_files: dict[Path, bytes]
    cells: int
    payloads: int
    overwritten: int
    losses: Losses
    damage: list[str]


class Tile(abc.ABC):
    """A box of a region with the halo around it, on its way through a job's stages.

    Attributes:
        box: The cells that may be written.
        path: The file or folder that holds them, for messages.
        contents: The blocks of the box and its halo, once they are read.
        report: The region's.
        replaced: Chunks that are to be read from these bytes, in place of the file's.
    """

    contents: Contents

    def __init__(self, box: CellBox, path: Path, report: RelightReport) -> None:
        self.box, self.path, self.report = box, path, report
        self.replaced: Mapping[Column, bytes] = {}

    @abc.abstractmethod
    def read(self) -> bool:
        """Reads the blocks, and returns whether the box holds anything that can be written."""

    def spare(self, learnt: Collection[int], guessed: Collection[int]) -> None:
        """Leaves the game's light where ours is in doubt, or marks ours for the game to finish.

        It comes between `light` and `write`.

        Args:
            learnt: The ids whose definitions come from the stored light.
            guessed: Of those, the ones that it does not settle.
        """
        raise NotImplementedError

    @abc.abstractmethod
    def light(self, lighter: Lighter) -> None:
        """Computes the light that the format keeps."""

    @abc.abstractmethod
    def write(self) -> None:
        """Encodes the box with its new light, and hands what differs to the draft."""


class Draft(abc.ABC):
    """The next version of one region's files."""

    @abc.abstractmethod
    def tiles(self, size: int) -> Iterator[Tile]:
        """Yields the tiles that hold anything. Each must be done with before the next is taken."""

    @abc.abstractmethod
    def changed_files(self) -> Iterator[tuple[Path, bytes]]:
        """Yields each file that differs with its new bytes, in the order of publishing."""


Selection = Set[Column] | None
"""The chunks of a region that a job may write, or None for all of them."""
