"""Reads across the borders of sections, cell by cell."""

import itertools

import jax.numpy as jnp
from jaxtyping import Array, Int32, UInt16

from jaxcore.light import materials
from jaxcore.light.types import LightTable, SectionBatch
from jaxcore.sections import UNLOADED

Cells = UInt16[Array, "section x y z"]
Offset = tuple[int, ...]

_TOWARDS = {-1: slice(None, 1), 0: slice(None), 1: slice(-1, None)}


def offset_of(face: int) -> Offset:
    return tuple((2 * (face % 2) - 1) * (axis == face // 2) for axis in range(3))


def neighbour_at(batch: SectionBatch, offset: Offset) -> Int32[Array, " section"]:
    x, y, z = offset
    return jnp.asarray(batch.neighbours)[:, x + 1, y + 1, z + 1]


def _rim(offset: Offset) -> tuple[slice, ...]:
    """Returns the index of the cells that touch the neighbour at `offset`."""
    return (slice(None), *(_TOWARDS[step] for step in offset))


def _touching(
    batch: SectionBatch, cells: Cells, offset: Offset, missing: int
) -> UInt16[Array, "section _ _ _"]:
    """Returns the cells of the neighbour at `offset` that touch each section."""
    neighbours = neighbour_at(batch, offset)
    theirs = cells[_rim(tuple(-step for step in offset))][jnp.maximum(neighbours, 0)]
    return jnp.where(neighbours[:, None, None, None] >= 0, theirs, missing)


def take_hops(batch: SectionBatch, table: LightTable, ids: Cells, local: Cells) -> Cells:
    """Returns `local` with each rim cell raised to what the 26 neighbours' local light offers it.

    A hop over an edge costs one level more than a step, and one over a corner two, whatever lies
    between.
    """
    raised = local
    for offset in itertools.product((-1, 0, 1), repeat=3):
        diagonal = sum(step != 0 for step in offset) - 1
        if diagonal < 0:
            continue
        rim, sources = _rim(offset), _touching(batch, ids, offset, UNLOADED)
        cost = materials.cost_of(table.rules.leave, materials.opacity_of(table, sources))
        cost += materials.cost_of(table.rules.enter, materials.opacity_of(table, ids[rim]))
        offered = _touching(batch, local, offset, 0)
        if diagonal == 0:
            face = [offset_of(face) for face in range(6)].index(offset)
            offered = jnp.where(materials.seals(table, ids[rim], face, sources), 0, offered)
        raised = raised.at[rim].set(_brighter(raised[rim], offered, cost + diagonal))
    return raised


def _brighter(held: Cells, offered: Cells, cost: Int32[Array, "section x y z"]) -> Cells:
    ours, theirs = held.astype(jnp.int32), offered.astype(jnp.int32)
    channels = (
        jnp.maximum(ours >> shift & 15, (theirs >> shift & 15) - cost) << shift
        for shift in (0, 4, 8, 12)
    )
    return jnp.asarray(sum(channels), jnp.uint16)
