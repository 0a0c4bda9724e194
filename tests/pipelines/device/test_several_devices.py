"""JAX fixes its devices as it starts, so the checks run in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
from numpy.testing import assert_array_equal

import jaxcore
from pipelines import World
from pipelines.device import devices
from tests.builders.worlds import BLOCKS, STONE, random_cells

DEVICES = 3


def test_sharded_results_equal_those_of_one_device():
    simulated = {"JAX_NUM_CPU_DEVICES": str(DEVICES), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-W", "error", "-W", "ignore:ember", "-m", __name__]
    subprocess.run(command, cwd=Path(__file__).parents[3], env=os.environ | simulated, check=True)


def noted_meshes():
    """Returns a list that gets the size of the mesh in each compiled call that has one."""
    sizes, run_compiled = [], devices.run_compiled

    def noting(function, mapper, mesh, *arguments):
        sizes.extend([mesh.size] if mesh else [])
        return run_compiled(function, mapper, mesh, *arguments)

    devices.run_compiled = noting
    return sizes


def check_rays(world):
    random, meshes = np.random.default_rng(0), noted_meshes()
    rays = [random.uniform(-40, 40, (2 * DEVICES, 11_111, 3)).astype("f4") for _ in range(2)]
    rays[0] = abs(rays[0])
    by_rows = jax.NamedSharding(jax.make_mesh((DEVICES,), ("mine",)), jax.P("mine"))
    for _ in range(2):
        alone = jaxcore.cast_rays(world.grid, *rays, backend="portable")
        from_host = world.raycast(*rays, backend="portable")
        sharded = world.raycast(jax.device_put(rays[0], by_rows), rays[1])
        assert len(meshes) >= 2 and set(meshes) == {DEVICES} == {len(sharded.cell.devices())}
        for field in ("status", "cell", "block", "normal"):
            assert_array_equal(getattr(from_host, field), getattr(alone, field))
            assert_array_equal(getattr(sharded, field), getattr(alone, field))
        assert_array_equal(from_host.distance, alone.distance)
        world.set_blocks(random.integers(0, 40, (999, 3)), STONE)


def check_light(world):
    meshes = noted_meshes()
    world.relight()
    expected = world.light(*world.bounds)
    world.relight(backend="portable")
    assert_array_equal(world.light(*world.bounds), expected)
    assert meshes == [DEVICES]


if __name__ == "__main__":
    import tests.conftest  # noqa: F401  (its settings)

    rubble = World.from_array(random_cells(0, (320, 40, 128)), BLOCKS)
    check_rays(rubble)
    check_light(rubble)
