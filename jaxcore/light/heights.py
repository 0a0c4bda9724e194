"""The heightmap in `jax.numpy`."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32

from jaxcore.batching import map_in_turn
from jaxcore.light import materials
from jaxcore.light.types import (
    BOTTOM_FACE,
    NO_HEIGHT,
    NOT_A_BLOCK,
    LightTable,
    Opacity,
    SectionBatch,
)
from jaxcore.sections import SIDE, UNLOADED, section_at

Heights = Int32[Array, "32 32"]

LAYERS = np.arange(SIDE, dtype=np.int32)[None, :, None]


def column_heights(
    batch: SectionBatch, table: LightTable, stacks: Int32[Array, "column depth"]
) -> Int32[Array, "column 32 32"]:
    """Passes over sections of air, and those under a column that is shaded all over."""
    slots = jnp.where(stacks < 0, ~UNLOADED, batch.blocks.slots[stacks])
    floors = batch.keys[stacks, 1] * SIDE
    is_under = (jnp.roll(floors, 1, axis=1) == floors + SIDE).at[:, :1].set(False)
    ceilings = jnp.where(is_under, jnp.roll(slots, 1, axis=1), ~UNLOADED)
    is_open = _is_clear(table, slots) & (
        _is_clear(table, ceilings) | (not materials.has_shapes(table))
    )

    def descend(heights: Heights, section: tuple[Array, ...]) -> tuple[Heights, None]:
        slot, ceiling, floor, is_open = section

        def look() -> Heights:
            shades = _shades(batch, table, slot, ceiling)
            return jnp.maximum(heights, jnp.where(shades, floor + LAYERS, NO_HEIGHT).max(axis=1))

        return jax.lax.cond(is_open | (heights.min() > NO_HEIGHT), lambda: heights, look), None

    open_sky = jnp.full((SIDE, SIDE), NO_HEIGHT, jnp.int32)
    columns = slots, ceilings, floors, is_open
    return map_in_turn(lambda column: jax.lax.scan(descend, open_sky, column)[0], columns)


def _is_clear(table: LightTable, slots: Array) -> Array:
    ids = (~slots).astype(jnp.uint16)
    lets_through = materials.opacity_of(table, ids) >= Opacity.TRANSPARENT.value
    return (slots < 0) & lets_through & ~materials.is_shaped(table, ids)


def _shades(
    batch: SectionBatch, table: LightTable, slot: Array, ceiling: Array
) -> Bool[Array, "x y z"]:
    ids = section_at(batch.blocks, slot)
    opacity = materials.opacity_of(table, ids)
    shades = opacity < Opacity.TRANSPARENT.value
    if not materials.has_shapes(table):
        return shades
    over = jnp.concatenate([ids[:, 1:], section_at(batch.blocks, ceiling)[:, :1]], axis=1)
    return shades | materials.seals(table, over, BOTTOM_FACE, ids) & (opacity != NOT_A_BLOCK)
