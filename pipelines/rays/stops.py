"""What stops a ray."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.world.block import Block

Stops = str | Sequence[str] | Callable[[Block], bool] | Sequence[bool] | NDArray[Any] | None

_KINDS: dict[str, Callable[[Block], bool]] = {
    "blocks": lambda block: not block.empty,
    "fluids": lambda block: block.fluid is not None,
}


def stop_mask(blocks: Sequence[Block], stops: Stops) -> NDArray[np.bool_]:
    """Returns a flag per block. Air never has one."""
    if callable(stops):
        return np.array([not block.is_air and bool(stops(block)) for block in blocks])
    given = np.atleast_1d("blocks" if stops is None else stops)
    if given.dtype.kind == "U" and set(given.tolist()) <= set(_KINDS):
        return stop_mask(blocks, lambda block: any(_KINDS[kind](block) for kind in given))
    if given.dtype == bool and given.shape == (len(blocks),):
        return given & stop_mask(blocks, lambda _: True)
    raise ValueError(
        "stops must be 'blocks', 'fluids', a tuple of both, a function of a Block, "
        f"or {len(blocks)} flags, not {stops!r}"
    )
