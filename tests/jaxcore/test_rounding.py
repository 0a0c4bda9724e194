"""Exact arithmetic on a device whose float32 division is up to 2 units in the last place off."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jaxcore
from jaxcore.rays import step
from jaxcore.rounding import divide
from pipelines import World
from pipelines.bench.plain import walk_in_integers

pytestmark = pytest.mark.usefixtures("bent_division")


@pytest.fixture(scope="module")
def bent_division():
    """How far off a quotient is depends on the operands, so that equal ones come apart."""
    true_division = jax.lax.div

    def bent(dividend, divisor):
        quotient = true_division(dividend, divisor)
        if quotient.dtype != np.float32:
            return quotient
        top, bottom = (part.view(jnp.uint32) for part in jnp.broadcast_arrays(dividend, divisor))
        error = ((top >> 9) * 40503 + (bottom >> 7) * 2654435 >> 11) % 5
        bits = quotient.view(jnp.int32) + error.astype(jnp.int32) - 2
        return jnp.where(jnp.isfinite(quotient) & (quotient != 0), bits.view(jnp.float32), quotient)

    jax.clear_caches()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jax._src.lax.lax.div", bent)
        yield
    jax.clear_caches()


def test_quotients_are_numpys():
    random = np.random.default_rng(0)
    wide = random.standard_normal((2, 200_000)) * 2.0 ** random.integers(-60, 60, (2, 200_000))
    whole = random.integers(1, 3000, (2, 200_000)) / [[2], [1]]
    special = [[0, -0.0, np.inf, 1, np.nextafter(np.float32(2), 0), 1], [3, 3, 2, np.inf, 1, 1]]
    dividends, divisors = np.concatenate([wide, whole, special], axis=1).astype(np.float32)
    assert np.mean(jnp.divide(dividends, divisors) != dividends / divisors) > 0.5
    assert_array_equal(jax.jit(divide)(dividends, divisors), dividends / divisors)


def test_a_product_is_rounded_before_a_sum_takes_it():
    """XLA fuses the two only when it optimises, which the suite's own flags turn off."""
    program = """
import jax, numpy as np
from jaxcore.rounding import multiply
a, b = np.random.default_rng(0).standard_normal((2, 10_000)).astype(np.float32)
for product in (multiply, lambda a, b: a * b):
    print(np.count_nonzero(jax.jit(lambda a, b, rounded: product(a, b) - rounded)(a, b, a * b)))
"""
    plain = os.environ | {"XLA_FLAGS": ""}
    guarded, fused = map(
        int, subprocess.check_output([sys.executable, "-c", program], env=plain).split()
    )
    if not fused:
        pytest.skip("this device has no fused multiply-add")
    assert guarded == 0  # a fused multiply-add gives what the rounding lost


def test_rays_through_edges_and_corners_end_in_the_same_cells(monkeypatch):
    random = np.random.default_rng(0)
    solid = random.random((40, 40, 40)) < 0.04
    cells, steps = random.integers(0, 40, (4000, 3)), random.integers(-7, 8, (4000, 3)) | [1, 0, 0]
    grid = World.from_array(solid, ["air", "stone"]).grid

    def hit_cells():
        return np.asarray(jaxcore.cast_rays(grid, cells + 0.5, steps, backend="portable").cell)

    expected = walk_in_integers(solid, cells, steps)
    assert_array_equal(hit_cells(), expected)
    monkeypatch.setattr(step, "divide", jnp.divide)  # to show that the bending matters
    jax.clear_caches()
    assert np.any(hit_cells() != expected, axis=1).sum() > 50
