"""After any edits, `update_light` gives what `relight` does."""

import functools
import re

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import jaxcore
from jaxcore import LightRules, Sky
from jaxcore.backends import CPU_BACKENDS
from pipelines import World, block_table
from tests.builders.worlds import BLOCKS

MINECRAFTS = [
    *("air", "stone", "torch", "glowstone", "water", "oak_leaves", "glass", "magma_block"),
    *("oak_slab[type=top]", "oak_slab[type=bottom]", "oak_stairs[facing=east]", "snow"),
]
DEAR_RULES = LightRules(leave=(15, 3, 2, 1), enter=(4, 0, 5, 1), sky=Sky.ABOVE_TOP_BLOCK)
TABLES = {
    "hytale": (BLOCKS, "hytale"),
    "minecraft": (MINECRAFTS, "minecraft"),
    "dear": (BLOCKS, DEAR_RULES),
    "skyless": (BLOCKS, LightRules((15, 2, 2, 1), (0, 0, 0, 0), Sky.NONE)),
}
NATIVE = [name for name in jaxcore.available_backends() if name in CPU_BACKENDS]
STEPS, EDITS, ORIGIN = 12, 5, np.int32([-70, -9, 1000])


@functools.partial(jax.jit, static_argnames="backend")
def lights_after_each_step(table, ids, cells, blocks, backend):
    """Returns the updated light of every cell, and the fresh."""
    everywhere = np.moveaxis(np.indices(ids.shape, np.int32), 0, -1) + ORIGIN

    def step(state, edit):
        grid = jaxcore.set_blocks(state[0], *edit)
        light = jaxcore.update_light(state[1], grid, edit[0], backend=backend)
        lights = light, jaxcore.relight(grid)
        return (grid, light), [jaxcore.light_at(each, everywhere) for each in lights]

    grid = jaxcore.make_grid(ids, table, ORIGIN)
    return jax.lax.scan(step, (grid, jaxcore.relight(grid)), (cells, blocks))[1]


def episode(seed, states, shape, density):
    """Edits crowd into a few columns, where they cover and uncover each other."""
    random = np.random.default_rng(seed)
    ids = random.integers(-1, states, shape, np.int32) * (random.random(shape) < density)
    ids[:, shape[1] // 2] |= random.random() < 0.5  # a roof, in some worlds
    spread = np.array([2, shape[1] // random.integers(1, 9), 2])
    middle = random.integers(0, shape) if seed % 2 else np.minimum(shape, 32) - 1
    cells = middle + random.integers(-spread, spread + 1, (STEPS, EDITS, 3)) + ORIGIN
    blocks = random.integers(-1, states, (STEPS, EDITS)) * (random.random((STEPS, EDITS)) < 0.6)
    return np.minimum(ids, states - 1), np.int32(cells), np.int32(blocks)


@pytest.mark.parametrize("backend", NATIVE[:1])
@pytest.mark.parametrize("shape", [(36, 70, 6), (9, 14, 11)])
@pytest.mark.parametrize("rules", TABLES)
@settings(max_examples=60)
@given(seed=st.integers(0, 10**6), density=st.sampled_from([0, 0.003, 0.05, 0.4]))
def test_updated_light_is_fresh_light(rules, shape, backend, seed, density):
    edits = episode(seed, len(TABLES[rules][0]), shape, density)
    assert_array_equal(*lights_after_each_step(table_of(rules), *edits, backend))


@functools.cache
def table_of(rules):
    return block_table(*TABLES[rules])


def test_each_of_many_worlds_is_updated_alone(backend):
    episodes = [episode(seed, len(MINECRAFTS), (9, 14, 11), 0.05) for seed in range(6)]
    ids, cells, blocks = map(np.stack, zip(*episodes, strict=True))
    cells[2] = 0  # outside, so this world has no edit
    play = functools.partial(lights_after_each_step, table_of("minecraft"), backend=backend)
    # The outer map shares each world, and its light, between two lists of blocks.
    nested = jax.vmap(jax.vmap(play), (None, None, 0))
    updated, fresh = nested(ids, cells, np.stack([blocks, blocks[::-1]]))
    assert_array_equal(updated, fresh)
    assert np.any(fresh[0] != fresh[1])


@pytest.mark.parametrize("backend", NATIVE[:1])
def test_a_scan_copies_neither_the_light_nor_the_table(backend):
    def play(grid, light, cells):
        def step(state, cell):
            grid = jaxcore.set_blocks(state[0], cell, 2)
            light = jaxcore.update_light(state[1], grid, cell)
            return (grid, light), jaxcore.light_at(light, cell)

        return jax.lax.scan(step, (grid, light), cells)[1]

    ids = np.zeros((5, 32, 32, 32), np.uint8)
    grids = jax.vmap(jaxcore.make_grid, (0, None))(ids, table_of("minecraft"))
    given = grids, jax.vmap(jaxcore.relight)(grids), np.ones((5, 9, 3), "i4")
    program = jax.jit(jax.vmap(play)).lower(*given).compile().as_text()
    assert "voxjax_update_light" in program and f"u8[5,{len(MINECRAFTS)}" not in program
    in_loop = program[: program.index("ENTRY")]
    assert not re.search(r"= u16\[5,1,32,32,32\]\S* (copy|fusion)\(", in_loop)


def test_a_worlds_own_grid_is_relit_and_another_grids_light_is_refused():
    world = World.from_array(np.zeros((5, 5, 5), int), MINECRAFTS, rules="minecraft")
    world.relight()
    before = world.light_grid
    world.set_blocks((1, 1, 1), "torch")
    assert (
        jaxcore.light_at(jaxcore.update_light(before, world.grid, (1, 1, 1)), (1, 1, 3)) & 15 == 12
    )
    grid = jaxcore.make_grid(np.zeros((5, 5, 5), int), world.table)
    with pytest.raises(ValueError, match=r"not that of one grid of the shape \(5, 5, 5\)"):
        jaxcore.update_light(before, grid, (1, 1, 1))
