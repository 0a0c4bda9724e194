"""What stops a ray."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcore import BlockTable, Grid
from jaxcore.grid.types import with_colliders
from jaxcore.rays.cast import KINDS
from jaxcore.rays.types import encode_stops
from jaxcore.shapes import Trait
from pipelines.device.arrays import padded
from pipelines.support.typos import suggestion
from pipelines.voxels.block import Block, stops_projectiles

Stops = str | Collection[str] | Callable[[Block], bool] | Sequence[bool] | np.ndarray | None


def stop_mask(blocks: Sequence[Block], stops: Stops, shapes: bool = True) -> NDArray[np.bool_]:
    """Returns a flag per block. Air never has one."""

    def is_of_kind(block: Block, kind: str) -> bool:
        if kind == "fluids":
            return block.fluid is not None
        if kind == "colliders":
            return stops_projectiles(block)
        return not block.empty and (block.shape.stops_rays or not shapes)

    if callable(stops):
        return np.array([not block.is_air and bool(stops(block)) for block in blocks])
    if kinds := _kinds_in(stops):
        return stop_mask(blocks, lambda block: any(is_of_kind(block, kind) for kind in kinds))
    given = np.atleast_1d(np.asarray(stops))
    if given.dtype == bool and given.shape == (len(blocks),):
        return given & stop_mask(blocks, lambda _: True)
    raise ValueError(
        "stops must be 'blocks', 'colliders', 'fluids', a tuple of the last and another, "
        f"names of blocks, a function of a Block, or {len(blocks)} flags, not {stops!r}"
    )


def refuse_misspelt_kinds(names: Iterable[str], kinds: Collection[str]) -> None:
    """Refuses a list of blocks' names that holds a kind of stop, or what is nearly one."""
    for name in names:
        if name in kinds:
            raise ValueError(f"stops must be kinds such as {name!r} or names of blocks, not both")
        if hint := suggestion(name, kinds):
            raise ValueError(f"stops must be a kind or names of blocks, not {name!r}{hint}")


def with_stops(
    grid: Grid, table: BlockTable, blocks: Sequence[Block], stops: Stops, shapes: bool
) -> tuple[Grid, np.ndarray]:
    """Returns the grid to march through and each state's `Stop`, given its table in NumPy."""
    if meets_colliders(stops):
        grid, table = with_colliders(grid), table._replace(shapes=table.shapes.as_colliders())
    return grid, _pack_stops(table, blocks, stops, shapes)


def meets_colliders(stops: Stops) -> bool:
    return stops is not None and not callable(stops) and "colliders" in _kinds_in(stops)


def _pack_stops(
    table: BlockTable, blocks: Sequence[Block], stops: Stops, shapes: bool
) -> np.ndarray:
    """Returns each state's `Stop` for the public arguments `stops` and `shapes`.

    A fluid that stops rays fills its cell.
    """
    if stops is None and shapes:
        return np.asarray(table.stops)
    shaped = np.asarray(table.shapes.has(Trait.SHAPED)) & bool(shapes)
    if kinds := _kinds_in(stops):
        solid = table.stops != 0 if shapes else table.shapes.has(Trait.BLOCK)
        fluid = table.shapes.has(Trait.FLUID) & ("fluids" in kinds)
        colliding = table.shapes.has(Trait.PROJECTILES) & ("colliders" in kinds)
        return encode_stops((solid & ("blocks" in kinds)) | colliding | fluid, shaped & ~fluid)
    mask = stop_mask(blocks, stops, shapes)
    if fluids := {blocks[n].fluid for n in np.flatnonzero(mask).tolist() if blocks[n].empty}:
        shaped[: len(blocks)] &= np.array(
            [b.fluid is None or b.fluid not in fluids for b in blocks]
        )
    return encode_stops(padded(mask, len(shaped)), shaped)


def _kinds_in(stops: Any) -> set[str]:
    """Returns none if `stops` is of another form."""
    given = np.atleast_1d("blocks" if stops is None else stops)
    kinds = set(given.ravel().tolist()) if given.dtype.kind == "U" else set()
    if kinds >= {"blocks", "colliders"}:
        raise ValueError("a ray meets either outlines ('blocks') or 'colliders'; give one of them")
    return kinds if kinds.issubset(KINDS) else set()
