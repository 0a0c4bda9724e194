"""Products and quotients in float32 that are rounded alike on every device, and as in C++.

The march tells that a ray passes through an edge by two quotients being equal. On NVIDIA's cards
XLA's own division may be two units in the last place off, which would part them.

XLA also computes a cheap value anew for each reader, and may fuse a product with a sum in some of
those copies only. One value would then be two.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int32

from jaxcore.arrays import AnyArray

_FRACTION_BITS = 23
_ONE = 1 << _FRACTION_BITS  # as a significand
_BIAS, _INFINITE = 127, 255  # as exponents
_LARGEST = float(jnp.finfo(jnp.float32).max)


def multiply(a: Float[AnyArray, "*#part"], b: Float[AnyArray, "*#part"]) -> Array:
    """Multiplies without a fused multiply-add, capping the product at the largest float32."""
    return jnp.minimum(a * b, _LARGEST)  # XLA does not fuse across a minimum


@jax.custom_jvp
def divide(dividend: Float[Array, "*#part"], divisor: Float[Array, "*#part"]) -> Array:
    """Returns the nearest float32 to a quotient, given a device's that is up to 4 units off."""
    (top, top_exponent), (bottom, bottom_exponent) = _parts(dividend), _parts(divisor)
    is_less = (top < bottom).astype(jnp.int32)
    exponent = top_exponent - bottom_exponent + _BIAS - is_less
    rough = dividend / divisor
    guess = jnp.abs(rough).view(jnp.int32)
    bits = guess + _units_off(guess - (exponent - 1 << _FRACTION_BITS), top << is_less, bottom)
    is_usual = _is_normal(top_exponent) & _is_normal(bottom_exponent) & _is_normal(exponent)
    return jnp.where(is_usual, jnp.copysign(bits.view(jnp.float32), rough), rough)


@divide.defjvp
def _with_tangent(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    return divide(*primals), jax.jvp(jnp.divide, primals, tangents)[1]


def _parts(number: Array) -> tuple[Int32[Array, "*part"], Int32[Array, "*part"]]:
    """Returns the significand, with its leading bit, and the exponent."""
    bits = jax.lax.bitcast_convert_type(number, jnp.int32)
    return bits & _ONE - 1 | _ONE, bits >> _FRACTION_BITS & _INFINITE


def _is_normal(exponent: Array) -> Array:
    return (exponent > 0) & (exponent < _INFINITE)


def _units_off(guess: Array, top: Array, bottom: Array) -> Array:
    """Returns what a guess lacks of `top * 2^23 / bottom`, rounded. That is never half way."""
    # Both products wrap, but their difference is small and so comes out exactly.
    twice_the_rest = 2 * ((top << _FRACTION_BITS) - guess * bottom)
    units = sum((abs(twice_the_rest) > odd * bottom).astype(jnp.int32) for odd in (1, 3, 5, 7))
    return jnp.where(twice_the_rest < 0, -units, units)
