"""What goes into the ray march and what comes out of it."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jaxtyping import Bool, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import count_rows
from jaxcore.rays.columns import Column, hit_columns
from jaxcore.reprs import readable
from jaxcore.results import by_rows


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


class _HitFields(NamedTuple):
    status: Int32[AnyArray, "*batch"]
    distance: Float[AnyArray, "*hit"]
    point: Float[AnyArray, "*hit 3"]
    cell: Int32[AnyArray, "*hit 3"]
    normal: Float[AnyArray, "*hit 3"]
    block: Int32[AnyArray, "*hit"]


@readable(status=RayStatus)
@by_rows
class Hits(_HitFields):
    """What each ray met, as a named tuple of NumPy or device arrays, whichever the rays were.

    Attributes:
        status: `[...]`, a `RayStatus`.
        distance: `[...]`, in blocks, whatever the direction's length. `inf` for a miss.
        point: `[..., 3]`, where the ray enters the block, exactly on its face. For a miss, the
            ray's origin.
        cell: `[..., 3]`, the cell that was hit. Zero for a miss.
        normal: `[..., 3]`, the unit normal of the face that was hit. Zero for a miss, and for a
            start inside a block.
        block: `[...]`, the id of the block that was hit. Zero, which is air, for a miss.
    """

    _names: Sequence[str] | None = None  # beside the fields, so that it is no part of the pytree

    @property
    def hit(self) -> Bool[AnyArray, "*batch"]:
        """Whether each ray hit a block."""
        return self.status == RayStatus.HIT.value

    def with_names(self, names: Sequence[str]) -> Hits:
        """Returns the same hits, with the block names that `columns` gives by default.

        Args:
            names: The name of each block id, such as `World.block_names`.

        Returns:
            Hits that share these arrays.
        """
        named = tuple.__new__(Hits, self)
        named._names = names
        return named

    def _replace(self, **fields: AnyArray) -> Hits:
        """Changes some fields, and keeps the blocks' names."""
        changed = Hits(**(self._asdict() | fields))
        changed._names = self._names
        return changed

    def columns(
        self, *wanted: str | Sequence[str], names: Sequence[str] | None = None
    ) -> dict[str, Column]:
        """Returns the hits as flat columns, ready for `pandas.DataFrame` or `pyarrow.table`.

        Args:
            *wanted: The columns to make, one by one or as a list. The default is all.
            names: The name of each block id. Hits that come straight from a `World` know them;
                for those out of a kernel, give `world.block_names`.

        Returns:
            `hit`, `status`, `distance`, `px`, `py`, `pz` (the point), `cx`, `cy`, `cz` (the cell),
            `nx`, `ny`, `nz` (the normal), `block` and, if the names are known, `name`. With pandas
            installed, `status` and `name` are categories.

        Examples:
            >>> world = vx.World.from_array([[[0, 0, 1]]], ["air", "stone"])
            >>> hits = world.raycast((0.5, 0.5, 0.5), [(0, 0, 1), (0, 1, 0)])
            >>> {key: list(column) for key, column in hits.columns("name", "status").items()}
            {'name': ['stone', ''], 'status': ['hit', 'left_world']}
        """
        statuses = [status.name.lower() for status in RayStatus]
        fields = self._asdict() | {"hit": self.hit}
        return hit_columns(fields, wanted, statuses, self._names if names is None else names)


@readable()
@by_rows
class CellCounts(NamedTuple):
    """How many rays met each cell of a box, as an occupancy map needs.

    Attributes:
        passed: `[x, y, z]`, the rays that entered the cell and did not end on a block in it.
        ended: `[x, y, z]`, the rays that hit a block in the cell.
    """

    passed: Int32[AnyArray, "x y z"]
    ended: Int32[AnyArray, "x y z"]


class Rays(NamedTuple):
    """A flat batch of rays. A field with a single row serves all of them."""

    origins: Float[AnyArray, "#ray 3"]  # relative to the origin cells
    origin_cells: Int32[AnyArray, "#ray 3"]
    directions: Float[AnyArray, "#ray 3"]
    ranges: Float[AnyArray, " #ray"]

    @property
    def size(self) -> int:
        return count_rows(self)

    @property
    def vectors(self) -> tuple[AnyArray, AnyArray, AnyArray]:
        """The fields that have three numbers for each ray."""
        return self.origins, self.origin_cells, self.directions

    def map(
        self, vector: Callable[[AnyArray], AnyArray], scalar: Callable[[AnyArray], AnyArray]
    ) -> Rays:
        """Applies one function to each of the `vectors`, and another to the ranges."""
        return Rays(
            origins=vector(self.origins),
            origin_cells=vector(self.origin_cells),
            directions=vector(self.directions),
            ranges=scalar(self.ranges),
        )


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

    @property
    def has_details(self) -> bool:
        return not self.status_only
