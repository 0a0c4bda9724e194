import subprocess
import sys

import numpy as np
import pytest

from jaxcore import backends
from jaxcore.native import library
from pipelines import Block, Shape
from tests.builders.worlds import STONE, random_cells, world_with_holes
from tests.conftest import ONLY_CUDA


@pytest.fixture
def without_native_kernels(monkeypatch):
    monkeypatch.setattr(library, "instruction_set", lambda: None)
    backends.fastest_on_cpu.cache_clear()
    yield
    backends.fastest_on_cpu.cache_clear()


@pytest.mark.skipif(not backends.is_on_cpu(), reason="only a CPU has a slow path")
def test_the_slow_path_works_and_says_so_once(without_native_kernels):
    world = world_with_holes([[[STONE]]])
    with pytest.warns(RuntimeWarning, match="slow path"):
        assert world.raycast((0.5, 3, 0.5), (0, -1, 0)).distance == 2
    assert world.raycast((0.5, 4, 0.5), (0, -1, 0)).distance == 3  # a warning would be an error
    with pytest.raises(ValueError, match="reinstall with a C"):
        world.relight(backend="native")


def test_importing_changes_no_flag_and_loads_no_format_library():
    program = """
import sys, jax
before = dict(jax.config.values)
import pipelines
pipelines.World  # the package imports nothing until a name is used
assert "pipelines.world.world" in sys.modules
assert {name: jax.config.values[name] for name in before} == before
assert not {"bson", "lz4", "PIL", "typer"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.skipif(ONLY_CUDA or not backends.is_on_cpu(), reason="there is a GPU, or its stand-in")
def test_the_cuda_back_end_says_what_it_needs():
    with pytest.raises(ValueError, match="needs an NVIDIA GPU and the cuda extra"):
        world_with_holes([[[STONE]]]).raycast((0.5, 3, 0.5), (0, -1, 0), backend="cuda")


@pytest.mark.parametrize("instructions", library.INSTRUCTION_SETS)
def test_every_instruction_set_that_runs_here_gives_the_same_bits(instructions, monkeypatch):
    best = library.instruction_set()
    if not best or library.INSTRUCTION_SETS.index(instructions) > library.INSTRUCTION_SETS.index(
        best
    ):
        pytest.skip(f"this processor has no {instructions}")
    world, random = (
        world_with_holes(random_cells(4, (70, 50, 60), holes=True)),
        np.random.default_rng(0),
    )
    world.set_blocks(
        np.argwhere(world.block_ids(*world.bounds) == 2),
        world.id_of(Block("ramp", shape=Shape("wedge"))),
    )
    rays = random.uniform(-5, 70, (20_001, 3)), random.normal(size=(20_001, 3))

    def answers(backend):
        world.relight(backend=backend)
        hits = world.raycast(*rays, seal_diagonals=True, backend=backend)
        return *hits, *world.count_cells(*rays, backend=backend), world.light(*world.bounds)

    monkeypatch.setattr(library, "instruction_set", lambda: instructions)
    for ours, theirs in zip(answers("native"), answers("scalar"), strict=True):
        np.testing.assert_array_equal(ours, theirs)
