"""What a GPU would be given to run, checked without one."""

import functools
import inspect
import re
import shutil

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from jaxcore import Box, SectionBatch, Skyline, backends
from jaxcore.native import library
from jaxcore.rays import portable
from jaxcore.sections import expand
from pipelines import VolumeIndex, World
from pipelines.lighting.batches import make_batch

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


def arguments():
    grid, (batch, table, skyline) = world().grid, light_arguments()
    rays, looks = (grid, VECTORS, VECTORS), (VECTORS, NUMBERS, NUMBERS, NUMBERS)
    return {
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
        "select_tier": (NUMBERS, NUMBERS),
        "sense": (*rays[:2], NUMBERS, NUMBERS, NUMBERS),
        "solid_sight": (grid,),
        "step_grenades": rays,
        "step_players": (grid, jaxcore.Players.at(VECTORS)),
        "target_block": rays,
        "target_entity": (*looks, VECTORS, BOXES),
        "target_in_set": (*rays, NUMBERS, np.ones(4, bool)),
        "throw_velocity": (NUMBERS, NUMBERS),
        "unpack_light": (NUMBERS.astype(np.uint16),),
        "volumes_at": (VolumeIndex().grid, VECTORS),
        "walk_cells": (VECTORS, VECTORS, NUMBERS),
    }


@pytest.fixture(scope="module", autouse=True)
def as_for_a_gpu():
    """The kernels take a GPU's group sizes and loops. No trace is shared with other tests."""
    jax.clear_caches()
    with pytest.MonkeyPatch.context() as patch:
        world().grid, world().light_grid
        patch.setattr(jax, "default_backend", lambda: "gpu")
        yield
    jax.clear_caches()


def calls_for_cuda(kernel, *given):
    text = jax.jit(kernel).trace(*given).lower(lowering_platforms=("cuda",)).as_text()
    assert not re.search(r"callback|stablehlo\.(send|recv|infeed|outfeed)", text)
    return set(re.findall(r"custom_call @([\w.]+)", text))


def sense_with_a_lidar(grid, *pose):
    return jaxcore.sense(grid, jaxcore.Lidar(8, 2), *pose)


KERNELS = [name for name in jaxcore.__all__ if not inspect.isclass(getattr(jaxcore, name))]
KERNELS.remove("available_backends")


@pytest.mark.parametrize("name", KERNELS)
def test_every_public_kernel_lowers_for_cuda_with_no_call_to_the_host(name):
    kernel = getattr(jaxcore, name)
    kernel = functools.partial(kernel, max_cells=4) if name == "walk_cells" else kernel
    kernel = sense_with_a_lidar if name == "sense" else kernel
    assert calls_for_cuda(kernel, *arguments()[name]) == set()


@pytest.mark.skipif(not shutil.which("nvcc"), reason="the CUDA kernel is built only with nvcc")
def test_the_cuda_kernel_was_built_and_takes_only_the_rays(monkeypatch):
    assert library.has_cuda()
    monkeypatch.setattr(backends, "_is_on_nvidia", lambda: True)
    assert jaxcore.available_backends() == ("portable", "cuda")
    for name, calls in {"cast_rays": {"voxjax_cast_rays_cuda"}, "collide_points": set()}.items():
        kernel = functools.partial(getattr(jaxcore, name), backend="cuda")
        assert calls_for_cuda(kernel, *arguments()[name]) == calls


@pytest.mark.skipif("scalar" not in jaxcore.available_backends(), reason="it compares with that")
def test_a_gpus_forms_of_the_kernels_give_the_cpus_answers(monkeypatch):
    monkeypatch.setattr(portable, "_CPU_LANES", 16)  # so that these rays get the narrower loop too
    random, grid = np.random.default_rng(0), world().grid
    rays = grid, random.uniform(-9, 49, (3000, 3)), random.normal(size=(3000, 3))
    ours, theirs = (jaxcore.cast_rays(*rays, backend=name) for name in ("portable", "scalar"))
    assert_array_equal(ours.cell, theirs.cell)
    assert_allclose(ours.distance, theirs.distance, rtol=1e-5)

    batch, table, skyline = light_arguments()
    stacks = world()._state.store.index.stacks(4)
    for kernel, given in ((jaxcore.seamless_light, skyline), (jaxcore.column_heights, stacks)):
        results = (kernel(batch, table, given, name) for name in ("portable", "scalar"))
        assert_array_equal(*(each if given is stacks else expand(each) for each in results))
