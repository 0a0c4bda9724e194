"""Looks up what cells do to light."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32, UInt8, UInt16

from jaxcore.arrays import AnyArray
from jaxcore.light.types import IMPASSABLE, NOT_A_BLOCK, LightTable
from jaxcore.sections import UNLOADED


def _look_up(column: AnyArray, ids: UInt16[Array, "*cell"], missing: int) -> Array:
    rows = jnp.pad(column[:UNLOADED], (0, 1), constant_values=missing)
    return rows.at[ids.astype(jnp.int32)].get(mode="clip", wrap_negative_indices=False)


def opacity_of(table: LightTable, ids: UInt16[Array, "*cell"]) -> UInt8[Array, "*cell"]:
    return jnp.minimum(_look_up(table.opacity, ids, NOT_A_BLOCK), NOT_A_BLOCK)


def emission_of(table: LightTable, ids: UInt16[Array, "*cell"]) -> UInt16[Array, "*cell"]:
    return _look_up(table.emission, ids, 0)


def face_of(table: LightTable, ids: UInt16[Array, "*cell"], face: int) -> UInt8[Array, "*cell"]:
    return _look_up(table.faces[:, face], ids, 0)


def cost_of(costs: tuple[int, ...], opacity: UInt8[Array, "*cell"]) -> Int32[Array, "*cell"]:
    return jnp.asarray(np.array([*costs, IMPASSABLE], np.int32))[opacity]


def has_shapes(table: LightTable) -> bool:
    return len(table.sealed) > 1


def seals(
    table: LightTable, ids: UInt16[Array, "*cell"], face: int, beyond: UInt16[Array, "*cell"]
) -> Bool[Array, "*cell"]:
    """Returns whether the shapes of `ids` and of the cells `beyond` their `face` close it."""
    if not has_shapes(table):
        return jnp.zeros(ids.shape, bool)
    return jnp.asarray(table.sealed)[face_of(table, ids, face), face_of(table, beyond, face ^ 1)]


def is_shaped(table: LightTable, ids: UInt16[Array, "*cell"]) -> Bool[Array, "*cell"]:
    return _look_up(jnp.max(table.faces, axis=1), ids, 0) != 0
