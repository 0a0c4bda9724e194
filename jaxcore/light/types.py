"""What the light kernels take: rules, a table of blocks, a batch of sections and their heights."""

from __future__ import annotations

import dataclasses
import enum
from typing import NamedTuple

import jax
from jaxtyping import Bool, Int32, UInt8, UInt16

from jaxcore.arrays import AnyArray
from jaxcore.sections import Sections

FULL_LEVEL = 15
SKY_SHIFT = 12
FULL_SKY = FULL_LEVEL << SKY_SHIFT

IMPASSABLE = 15
"""A cost that no light can pay."""

NO_HEIGHT = -(2**30)
"""The height of a column in which nothing shades the sky."""

NOT_A_BLOCK = 4
"""The opacity of unloaded cells and of the rows that pad a table."""

BOTTOM_FACE = 2


class Channel(enum.IntEnum):
    """The four channels of light, by their numbers: each has four bits of packed light."""

    RED = 0
    GREEN = 1
    BLUE = 2
    SKY = 3


class Opacity(enum.IntEnum):
    """How a block treats light. The rules say what each kind costs; all but the last shade sky."""

    SOLID = 0
    SEMITRANSPARENT = 1
    CUTOUT = 2
    TRANSPARENT = 3


class Sky(enum.IntEnum):
    """Which cells of a column start with full sky light."""

    NONE = 0
    FROM_TOP_BLOCK = 1
    """The highest cell that shades the sky, and all above it."""
    ABOVE_TOP_BLOCK = 2
    """All above the highest cell that shades the sky."""


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class LightRules:
    """How light spreads: a step arrives with `level - leave[from] - enter[to]`.

    Attributes:
        leave: The cost of leaving each `Opacity`, from 1 to 15. Nothing passes a cost of 15.
        enter: The cost of entering each `Opacity`, from 0 to 15.
        sky: How sky light is seeded.
        name: Says whose rules these are.
        reads_block_states: Whether a world takes a block's name for one of Minecraft's states,
            such as `"oak_slab[type=top]"`. Otherwise a name is a solid cube.
        allows_flood: Whether the Hytale server's `flood` calculation may be used.
    """

    leave: tuple[int, ...]
    enter: tuple[int, ...]
    sky: Sky = Sky.FROM_TOP_BLOCK
    name: str = "custom"
    _: dataclasses.KW_ONLY
    reads_block_states: bool = False
    allows_flood: bool = True

    def __post_init__(self) -> None:
        for field, lowest in (("leave", 1), ("enter", 0)):
            costs = tuple(getattr(self, field))
            allowed = range(lowest, IMPASSABLE + 1)
            if len(costs) != len(Opacity) or any(cost not in allowed for cost in costs):
                raise ValueError(
                    f"{field} needs four whole costs from {lowest} to {IMPASSABLE}, not {costs}"
                )
            object.__setattr__(self, field, tuple(map(int, costs)))
        object.__setattr__(self, "sky", Sky(self.sky))


class LightTable(NamedTuple):
    """What each block id does to light. Ids beyond the table count as unloaded.

    Attributes:
        opacity: An `Opacity`.
        emission: Packed light, without sky.
        faces: For the sides -x, +x, -y, +y, -z, +z, the number of the part that the block's shape
            covers. Number 0 covers nothing.
        sealed: Whether two such parts together cover a whole side. It is symmetric.
        rules: The costs of each opacity.
    """

    opacity: UInt8[AnyArray, " state"]
    emission: UInt16[AnyArray, " state"]
    faces: UInt8[AnyArray, "state 6"]
    sealed: Bool[AnyArray, "face face"]
    rules: LightRules


class SectionBatch(NamedTuple):
    """Sections to light together. Nothing passes through a section that is not in the batch.

    Attributes:
        keys: Each section's lowest cell divided by 32.
        neighbours: Each section's surroundings as places in this batch, or -1, indexed by the
            offset in x, y and z plus one.
        blocks: Their block ids.
    """

    keys: Int32[AnyArray, "section 3"]
    neighbours: Int32[AnyArray, "section 3 3 3"]
    blocks: Sections


class Skyline(NamedTuple):
    """The heightmap over a batch of sections.

    Attributes:
        heights: The y of the highest cell that shades the sky, indexed `[column, x, z]`.
        columns: Each section's place in `heights`.
    """

    heights: Int32[AnyArray, "column 32 32"]
    columns: Int32[AnyArray, " section"]
