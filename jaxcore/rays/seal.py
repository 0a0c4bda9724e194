"""Whether a step through an edge or a corner squeezes between blocks."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32

from jaxcore.rays.outcome import face_of
from jaxcore.rays.pieces import ShapeEntry


def find_seal(
    cell: Int32[Array, "3"],
    stepped: Bool[Array, "3"],
    touch: Callable[[Int32[Array, "3"]], tuple[Int32[Array, ""], ShapeEntry]],
) -> tuple[Array, ...]:
    """Returns whether it does, and the mirrored cell, the block and the face that the ray hits.

    It does when every way into `cell` that takes the `stepped` axes one at a time meets a block.
    The ray then hits the first block on the way that takes them in ascending order. `touch` gives
    a cell's block, and an entry if that comes up to the ray.
    """
    axes = np.eye(3, dtype=np.int32)
    # Such a way passes the cell after its first axis, and then the cell before its last.
    before = cell - stepped.astype(jnp.int32)
    between = jnp.concatenate([before[None] + axes, cell[None] - axes])
    blocks, entries = jax.vmap(touch)(between)
    stops = entries.time < jnp.inf
    ways = (stepped & ~stops[:3])[:, None] & (stepped & ~stops[3:])[None, :] & (axes == 0)

    first = jnp.argmax(stepped).astype(jnp.int32)
    place, face = jnp.where(stops[first], first, 5), jnp.where(stops[first], first, 1)
    face = face_of(ShapeEntry(entries.time[place], entries.plane[place]), face)
    return ~jnp.any(ways), between[place], blocks[place], face
