"""Chooses between the native kernels and their portable definitions."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import jax

from jaxcore.native import library

Result = TypeVar("Result")

_BACKENDS = ("native", "scalar", "portable")


def available_backends() -> tuple[str, ...]:
    """Returns the values of `backend=` that work here, fastest on the CPU first.

    `native` is the C++ kernel with the best SIMD that the processor has, `scalar` is its twin
    for any processor, and `portable` is the `jax.numpy` definition, which runs on any device.
    """
    return _BACKENDS if library.instruction_set() else ("portable",)


def choose_backend(backend: str | None) -> str:
    """Checks a requested back end, or picks the fastest one for JAX's default device."""
    if backend is None:
        return _fastest_on_cpu() if jax.default_backend() == "cpu" else "portable"
    check_backend_name(backend)
    if backend not in available_backends():
        raise ValueError(f"the {backend} backend was not built; reinstall with a C++ compiler")
    return backend


def check_backend_name(backend: str | None) -> None:
    """Unlike `choose_backend`, this does not start JAX, which would take a GPU's memory."""
    if backend is not None and backend not in _BACKENDS:
        raise ValueError(f"unknown backend {backend!r}; choose one of {', '.join(_BACKENDS)}")


def dispatch(
    backend: str | None,
    portable: Callable[..., Result],
    native: Callable[..., Result],
    *operands: Any,
) -> Result:
    """Calls `portable(*operands)` or `native(*operands, backend=...)`.

    With no back end named, the choice waits until the program is lowered for its platform.
    """
    chosen = _fastest_on_cpu() if backend is None else choose_backend(backend)
    if chosen == "portable":
        return portable(*operands)
    on_cpu = functools.partial(native, backend=chosen)
    if backend is None:
        return jax.lax.platform_dependent(*operands, cpu=on_cpu, default=portable)
    return on_cpu(*operands)


@functools.cache
def _fastest_on_cpu() -> str:
    fastest = available_backends()[0]
    if fastest == "portable" and jax.default_backend() == "cpu":
        warnings.warn(
            "voxjax is on its slow path: the native kernels were not built. "
            "Reinstall it with GCC or Clang present.",
            RuntimeWarning,
            stacklevel=2,
        )
    return fastest
