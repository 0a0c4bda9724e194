"""Every public kernel, as XLA's GPU compiler builds it for an H100. That needs no card."""

import functools
import importlib.util
import re
import time
from typing import NamedTuple

import jax
import numpy as np
import pytest
from jax.experimental import topologies
from jax.experimental.compilation_cache import compilation_cache

import jaxcore
from jaxcore.native import library
from pipelines.bench.worlds import episodes, rollouts
from tests.jaxcore.test_gpu_programs import KERNELS, arguments, world

pytestmark = pytest.mark.skipif(
    not (importlib.util.find_spec("jax_cuda13_plugin") and library.has_cuda()),
    reason="needs JAX's CUDA plugin and the twins, which `.ci/run` provides",
)

CARD = {
    "cuda_compute_capability": "{ major: 9 }",
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 1 << 16,
    "registers_per_core_limit": 1 << 16,
    "shared_memory_per_block": 48 << 10,
    "shared_memory_per_block_optin": 227 << 10,
    "shared_memory_per_core": 228 << 10,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 65535,
    "block_dim_limit_z": 65535,
    "l2_cache_size": 50 << 20,
    "device_memory_size": 80 << 30,
    "memory_bandwidth": 3_350_000_000_000,
}
ROWS = 1 << 16
USUAL_LAUNCHES, USUAL_SCRATCH = 16, 3
MOST_LAUNCHES = {
    "relight": 40,
    "solid_sight": 30,  # a copy of each of the grid's arrays
    "step_projectiles": 30,
    "walk_cells": 60,  # for four cells
    "target_block with skips": 60,
    "rollout": 100,
    "reach_blocks": 1000,  # for 77 aims
}
MOST_SCRATCH = {"explosion_damage": 16, "hit_points": 6}  # rays, and planes, for each row


class Cost(NamedTuple):
    launches: int = 0
    waits: int = 0  # for the host, which reads the condition of a branch or of an open loop


@pytest.fixture(autouse=True, scope="module")
def without_cache():
    """A program for a card that is not here cannot be read back."""
    jax.config.update("jax_enable_compilation_cache", False)
    compilation_cache.reset_cache()
    yield
    jax.config.update("jax_enable_compilation_cache", True)
    compilation_cache.reset_cache()


@functools.cache
def h100():
    jax.devices()
    fields = " ".join(f"{name}: {value}" for name, value in CARD.items())
    config = f'platform_name: "CUDA" gpu_device_info {{ {fields} }} dnn_version_info {{ major: 9 }}'
    topology = topologies.get_topology_desc("h100", "cuda", target_config=config, topology="1x1x1")
    return jax.sharding.SingleDeviceSharding(topology.devices[0])


def compiled_for_card(function, given):
    def form_of(leaf):
        shape = np.shape(leaf)
        is_rows = type(leaf) is np.ndarray and shape[:1] == (5,)
        shape = (ROWS, *shape[1:]) if is_rows else shape
        return jax.ShapeDtypeStruct(shape, jax.numpy.result_type(leaf), sharding=h100())

    return jax.jit(function).lower(*jax.tree.map(form_of, given)).compile()


def cost_of(text, computation="ENTRY "):
    body = re.search(rf"^{re.escape(computation)}.*?^}}", text, re.M | re.S)[0]
    launches = len(re.findall(r" (?:fusion|custom-call|copy|sort|scatter)\(", body))
    waits = body.count(" conditional(")
    for line in re.findall(r"^.* (?:while|call)\(.*", body, re.M):
        inner = cost_of(text, re.search(r"(?:body|to_apply)=(%[\w.-]+)", line)[1] + " ")
        known = re.search(r'"known_trip_count":{"n":"(\d+)"', line)
        turns = int(known[1]) if known else 1
        launches += turns * inner.launches
        waits += turns * inner.waits + (" while(" in line and not known)
    return Cost(launches, waits)


def call_of(name):
    if name == "rollout":
        return rollouts, (world().table, *episodes(worlds=64, steps=4))
    if name == "target_block with skips":
        skipping = functools.partial(jaxcore.target_block, skip=np.zeros((2, 3), np.int32))
        return skipping, arguments()["target_block"]
    kernel = getattr(jaxcore, name)
    return functools.partial(kernel, max_cells=4) if name == "walk_cells" else kernel, arguments()[
        name
    ]


@pytest.mark.parametrize("name", [*KERNELS, "rollout", "target_block with skips"])
def test_a_kernel_never_waits_for_the_host_and_keeps_to_its_launches_and_scratch(name):
    start = time.process_time()
    compiled = compiled_for_card(*call_of(name))
    seconds, memory = time.process_time() - start, compiled.memory_analysis()
    cost = cost_of(compiled.as_text())
    data = memory.argument_size_in_bytes + memory.output_size_in_bytes
    assert cost.waits == 0
    assert cost.launches <= MOST_LAUNCHES.get(name, USUAL_LAUNCHES)
    assert memory.temp_size_in_bytes <= MOST_SCRATCH.get(name, USUAL_SCRATCH) * data
    assert seconds < 10


def test_the_count_sees_a_wait_and_each_turn_of_a_loop():
    def halve(numbers):
        numbers = jax.lax.fori_loop(0, 50, lambda _, each: each[::-1] + 1, numbers)
        return jax.lax.while_loop(lambda each: each.max() > 1, lambda each: each / 2, numbers)

    cost = cost_of(compiled_for_card(halve, (np.ones(5, np.float32),)).as_text())
    assert cost.waits == 1 and cost.launches >= 50
