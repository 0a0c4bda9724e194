"""What a GPU would be given to run, checked without one."""

import functools
import os
import re

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from jaxcore import Box, SectionBatch, Skyline
from jaxcore.native import declarations, library
from jaxcore.platforms import ACCELERATOR, CPU, tracing_for
from jaxcore.rays import portable
from jaxcore.sections import expand
from pipelines import VolumeIndex, World
from pipelines.bench.worlds import episodes, rollouts
from pipelines.lighting.batches import make_batch
from tests.cuda_on_host import joins_graphs

VECTORS, NUMBERS = np.ones((5, 3), np.float32), np.ones(5, np.float32)
BOXES, MATRIX = Box(VECTORS, VECTORS), np.eye(4, dtype=np.float32)


@functools.cache
def world():
    ids = np.random.default_rng(0).choice(4, (40, 40, 40), p=[0.94, 0.03, 0.02, 0.01])
    states = ["air", "stone", "oak_slab[type=top]", "torch"]
    return World.from_array(ids, states, rules="minecraft")


def light_arguments():
    store = world()._state.store
    batch: SectionBatch = make_batch(store.index, np.arange(8), store.cells)
    heights = np.full((1, 32, 32), 35, np.int32)
    return (
        batch,
        world()._state.palette.light_table,
        Skyline(heights, np.zeros(len(batch.keys), np.int32)),
    )


@functools.cache
def arguments():
    grid, (batch, table, skyline) = world().grid, light_arguments()
    rays, looks = (grid, VECTORS, VECTORS), (VECTORS, NUMBERS, NUMBERS, NUMBERS)
    cells = VECTORS.astype(np.int32)
    ids = np.zeros((3, 40, 5), np.int32)
    own = jaxcore.make_grid(ids, world().table)
    return {
        "blocks_at": (grid, cells),
        "count_cells": (own, VECTORS, VECTORS),
        "make_grid": (ids, world().table),
        "reach_blocks": (grid, VECTORS, cells),
        "relight": (grid,),
        "render": (grid, jaxcore.DepthCamera(4, 3), VECTORS),
        "set_blocks": (own, cells, 1),
        "sum_along_rays": (*rays, NUMBERS[:4]),
        "blast_players": rays,
        "box_interval": (VECTORS, VECTORS, BOXES),
        "cast_rays": rays,
        "cast_segments": rays,
        "charge_tick": (NUMBERS, NUMBERS > 0),
        "collide_players": rays[:2],
        "collide_points": rays[:2],
        "column_heights": (batch, table, np.zeros((2, 4), np.int32)),
        "direction_view": (NUMBERS, NUMBERS),
        "first_face": (VECTORS, VECTORS, BOXES),
        "global_light": (batch, table, batch.blocks),
        "guard_hits": (jaxcore.Guard(), NUMBERS, VECTORS, VECTORS, NUMBERS),
        "hit_boxes": (MATRIX, VECTORS, NUMBERS, NUMBERS, BOXES),
        "hit_points": (MATRIX, VECTORS, NUMBERS, NUMBERS, VECTORS),
        "insert_scan": (np.zeros((40, 50, 60), np.float32), VECTORS, 9 * VECTORS[0]),
        "light_at": (world().light_grid, VECTORS.astype(np.int32)),
        "line_of_sight": rays,
        "local_light": (batch, table, skyline),
        "look_direction": (NUMBERS, NUMBERS),
        "look_ray": looks,
        "orthographic": (NUMBERS,) * 6,
        "pack_light": (NUMBERS.astype(np.uint8),) * 4,
        "perspective": (NUMBERS,) * 6,
        "seamless_light": (batch, table, skyline),
        "segment_meets_box": (VECTORS, VECTORS, BOXES),
        "select_tier": (NUMBERS, NUMBERS[:4].cumsum()),
        "sense": (grid, jaxcore.Lidar(8, 2), *looks),
        "solid_sight": (grid,),
        "explosion_damage": (grid, VECTORS, VECTORS, BOXES),
        "step_grenades": rays,
        "step_projectiles": (
            grid,
            jaxcore.Projectiles.launched(VECTORS, VECTORS),
            jaxcore.ProjectilePhysics(),
            BOXES,
        ),
        "step_players": (grid, jaxcore.Players.at(VECTORS)),
        "target_block": rays,
        "target_entity": (*looks, VECTORS, BOXES),
        "target_in_set": (*rays, NUMBERS, np.ones(4, bool)),
        "throw_velocity": (NUMBERS, NUMBERS),
        "unpack_light": (NUMBERS.astype(np.uint16),),
        "update_light": (jaxcore.relight(own), own, cells),
        "volumes_at": (VolumeIndex().grid, VECTORS),
        "walk_cells": (VECTORS, VECTORS, NUMBERS),
    }


CUDA_CALLS = {f"voxjax_{name}_cuda" for name in declarations.kernel_names("cuda")}
needs_twins = pytest.mark.skipif(not library.has_cuda(), reason="build with VOXJAX_CUDA=ON")


def calls_for_cuda(kernel, *given):
    text = jax.jit(kernel).trace(*given).lower(lowering_platforms=("cuda",)).as_text()
    assert not re.search(r"callback|stablehlo\.(send|recv|infeed|outfeed)", text)
    return set(re.findall(r"custom_call @([\w.]+)", text))


def with_both(kernel, *given):
    with tracing_for(ACCELERATOR):  # a GPU's group sizes and loops
        ours = kernel(*given, backend="portable")
    with jax.default_device(jax.devices("cpu")[0]):
        return ours, kernel(*given, backend="scalar")


KERNELS = [name for name in jaxcore.__all__ if name.islower()]
KERNELS.remove("available_backends")


@pytest.mark.parametrize("name", KERNELS)
def test_every_public_kernel_lowers_for_cuda_with_no_call_to_the_host(name):
    kernel = getattr(jaxcore, name)
    kernel = functools.partial(kernel, max_cells=4) if name == "walk_cells" else kernel
    assert calls_for_cuda(kernel, *arguments()[name]) <= CUDA_CALLS


@pytest.mark.skipif(os.environ.get("VOXJAX_CUDA") != "ON", reason="they were not asked for")
def test_the_twins_were_built():
    assert library.has_cuda()


@needs_twins
def test_a_program_for_cuda_gets_the_twins_and_the_cpus_gets_none():
    given = world().table, *episodes(worlds=3, steps=2)
    twins = ("build_pages", "set_blocks", "cast_rays", "relight_grid")
    assert calls_for_cuda(rollouts, *given) == {f"voxjax_{name}_cuda" for name in twins}
    assert "cuda" not in rollouts.trace(*given).lower(lowering_platforms=("cpu",)).as_text()


@needs_twins
def test_every_handler_can_join_a_cuda_graph():
    for kernel in declarations.kernel_names("cuda"):
        assert joins_graphs(getattr(library._load("cuda"), f"voxjax_{kernel}"))
    assert not joins_graphs(library._load("scalar").voxjax_cast_rays)


def test_a_rollout_in_many_worlds_has_no_call_to_the_host_and_no_loop_over_worlds():
    def loops(worlds):
        traced = jax.jit(rollouts).trace(world().table, *episodes(worlds, steps=2))
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
        assert "callback" not in text and set(re.findall(r"custom_call @(\w+)", text)) <= CUDA_CALLS
        return text

    # A loop over the worlds would compare its counter with their number.
    text = loops(211)
    assert "stablehlo.while" in text and "dense<211> : tensor<i32>" not in text


def test_a_cpu_back_end_says_how_to_run_it_beside_a_gpu(monkeypatch):
    if not library.instruction_set():
        pytest.skip("the native kernels were not built")
    ray = (0.5, 50, 0.5), (0, -1, 0)
    world().grid  # noqa: B018  (it is built before the pretence)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with pytest.raises(ValueError, match=r"with jax.default_device\(jax.devices\('cpu'\)"):
        jaxcore.cast_rays(world().grid, *ray, backend="native")
    with jax.default_device(jax.devices("cpu")[0]):
        expected = jaxcore.cast_rays(world().grid, *ray, backend="native")
    assert world().raycast(*ray, backend="native").distance == expected.distance


@pytest.mark.skipif("scalar" not in jaxcore.available_backends(), reason="it compares with that")
def test_a_gpus_forms_of_the_kernels_give_the_cpus_answers(monkeypatch):
    monkeypatch.setattr(portable, "_CPU_LANES", 16)  # so that these rays get the narrower loop too
    random, grid = np.random.default_rng(0), world().grid
    rays = grid, random.uniform(-9, 49, (3000, 3)), random.normal(size=(3000, 3))
    ours, theirs = with_both(jaxcore.cast_rays, *rays)
    assert_array_equal(ours.cell, theirs.cell)
    assert_allclose(ours.distance, theirs.distance, rtol=1e-5)

    batch, table, skyline = light_arguments()
    stacks = world()._state.store.index.stacks(4)
    for kernel, given in ((jaxcore.seamless_light, skyline), (jaxcore.column_heights, stacks)):
        results = with_both(kernel, batch, table, given)
        assert_array_equal(*(each if given is stacks else expand(each) for each in results))


@pytest.mark.parametrize("name", ["cast_rays", "relight"])
@pytest.mark.parametrize(("platform", "forms"), [("cuda", ACCELERATOR), ("cpu", CPU)])
def test_the_platform_that_is_compiled_for_picks_the_portable_forms(name, platform, forms):
    def shapes_in_loops():
        kernel = functools.partial(getattr(jaxcore, name), backend="portable")
        many = [
            np.resize(a, (9000, *a.shape[1:])) if a is VECTORS else a for a in arguments()[name]
        ]
        lowered = jax.jit(lambda *a: kernel(*a)).trace(*many).lower(lowering_platforms=(platform,))
        loops = re.findall(r"stablehlo\.while.*", lowered.as_text())
        return sorted(re.findall(r"tensor<[^>]*>", " ".join(loops)))

    by_default = shapes_in_loops()
    with tracing_for(forms):
        assert set(by_default) == set(shapes_in_loops())
    with tracing_for(CPU if forms == ACCELERATOR else ACCELERATOR):
        assert set(by_default) != set(shapes_in_loops())


@pytest.mark.skipif(not jax.config.jax_enable_x64, reason="`.ci/run` turns x64 on for this")
@pytest.mark.parametrize("name", KERNELS)
def test_every_public_kernel_gives_the_same_answer_with_x64_and_without(name):
    kernel = getattr(jaxcore, name)
    kernel = functools.partial(kernel, max_cells=4) if name == "walk_cells" else kernel
    wide = jax.jit(kernel)(*arguments()[name])
    with jax.enable_x64(False):
        narrow = jax.jit(kernel)(*arguments()[name])
    if isinstance(wide, jaxcore.LightGrid):
        wide, narrow = wide.light, narrow.light
    if isinstance(wide, jaxcore.Sections):  # whose unused slots hold anything
        wide, narrow = expand(wide), expand(narrow)
    for ours, theirs in zip(jax.tree.leaves(wide), jax.tree.leaves(narrow), strict=True):
        assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6)
