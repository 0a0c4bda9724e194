"""Compares a CUDA twin with the CPU's on a small sample, before its first use.

Nothing is compiled but the one call, and the CPU's twin runs without JAX.
"""

import functools
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from jaxcore.native import library
from jaxcore.native.signatures import Arguments, Signature

# A GPU has its own sine, and adds the lengths of many rays in any order.
_TOLERANCE = 1e-4


@functools.cache
def passes(kernel: str) -> bool:
    """Returns whether a kernel's CUDA twin is sound on this card, and warns once if it is not."""
    # The caller may be in the middle of a trace, of which another thread knows nothing.
    with ThreadPoolExecutor(1) as thread:
        fault = thread.submit(_fault_of, kernel).result()
    if fault:
        message = f"voxjax uses its portable {kernel}, since the CUDA kernel {fault}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return not fault


def comparable(signature: Signature, results: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Names a kernel's results, and leaves out what its twins are free to choose."""
    named = dict(zip((field.path for field in signature.declaration.results), results, strict=True))
    named.pop("changed", None)  # it may name more sections than have changed
    if {"slots", "cells"} == set(named):  # light, whose sections may lie in any slots
        slots = named["slots"][:, None, None, None]
        dense = named["cells"].take(named["slots"], axis=0, mode="clip")
        return {"light": np.where(slots < 0, ~slots, dense)}
    return named


def _fault_of(kernel: str) -> str | None:
    """Returns what is wrong with a twin, as the end of a sentence, or None."""
    from jaxcore.native.samples import samples_of  # whose types come from modules with kernels

    signature = Signature(kernel)
    for arguments in samples_of(kernel):
        try:
            found = comparable(signature, _run_on_card(signature, arguments))
        except (jax.errors.JaxRuntimeError, ValueError) as error:  # JAX raises either
            return f"does not run here: {error}"
        expected = comparable(signature, library.call_on_host(signature, "scalar", arguments))
        for name, values in found.items():
            if differing := _count_differences(values, expected[name]):
                return (
                    f"differs from the CPU's in {differing:,} of {values.size:,} values of {name}"
                )
    return None


def _run_on_card(signature: Signature, arguments: Arguments) -> list[np.ndarray]:
    target = library.target_of(signature.declaration.name, "cuda")
    with jax.default_device(jax.local_devices()[0]):
        results = library.call_traced(signature, target, arguments, with_scratch=True)
        return [np.asarray(result) for result in results]


def _count_differences(found: np.ndarray, expected: np.ndarray) -> int:
    tolerance = _TOLERANCE if found.dtype == np.float32 else 0
    return int(np.count_nonzero(~np.isclose(found, expected, tolerance, tolerance, equal_nan=True)))
