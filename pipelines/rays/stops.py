"""What stops a ray."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcore import BlockTable
from jaxcore.rays.types import encode_stops
from jaxcore.shapes import Trait
from pipelines.device.arrays import padded
from pipelines.voxels.block import Block

Stops = str | Sequence[str] | Callable[[Block], bool] | Sequence[bool] | np.ndarray | None

_KINDS = ("blocks", "fluids")


def stop_mask(blocks: Sequence[Block], stops: Stops, shapes: bool = True) -> NDArray[np.bool_]:
    """Returns a flag per block. Air never has one."""

    def is_of_kind(block: Block, kind: str) -> bool:
        if kind == "fluids":
            return block.fluid is not None
        return not block.empty and (block.shape.stops_rays or not shapes)

    if callable(stops):
        return np.array([not block.is_air and bool(stops(block)) for block in blocks])
    if kinds := _kinds_in(stops):
        return stop_mask(blocks, lambda block: any(is_of_kind(block, kind) for kind in kinds))
    given = np.atleast_1d(np.asarray(stops))
    if given.dtype == bool and given.shape == (len(blocks),):
        return given & stop_mask(blocks, lambda _: True)
    raise ValueError(
        "stops must be 'blocks', 'fluids', a tuple of both, a function of a Block, "
        f"or {len(blocks)} flags, not {stops!r}"
    )


def pack_stops(
    table: BlockTable, blocks: Sequence[Block], stops: Stops, shapes: bool
) -> np.ndarray:
    """Returns each state's `Stop`, given a table in NumPy. A stopping fluid fills its cell."""
    if stops is None and shapes:
        return np.asarray(table.stops)
    shaped = np.asarray(table.shapes.has(Trait.SHAPED)) & bool(shapes)
    if kinds := _kinds_in(stops):
        solid = table.stops != 0 if shapes else table.shapes.has(Trait.BLOCK)
        fluid = table.shapes.has(Trait.FLUID) & ("fluids" in kinds)
        return encode_stops((solid & ("blocks" in kinds)) | fluid, shaped & ~fluid)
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
    return kinds if kinds.issubset(_KINDS) else set()
