import subprocess
import sys

import pytest

from jaxcore import backends
from jaxcore.native import library
from tests.builders.worlds import STONE, world_with_holes


@pytest.fixture
def without_native_kernels(monkeypatch):
    monkeypatch.setattr(library, "instruction_set", lambda: None)
    backends._fastest_on_cpu.cache_clear()
    yield
    backends._fastest_on_cpu.cache_clear()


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
assert {name: jax.config.values[name] for name in before} == before
assert not {"bson", "lz4", "PIL", "typer"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.skipif(not backends.is_on_cpu(), reason="there may be a GPU")
def test_the_cuda_back_end_says_what_it_needs():
    with pytest.raises(ValueError, match="needs an NVIDIA GPU and the cuda extra"):
        world_with_holes([[[STONE]]]).raycast((0.5, 3, 0.5), (0, -1, 0), backend="cuda")
