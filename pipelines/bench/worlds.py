"""Many small worlds that are edited, lit and seen inside one `jit`."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxcore
from jaxcore import BlockTable, Grid, Opacity
from jaxcore.arrays import AnyArray
from pipelines.voxels.block import Block
from pipelines.world.world import World

BLOCKS = (
    Block("air", Opacity.TRANSPARENT),
    Block("stone"),
    Block("lamp", Opacity.TRANSPARENT, (14, 10, 5)),
)

_SHAPE, _EYE, _RAYS, _RANGE = (32, 16, 32), (16.3, 13.5, 16.2), 1024, 24.0


class Actions(NamedTuple):
    """For each step, a cell, its new block, and the directions in which to look."""

    cell: AnyArray
    block: AnyArray
    directions: AnyArray


def episodes(worlds: int, steps: int) -> tuple[np.ndarray, Actions]:
    """Returns the ids of some worlds of rough ground, and what is done in each."""
    random = np.random.default_rng(0)
    ground = np.arange(_SHAPE[1])[:, None] < random.integers(
        2, 11, (worlds, _SHAPE[0], 1, _SHAPE[2])
    )
    ids = (ground & (random.random((worlds, *_SHAPE)) < 0.7)).astype(np.uint8)
    cells = random.integers((8, 1, 8), (24, 12, 24), (worlds, steps, 3), np.int32)
    blocks = random.integers(0, len(BLOCKS), (worlds, steps), np.int32)
    return ids, Actions(
        cells, blocks, random.standard_normal((worlds, steps, _RAYS, 3), np.float32)
    )


@functools.partial(jax.jit, static_argnames="backend")
def rollouts(
    table: BlockTable, ids: AnyArray, actions: Actions, backend: str | None = None
) -> AnyArray:
    """Returns for each world, step and ray the light in front of the face that it hits."""

    def step(grid: Grid, action: Actions) -> tuple[Grid, jax.Array]:
        grid = jaxcore.set_blocks(grid, action.cell, action.block, backend=backend)
        hits = jaxcore.cast_rays(grid, np.array(_EYE), action.directions, _RANGE, backend=backend)
        front = hits.cell + hits.normal.astype(jnp.int32)
        return grid, jnp.where(
            hits.hit, jaxcore.light_at(jaxcore.relight(grid, backend=backend), front), 0
        )

    def play(ids: AnyArray, actions: Actions) -> jax.Array:
        return jax.lax.scan(step, jaxcore.make_grid(ids, table, backend=backend), actions)[1]

    return jax.vmap(play)(ids, actions)


def rollout_on_host(ids: np.ndarray, actions: Actions) -> np.ndarray:
    """Does the same for one world, with a `World`."""
    world, seen = World.from_array(ids, BLOCKS), []
    for cell, block, directions in zip(*actions, strict=True):
        world.set_blocks(cell, block)
        world.relight()
        hits = world.raycast(np.array(_EYE, np.float32), directions, _RANGE)
        seen.append(np.where(hits.hit, world.light_at(hits.cell + hits.normal.astype(int)), 0))
    return np.array(seen)
