"""Kernels give the same answers jitted and eager, and new values never trace them again."""

import functools

import chex
import jax
import numpy as np
import pytest

import jaxcore
from pipelines import World
from tests.builders.worlds import BLOCKS, STONE, random_cells

KERNELS = {
    "cast_rays": jaxcore.cast_rays,
    "line_of_sight": jaxcore.line_of_sight,
    "step_grenades": jaxcore.step_grenades,
    "collide_points": lambda grid, points, _: jaxcore.collide_points(grid, points),
    "target_block": jaxcore.target_block,
}


def vectors(seed):
    return list(np.random.default_rng(seed).uniform(0, 20, (2, 50, 3)).astype(np.float32))


@functools.cache
def world():
    return World.from_array(random_cells(0, (40, 20, 20)), BLOCKS)


class TestVariants(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True, with_device=True, without_device=True)
    def test_a_kernel_gives_what_the_world_does(self):
        for name, kernel in KERNELS.items():
            given = vectors(0)
            found = self.variant(kernel)(world().grid, *given)
            query = getattr(world(), name.replace("cast_rays", "raycast"))
            expected = query(*given[: 1 if name == "collide_points" else 2])
            chex.assert_trees_all_close(found, expected, atol=1e-5)


@pytest.mark.parametrize("name", KERNELS)
def test_edits_and_new_arguments_do_not_trace_again(name):
    chex.clear_trace_counter()
    edited = World.from_array(random_cells(0, (40, 20, 20)), BLOCKS)
    kernel = jax.jit(chex.assert_max_traces(lambda *given: KERNELS[name](*given), n=1))
    held = []  # XLA may let go of a snapshot some time after its call, so take the worst case
    for seed in range(4):
        edited.set_blocks(vectors(seed)[0].astype(int), STONE)
        held.append(edited.grid)
        kernel(held[-1], *vectors(seed))


def test_a_grid_keeps_its_shape_when_an_edit_replaces_all_its_pages():
    blocks = ["air", "stone", "water"]  # with a fluid, a section has a page for each layer
    cells = np.random.default_rng(0).integers(0, 3, (64, 32, 32))
    edited = World.from_array(cells, blocks, rules="minecraft")
    before = jax.tree.map(np.shape, edited.grid)
    edited.set_blocks([(0, 0, 0), (32, 0, 0)], (cells[::32, 0, 0] + 1) % 3)
    assert jax.tree.map(np.shape, edited.grid) == before


def test_the_annotated_shapes_are_checked():
    with pytest.raises(TypeError, match=r"origin_cell is int32\[1, 3\], and is annotated"):
        jaxcore.sections.split_point(np.zeros((2, 3), np.float32), np.zeros((1, 3), np.int32))
