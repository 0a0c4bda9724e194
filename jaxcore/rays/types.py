"""What goes into the ray march and what comes out of it."""

import enum
from typing import Any, NamedTuple

from jaxtyping import Array, Float, Int32

from jaxcore.batching import count_rows
from jaxcore.reprs import readable


class RayStatus(enum.IntEnum):
    """How a ray ended."""

    HIT = 0
    OUT_OF_RANGE = 1
    LEFT_WORLD = 2
    """It passed out of the world's bounds, or its path never meets them."""
    UNLOADED = 3
    """It passed from loaded cells into unloaded ones within the bounds."""
    INVALID = 4
    """It has a part that is not finite, no direction, a negative range or too far an origin."""


@readable(status=RayStatus)
class Hits(NamedTuple):
    """What each ray met. The fields are NumPy or device arrays, as the rays were.

    Attributes:
        status: A `RayStatus`.
        distance: In blocks, whatever the direction's length. `inf` for a miss.
        point: Where the ray enters the block, exactly on its face. The origin for a miss.
        cell: The cell that was hit. Zero for a miss.
        normal: Of the face that was hit, of length 1. Zero for a miss and a start inside a block.
        block: The id of the block that was hit. Zero, which is air, for a miss.
    """

    status: Any
    distance: Any
    point: Any
    cell: Any
    normal: Any
    block: Any

    @property
    def hit(self) -> Any:
        """Whether each ray hit a block."""
        return self.status == RayStatus.HIT.value


class Rays(NamedTuple):
    """A flat batch of rays. A field with a single row serves all of them."""

    origins: Float[Array, "#ray 3"]  # relative to the origin cells
    origin_cells: Int32[Array, "#ray 3"]
    directions: Float[Array, "#ray 3"]
    ranges: Float[Array, " #ray"]

    @property
    def size(self) -> int:
        return count_rows(self)


class Stop(enum.IntEnum):
    """What a block state is to a ray. The march takes one of these for each."""

    NOTHING = 0
    CUBE = 1
    SHAPE = 2


def encode_stops(stops: Any, shaped: Any) -> Any:
    """Returns each state's `Stop` from two flags per state, in NumPy or JAX arrays."""
    return stops.astype("uint8") << shaped.astype("uint8")


class MarchOptions(NamedTuple):
    """The choices that a march is compiled for."""

    through_unloaded: bool = False
    seal_diagonals: bool = False
    range_is_fraction: bool = False  # of the direction's length, for segments
    status_only: bool = False  # for lines of sight; the other fields of the result have no rows
    backend: str | None = None
