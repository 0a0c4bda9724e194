"""The light kernels in `jax.numpy`: bit planes, flooded level by level from 15 down."""

import functools
import operator
from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32, UInt8

from jaxcore.light import borders, materials, planes
from jaxcore.light.borders import Cells
from jaxcore.light.planes import Digits, Plane
from jaxcore.light.types import (
    BOTTOM_FACE,
    FULL_LEVEL,
    FULL_SKY,
    IMPASSABLE,
    NO_HEIGHT,
    NOT_A_BLOCK,
    LightTable,
    Opacity,
    SectionBatch,
    Sky,
    Skyline,
)
from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED, Sections, compact, expand

_LAYERS = np.arange(SIDE, dtype=np.int32)[None, None, :, None]


def column_heights(
    batch: SectionBatch, table: LightTable, stacks: Int32[Array, "column depth"]
) -> Int32[Array, "column 32 32"]:
    def descend(above: tuple[Array, ...], sections: Array) -> tuple[tuple[Array, ...], None]:
        heights, lowest_ids, lowest_floor = above
        slots = jnp.where(sections < 0, ~UNLOADED, batch.blocks.slots[sections])
        ids = expand(batch.blocks._replace(slots=slots))
        floor = batch.keys[sections, 1][:, None, None, None] * SIDE
        ceiling = jnp.where(lowest_floor == floor + SIDE, lowest_ids, UNLOADED)
        over = jnp.concatenate([ids[:, :, 1:], ceiling], axis=2)
        opacity = materials.opacity_of(table, ids)
        sealed = materials.seals(table, over, BOTTOM_FACE, ids) & (opacity != NOT_A_BLOCK)
        shades = (opacity < Opacity.TRANSPARENT.value) | sealed
        tops = jnp.max(jnp.where(shades, floor + _LAYERS, NO_HEIGHT), axis=2)
        return (jnp.maximum(heights, tops), ids[:, :, :1], floor), None

    columns = len(stacks)
    open_sky: tuple[Array, ...] = (
        jnp.full((columns, SIDE, SIDE), NO_HEIGHT, jnp.int32),
        jnp.full((columns, SIDE, 1, SIDE), UNLOADED, jnp.uint16),
        jnp.zeros((columns, 1, 1, 1), jnp.int32),
    )
    return jax.lax.scan(descend, open_sky, stacks.T)[0][0]


def local_light(batch: SectionBatch, table: LightTable, skyline: Skyline) -> Sections:
    ids = expand(batch.blocks)
    seeds = _seeds(batch, table, ids, skyline, whole_columns_if_empty=True)
    return _flood(batch, table, ids, seeds, across_borders=False)


def global_light(batch: SectionBatch, table: LightTable, local: Sections) -> Sections:
    ids = expand(batch.blocks)
    seeds = borders.take_hops(batch, table, ids, expand(local))
    return _flood(batch, table, ids, seeds, across_borders=False)


def seamless_light(batch: SectionBatch, table: LightTable, skyline: Skyline) -> Sections:
    ids = expand(batch.blocks)
    seeds = _seeds(batch, table, ids, skyline, whole_columns_if_empty=False)
    return _flood(batch, table, ids, seeds, across_borders=True)


def _seeds(
    batch: SectionBatch,
    table: LightTable,
    ids: Cells,
    skyline: Skyline,
    whole_columns_if_empty: bool,
) -> Cells:
    loaded = materials.opacity_of(table, ids) != NOT_A_BLOCK
    seeds = materials.emission_of(table, ids)
    if table.rules.sky != Sky.NONE:
        heights = skyline.heights[skyline.columns][:, :, None, :]
        floors = batch.keys[:, 1, None, None, None] * SIDE
        sunlit = floors + _LAYERS >= heights + int(table.rules.sky == Sky.ABOVE_TOP_BLOCK)
        if whole_columns_if_empty:
            empty = jnp.all((ids == 0) | ~loaded, axis=(1, 2, 3), keepdims=True)
            sunlit = jnp.where(empty, floors > heights, sunlit)
        seeds = jnp.where(sunlit, seeds | FULL_SKY, seeds)
    return jnp.where(loaded, seeds, 0)


class _Front(NamedTuple):
    """The flood between two levels. Histories begin with the level just done."""

    reached: tuple[Plane, ...]  # the cells at that level or above
    offered: tuple[Plane, ...]  # the cells to which a neighbour offers that level or more
    digits: Digits


def _flood(
    batch: SectionBatch, table: LightTable, ids: Cells, seeds: Cells, across_borders: bool
) -> Sections:
    opacity = materials.opacity_of(table, ids)
    leave, enter = (
        _cells_by_cost(costs, opacity) for costs in (table.rules.leave, table.rules.enter)
    )
    sides = [
        borders.neighbour_at(batch, borders.offset_of(face)) if across_borders else None
        for face in range(6)
    ]
    open_faces = _open_faces(batch, table, ids, sides)
    seed_digits = planes.to_digits(seeds)
    nothing = jnp.zeros_like(seed_digits[0])

    def merge(parts: Iterable[Plane]) -> Plane:
        return functools.reduce(operator.or_, parts, nothing)

    def settle(front: _Front, level: Array) -> tuple[_Front, None]:
        leaving = merge(front.reached[cost - 1] & cells for cost, cells in leave.items())
        arriving = (planes.beyond_face(leaving, face, sides[face]) for face in range(6))
        offered = (merge(map(operator.and_, arriving, open_faces)), *front.offered)
        entering = merge(offered[cost] & cells for cost, cells in enter.items())
        reached = entering | planes.at_least(seed_digits, level)
        masks = planes.digit_masks(level)[:, None, None, None, None]
        digits = front.digits | masks & (reached & ~front.reached[0])[None]
        return _Front((reached, *front.reached[:-1]), offered[:-1], digits), None

    dark = _Front(
        reached=(nothing,) * max(leave, default=1),
        offered=(nothing,) * max(enter, default=0),
        digits=jnp.zeros_like(seed_digits),
    )
    front, _ = jax.lax.scan(settle, dark, jnp.arange(FULL_LEVEL, 0, -1, dtype=jnp.int32))
    return compact(planes.from_digits(front.digits))


def _cells_by_cost(costs: tuple[int, ...], opacity: UInt8[Array, "*cell"]) -> dict[int, Plane]:
    cost_per_cell = materials.cost_of(costs, opacity)
    payable = sorted(set(costs) - {IMPASSABLE})
    return {cost: planes.to_plane(cost_per_cell == cost)[None] for cost in payable}


def _open_faces(
    batch: SectionBatch, table: LightTable, ids: Cells, sides: list[Array | None]
) -> list[Plane]:
    """Returns for each side the cells whose face there is not sealed."""
    if not materials.has_shapes(table):
        return [~jnp.zeros((1, 1, *SECTION_SHAPE[:2]), jnp.uint32)] * 6
    faces = []
    for upper in (1, 3, 5):
        sealed = materials.seals(table, ids, upper, borders.ids_beyond(batch, ids, upper))
        plane = planes.to_plane(sealed)[None]
        faces += [~planes.beyond_face(plane, upper - 1, sides[upper - 1]), ~plane]
    return faces
