"""Strict settings for all tests, and the fixtures that many of them share."""

import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

from jaxcore import available_backends
from tests import shapes

DATA = Path(os.environ.get("VOXJAX_DATA", Path(__file__).parents[2] / "shared" / "data"))

jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)  # the workers share these
jax.config.update("jax_compilation_cache_dir", str(Path(__file__).parents[1] / ".pytest_cache/jax"))
shapes.install()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=available_backends(), scope="session")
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
