"""The broad phase: points sorted by the cube of space that they lie in."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, UInt32

Carry = TypeVar("Carry")

AT_ONCE = 16  # candidates
_WIDEST = 2.0**30
# Cubes that follow along z have keys that follow. Keys that clash only bring more candidates.
_WEIGHTS = np.array([0x9E3779B1, 0x85EBCA77, 1], np.uint32)
_ROWS_AROUND = np.array([(x, y, -1) for x in (-1, 0, 1) for y in (-1, 0, 1)], np.int32)


class Neighbours(NamedTuple):
    side: Int32[Array, ""]  # of a cube, in cells
    keys: UInt32[Array, " point"]  # ascending
    order: Int32[Array, " point"]  # which point has each key

    @classmethod
    def of(cls, cells: Int32[Array, "point 3"], radius: Float[Array, ""]) -> "Neighbours":
        """Takes at least one point, and the largest radius that will be asked for."""
        side = jnp.ceil(jnp.clip(jnp.nan_to_num(radius), 1, _WIDEST)).astype(jnp.int32)
        return cls(side, *jax.lax.sort_key_val(_keys(cells // side), _count(len(cells))))

    def fold(
        self,
        cell: Int32[Array, "3"],
        wanted: Bool[Array, ""],
        visit: Callable[[Carry, Int32[Array, " some"]], Carry],
        carry: Carry,
    ) -> Carry:
        """Hands `visit` every point that may be within the radius of a cell, some at a time.

        It may be handed others too, and any of them more than once.
        """
        firsts, size = _keys((cell // self.side)[None] + _ROWS_AROUND), len(self.keys)
        starts, ends = jnp.searchsorted(self.keys, jnp.stack([firsts, firsts + 3])).astype(
            jnp.int32
        )
        counts = jnp.where(firsts + 3 < firsts, ends + size, ends) - starts  # keys wrap around
        before = jnp.cumsum(counts) - counts

        def visit_some(turn: Int32[Array, ""], carry: Carry) -> Carry:
            numbers = turn * AT_ONCE + _count(AT_ONCE)
            rows = jnp.sum(numbers[:, None] >= before[None, 1:], axis=1)
            return visit(carry, self.order[((starts - before)[rows] + numbers) % size])

        turns = jnp.where(wanted, -(-jnp.sum(counts, dtype=jnp.int32) // AT_ONCE), 0)
        return jax.lax.fori_loop(0, turns, visit_some, carry)


def _keys(cubes: Int32[Array, "cube 3"]) -> UInt32[Array, " cube"]:
    return jnp.sum(cubes.astype(jnp.uint32) * _WEIGHTS[None], axis=1, dtype=jnp.uint32)


def _count(size: int) -> Int32[Array, " size"]:
    return jnp.arange(size, dtype=jnp.int32)
