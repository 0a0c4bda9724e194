"""The types of arrays that the kernels take and give."""

from collections.abc import Sequence
from typing import TypeAlias

import jax
import numpy as np
from numpy.typing import ArrayLike

AnyArray: TypeAlias = jax.Array | np.ndarray
"""An array on the device or on the host. A result is of the kind that its arguments were."""

Numbers: TypeAlias = ArrayLike | jax.Array | Sequence[ArrayLike | jax.Array]
"""Anything that makes an array: a number, a list, a NumPy or JAX array, or a tuple of those."""
