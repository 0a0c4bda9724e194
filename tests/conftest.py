"""Strict settings for all tests, and the fixtures that many of them share."""

import gc
import os
import shutil
from pathlib import Path

import jax
import pytest
from hypothesis import settings

from jaxcore import available_backends
from jaxcore.backends import has_card
from jaxcore.native import library
from tests import cuda_on_host, shapes

DATA = Path(os.environ.get("VOXJAX_DATA", Path(__file__).parents[2] / "shared" / "data"))
ONLY_CUDA = bool(os.environ.get("VOXJAX_TEST_CUDA"))  # the tests of back ends then take that alone


def compile_quickly():
    """Turns off most of XLA's optimisations, which would take a third of the suite's time."""
    flags = [
        "--xla_backend_optimization_level=0",
        "--xla_llvm_disable_expensive_passes=true",
        "--xla_cpu_parallel_codegen_split_count=1",
    ]
    if jax.__version_info__ < (0, 11):  # later versions refuse the flag
        flags.append("--xla_cpu_use_fusion_emitters=false")
    os.environ["XLA_FLAGS"] = " ".join(flags)


if "XLA_FLAGS" not in os.environ:  # set it, even to nothing, to compile as users do
    compile_quickly()
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)  # the workers share these
jax.config.update("jax_compilation_cache_dir", str(Path(__file__).parents[1] / ".pytest_cache/jax"))
shapes.install()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def short_collections():
    """Hides JAX's ever growing caches from the cycle collector, which takes seconds over them."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="module", autouse=ONLY_CUDA)
def cuda():
    """The back end `cuda`. Without a card, its sources run on the host."""
    if not (library.instruction_set() and shutil.which("g++")):
        pytest.skip("needs the native kernels and GCC")
    with pytest.MonkeyPatch.context() as monkeypatch:
        if not has_card():
            cuda_on_host.stand_in(monkeypatch)
        yield "cuda"


@pytest.fixture(params=["cuda"] if ONLY_CUDA else available_backends(), scope="session")
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def data():
    """The folder of real worlds, which belong to other people and are not in the repository."""
    if not DATA.is_dir():
        if os.environ.get("VOXJAX_REQUIRE_DATA"):
            pytest.fail(f"the real worlds are required, but {DATA} is missing")
        pytest.skip(f"needs the real worlds in {DATA}")
    return DATA
