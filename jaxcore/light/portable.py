"""The light kernels in `jax.numpy`: they pack cells into bit planes, flood those, and unpack.

A batch is given a dark section at either end, of which the first stands for every absent one.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import map_in_turn
from jaxcore.light import borders, materials, planes
from jaxcore.light.flood import Medium, flood
from jaxcore.light.heights import LAYERS
from jaxcore.light.planes import Packed, Plane, Planes, plane_of, union
from jaxcore.light.types import (
    IMPASSABLE,
    NOT_A_BLOCK,
    SKY_SHIFT,
    LightTable,
    SectionBatch,
    Sky,
    Skyline,
)
from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED, Sections, expand, section_at

# A block's 16 bits are its lamp's, then two for its opacity, and then these.
_ABSENT_BIT, _SHAPED_BIT = 14, 15


def local_light(batch: SectionBatch, table: LightTable, skyline: Skyline) -> Sections:
    return _from_lamps_and_sky(batch, table, skyline, across_borders=False)


def seamless_light(batch: SectionBatch, table: LightTable, skyline: Skyline) -> Sections:
    return _from_lamps_and_sky(batch, table, skyline, across_borders=True)


def global_light(batch: SectionBatch, table: LightTable, local: Sections) -> Sections:
    raised = borders.take_hops(batch, table, expand(batch.blocks), expand(local))
    seeds = _with_ends(map_in_turn(planes.to_planes, raised))
    medium = _medium(batch, table, _pack_blocks(batch, table), across_borders=False)
    return _unpack(flood(medium, seeds))


def _from_lamps_and_sky(
    batch: SectionBatch, table: LightTable, skyline: Skyline, across_borders: bool
) -> Sections:
    blocks = _pack_blocks(batch, table)
    sunlit = _sunlit(batch, table, skyline, not across_borders) & ~plane_of(blocks, _ABSENT_BIT)
    medium = _medium(batch, table, blocks, across_borders)
    return _unpack(flood(medium, blocks, sunlit))


def _with_ends(rows: AnyArray, fill: int = 0) -> Array:
    return jnp.pad(rows, [(1, 1)] + [(0, 0)] * (rows.ndim - 1), constant_values=fill)


def _pack_blocks(batch: SectionBatch, table: LightTable) -> Packed:
    count = min(len(table.opacity), UNLOADED) + 1  # with one that is absent
    ids = jnp.arange(count, dtype=np.uint16)
    opacity = materials.opacity_of(table, ids).astype(jnp.uint32)
    emission = materials.emission_of(table, ids) % (1 << SKY_SHIFT)
    lamps = jnp.where(opacity == NOT_A_BLOCK, 0, emission).astype(jnp.uint32)
    shaped = materials.is_shaped(table, ids).astype(jnp.uint32)
    words = lamps | opacity << SKY_SHIFT | shaped << _SHAPED_BIT

    def word_of(ids: Array) -> Array:
        return words.at[ids.astype(jnp.int32)].get(mode="clip", wrap_negative_indices=False)

    def pack(slot: Int32[Array, ""]) -> Planes:
        return jax.lax.cond(
            slot < 0,
            lambda: planes.uniform_planes(word_of(~slot)),
            lambda: planes.to_planes(batch.blocks.cells[slot], word_of),
        )

    return map_in_turn(pack, _with_ends(batch.blocks.slots, ~UNLOADED))


def _sunlit(
    batch: SectionBatch, table: LightTable, skyline: Skyline, whole_columns_if_empty: bool
) -> Plane:
    if table.rules.sky == Sky.NONE:
        return jnp.zeros(((len(batch.keys) + 2) * SIDE, SIDE), jnp.uint32)
    heights = skyline.heights[skyline.columns] - batch.keys[:, 1, None, None] * SIDE
    lowest = heights + int(table.rules.sky == Sky.ABOVE_TOP_BLOCK)
    if whole_columns_if_empty:

        def is_empty(slot: Int32[Array, ""]) -> Array:
            ids = section_at(batch.blocks, slot)
            return jnp.all((ids == 0) | (materials.opacity_of(table, ids) == NOT_A_BLOCK))

        empty = map_in_turn(is_empty, jnp.asarray(batch.blocks.slots))[:, None, None]
        lowest = jnp.where(empty, jnp.where(heights < 0, 0, SIDE), lowest)
    lowest = _with_ends(lowest)
    bits = ((lowest[:, x, None] <= LAYERS).astype(jnp.uint32) << x for x in range(SIDE))
    return union(bits).reshape(-1, SIDE)


def _medium(batch: SectionBatch, table: LightTable, blocks: Packed, across_borders: bool) -> Medium:
    low, high, absent = (plane_of(blocks, bit) for bit in range(SKY_SHIFT, _ABSENT_BIT + 1))
    of_opacity = [~(low | high | absent), low & ~high, high & ~low, low & high]

    def by_cost(costs: tuple[int, ...]) -> dict[int, Plane]:
        pairs = list(zip(costs, of_opacity, strict=True))
        payable = sorted(set(costs) - {IMPASSABLE})
        return {cost: union(cells for own, cells in pairs if own == cost) for cost in payable}

    sides = jnp.stack([borders.neighbour_at(batch, borders.offset_of(face)) for face in range(6)])
    sides = _with_ends(sides.T + 1).T * int(across_borders)
    neighbours, open_faces = planes.neighbour_rows(sides), None
    if materials.has_shapes(table):
        open_faces = []
        for axis, sealed in enumerate(_sealed_faces(batch, table, blocks, sides[1::2])):
            open_faces += [~planes.beyond_face(sealed, 2 * axis, neighbours), ~sealed]
    return Medium(by_cost(table.rules.leave), by_cost(table.rules.enter), neighbours, open_faces)


def _sealed_faces(
    batch: SectionBatch, table: LightTable, blocks: Packed, upper: Int32[Array, "3 section"]
) -> list[Plane]:
    """Returns the cells whose faces towards +x, +y and +z are sealed. Few sections have any."""
    slots = _with_ends(batch.blocks.slots, ~UNLOADED)
    has_shapes = jnp.max(blocks[:, _SHAPED_BIT], axis=1) != 0

    def find(slot: Array, beyond: Array) -> Planes:
        ids, bits = section_at(batch.blocks, slot), []
        for axis in range(3):
            both = jnp.concatenate([ids, section_at(batch.blocks, beyond[axis])], axis)
            following = jax.lax.slice_in_dim(both, 1, SIDE + 1, axis=axis)
            bits.append(materials.seals(table, ids, 2 * axis + 1, following).astype("u4") << axis)
        return planes.to_planes(union(bits))[:3]

    is_wanted = has_shapes | jnp.any(has_shapes[upper], axis=0)
    sealed = _map_where(is_wanted, find, slots, slots[upper].T)
    return [plane_of(sealed, axis) for axis in range(3)]


def _map_where(is_wanted: Array, function: Callable[..., Array], *rows: Array) -> Array:
    """Maps `function` over the rows where `is_wanted`, and returns zeros for the rest."""

    def one(row: tuple[Array, ...]) -> Array:
        like = jax.eval_shape(function, *row[1:])
        return jax.lax.cond(row[0], function, lambda *_: jnp.zeros_like(like), *row[1:])

    return map_in_turn(one, (is_wanted, *rows))


def _unpack(light: Packed) -> Sections:
    bits = light[1:-1, :, 0] & 1
    varies = jnp.max(union(light[1:-1, n] ^ -bits[:, n, None] for n in range(16)), axis=1) != 0
    places = jnp.arange(len(bits), dtype=jnp.int32)
    cells = _map_where(varies, lambda place: planes.to_cells(light[place + 1]), places)
    values = union(bits[:, n] << n for n in range(16)).astype(jnp.int32)
    return Sections(jnp.where(varies, places, ~values), cells.reshape(-1, *SECTION_SHAPE))
