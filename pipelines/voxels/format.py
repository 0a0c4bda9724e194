"""What a world knows of the kind of source that it came from."""

import enum
from typing import NamedTuple


class Game(enum.StrEnum):
    """The games whose files voxjax writes, and all others."""

    MINECRAFT = enum.auto()
    HYTALE = enum.auto()
    OTHER = enum.auto()


class Format(NamedTuple):
    """A kind of source. Code asks it for these traits, and never compares its name.

    Attributes:
        name: As `World.format` gives it.
        game: Whose names its blocks have, or None if they may be anyone's.
        is_build: Whether it is a single structure, which stands in open air.
        front: The yaw, in radians, of the side that its editor shows first.
        is_read_from_files: If so, an unloaded cell may hold a block that was not read.
    """

    name: str
    game: Game | None = None
    is_build: bool = False
    front: float = 0.0
    is_read_from_files: bool = True


ARRAY = Format("array", is_read_from_files=False)
